/* What is known about a file's code while its plan is made. Shared by the planner's parts only. */
#pragma once

#include "arch/insn.h"
#include "source/calls/plan/plan.h"
#include "symbol/eh_frame.h"
#include "symbol/go_table.h"

/* Facts about one byte of code. */
enum byte_fact {
	BYTE_TARGET,  /* control can arrive here other than from the instruction before */
	BYTE_GUESSED, /* a constant equals its address, so it is a target if an instruction starts
			 here */
	BYTE_NAMED,   /* an instruction holds its address, so it may be data */
	BYTE_PADDING, /* it is never run */
	BYTE_START,   /* of a function, where other tools put their probes */
	BYTE_PINNED,  /* it cannot move, as an SDT probe that is left to other tools */
	BYTE_TAKEN,   /* a window or an island has it */
	BYTE_COVERED, /* a window has it, and can take more sites */
};

/* What may be done with an instruction. */
enum shape_kind {
	SHAPE_BARRIER, /* nothing: a syscall, a trap, or a call through a register */
	SHAPE_WILD,    /* it may raise a signal, whose handler must find it at its own address */
	SHAPE_TAME,    /* it can move */
	SHAPE_FILLER,
	SHAPE_BRANCH,
	SHAPE_NEAR_CALL, /* its last four bytes say where it leads */
	/* The rest never go on to the next instruction. */
	SHAPE_NEAR_JUMP, /* the same */
	SHAPE_TAME_END,
	SHAPE_WILD_END,
};

/* Kept for the first byte of each instruction. The length is 0 elsewhere. */
struct shape {
	uint8_t length : 4, kind : 4;
};

/* An instruction that calls, returns or leaves its function. */
struct spot {
	uint64_t address;
	uint32_t function; /* that holds it */
	uint32_t to;	   /* a function or an import */
	enum {
		SPOT_RETURN,
		SPOT_CALL,
		SPOT_JUMP,
		SPOT_LOAD
	} kind : 8;
	enum route_kind route : 8;
	bool reads_slot; /* of the import, with no PLT */
};

/* Facts about the function of the same index. */
struct function_facts {
	const struct fde *fde;
	bool calls_others, calls_inside, touches_stack, loads_stack, saves_stack, has_frame_pointer;
	bool is_undecodable, has_indirect_jump, uses_red_zone, may_fault;
	bool is_called, is_branched_to, jumps_into_another;
	bool is_read;		  /* the program takes its bytes for data, perhaps to copy it */
	bool is_template;	  /* of a JIT */
	bool is_all_code;	  /* it stands for several functions of a libc */
	bool has_table;		  /* data holds addresses inside it */
	bool has_sequence;	  /* a restartable one, which the kernel knows by its addresses */
	bool has_part_that_jumps; /* by a pointer, perhaps through a table that this one has found
				   */
};

struct survey {
	const struct elf_file *file;
	struct plan *plan;
	bool takes_values, takes_stacks;
	struct go_table *go; /* or NULL */
	struct fde_table fdes;
	struct function_facts *facts;
	struct {
		uint8_t facts; /* a bit for each enum byte_fact */
		struct shape shape;
	} * bytes;
	struct elf_range linkage_tables[4];
	/* Where the file itself defines the functions that mark their callers, or 0. */
	uint64_t mcount, fentry, profile_enter, profile_exit;
	ARRAY(struct spot) spots;
	bool exports_functions;
	bool starts_mode;
	size_t stack_checks; /* comparisons of the stack pointer with a limit; see
				PROLOGUE_CHECK_WEIGHT */
};

static inline void survey_set(struct survey *survey, enum byte_fact fact, uint64_t address,
			      uint64_t size)
{
	const struct elf_range code = survey->plan->code;

	for (uint64_t at = address; at < address + size && elf_range_holds(code, at); at++)
		survey->bytes[at - code.start].facts |= (uint8_t)(1U << fact);
}

/* Whether any byte of the range has the fact. */
static inline bool survey_any(const struct survey *survey, enum byte_fact fact, uint64_t address,
			      uint64_t size)
{
	const struct elf_range code = survey->plan->code;

	for (uint64_t at = address; at < address + size && elf_range_holds(code, at); at++)
		if (survey->bytes[at - code.start].facts >> fact & 1)
			return true;
	return false;
}

static inline struct shape survey_shape(const struct survey *survey, uint64_t address)
{
	const struct elf_range code = survey->plan->code;

	return elf_range_holds(code, address) ? survey->bytes[address - code.start].shape
					      : (struct shape){ 0 };
}

/* The instruction that ends at an address, or 0. */
uint64_t survey_before(const struct survey *survey, uint64_t address);
bool survey_decode(const struct survey *survey, uint64_t address, struct insn *insn);
struct edit survey_edit(const struct survey *survey, uint64_t address, code_unit edited);
bool survey_is_go(const struct survey *survey, uint64_t address);
bool survey_in_linkage_table(const struct survey *survey, uint64_t address);

/* functions.c: the first comes before the scan, and the second after it. */
void functions_list(struct survey *survey, const struct plan_request *request);
void functions_judge(struct survey *survey, bool has_nop_marks);
/* The enum traits that a name implies. */
uint8_t functions_traits_of(const char *name);

/* scan.c: reads all the code, for shapes, targets, spots and the facts about functions. */
void scan_module(struct survey *survey);

/* Finds the shapes and targets of code that the plan has no function for. */
void scan_alone(struct survey *survey, struct elf_range code);

/* targets.c */
struct jump_table {
	uint64_t address; /* of what may be 32-bit offsets from itself, or from a label */
	uint64_t label;	  /* or 0 */
	struct elf_range user;
};

struct jump_tables {
	ARRAY(struct jump_table) tables;
};

void targets_from_tables(struct survey *survey, struct jump_tables *tables);
void targets_from_data(struct survey *survey);
void targets_from_gaps(struct survey *survey);
void targets_find_templates(struct survey *survey);
/* Once all are known: finds a function's padding, and forgets what may not be its code. */
void targets_settle(struct survey *survey, const struct planned_function *function,
		    const struct function_facts *facts);

/* window.c */
enum window_reach {
	REACH_LONG,   /* five bytes for the jump */
	REACH_SHORT,  /* two, and an island in padding */
	REACH_HOSTED, /* two, and another window to hold the island */
	REACH_COUNT
};

struct window_rules {
	enum window_reach reach;
	bool moves_wild;  /* instructions that may raise a signal */
	bool takes_start; /* a function's first instruction, if the window has no other */
	bool keeps_link;  /* so it is no call, where that puts the return address in a register */
	bool ends_there;  /* with the instruction that is asked for */
};

/* Sees that a window holds the instruction at an address. */
bool window_cover(struct survey *survey, uint64_t address, struct window_rules rules);
/* Takes a window of one instruction that keeps its place. */
bool window_redirect(struct survey *survey, const struct insn *insn, enum window_kind kind);

/* sites.c */
void sites_plan(struct survey *survey);
/* Places a site where a function still has its arguments and its caller's registers. */
bool sites_place_hook(struct survey *survey, uint64_t function, enum rt_hook hook);
/* Returns false unless each has found room. */
bool sites_place_language(struct survey *survey, const struct language_hooks *hooks);
/* Returns false if there is no room, or none within so many words of the slot. */
bool sites_place_in_go(struct survey *survey, struct site site, int depth_limit);
/* For a module of which only some functions were scanned, alone. */
void sites_place_after_pointers(struct survey *survey);
/* Sorts the windows and the sites, and gives each window its own. */
void sites_assign(struct plan *plan);

/* go_functions.c: the first adds them to the list. The second places their sites, and leaves only
 * the spots of other code. */
void go_functions_list(struct survey *survey);
void go_functions_plan(struct survey *survey);

/* flow.c: whether the value that a load puts in a register has no use but to be called. */
bool flow_is_only_called(const struct survey *survey, const struct planned_function *function,
			 const struct insn *load);

/* callers.c: for the system's libraries, when they are not scanned whole, and for another's .init.
 */
void callers_plan(struct survey *survey);
void callers_plan_init(struct survey *survey);

/* hooks.c */
/* Takes the address of the syscall, in code that has been scanned. */
void hooks_place_syscall(struct survey *survey, uint64_t address, enum rt_hook hook);
void hooks_plan(struct survey *survey, const struct plan_request *request);
