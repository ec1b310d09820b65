/* What is known about a file's code while its plan is made. Shared by the planner's parts only. */
#pragma once

#include "source/calls/insn.h"
#include "source/calls/plan.h"
#include "symbol/eh_frame.h"

/* Facts about one byte of code. */
enum byte_fact {
	BYTE_TARGET,  /* control can arrive here other than from the instruction before */
	BYTE_PADDING, /* between functions, and never run */
	BYTE_TAKEN,   /* a window or an island has it */
	BYTE_REMOVED, /* a marking call or jump starts here, and will be edited out */
	BYTE_FACT_COUNT,
};

/* Facts about the function of the same index. */
struct function_facts {
	const struct fde *fde;
	uint32_t first_read, read_count; /* in survey.reads */
	bool needs_return_address;	 /* in place: it does more than load it */
	bool calls_others, loads_stack, saves_stack;
	bool is_undecodable, has_indirect_jump, uses_red_zone;
	bool is_called, is_branched_to, jumps_into_another;
};

struct survey {
	const struct elf_file *file;
	struct plan *plan;
	struct fde_table fdes;
	struct function_facts *facts;
	uint64_t *bytes[BYTE_FACT_COUNT];
	struct elf_range linkage_tables[4];
	/* Where the file itself defines the functions that mark their callers, or 0. */
	uint64_t mcount, fentry, profile_enter, profile_exit;
	ARRAY(uint64_t) reads; /* instructions that load their function's return address */
};

void survey_set(struct survey *survey, enum byte_fact fact, uint64_t address, uint64_t size);

/* Whether any byte of the range has the fact. */
bool survey_any(const struct survey *survey, enum byte_fact fact, uint64_t address, uint64_t size);
bool survey_decode(const struct survey *survey, uint64_t address, struct insn *insn);
bool survey_in_linkage_table(const struct survey *survey, uint64_t address);

/* scan.c: reads all the code, for targets, marks, imports and the facts about functions. */
void scan_module(struct survey *survey);

/* The same for one function, in a file that is not scanned whole. */
void scan_alone(struct survey *survey, struct planned_function *function,
		struct function_facts *facts);

/* window.c: each takes the bytes, or returns the reason why it cannot. */
const char *window_at(struct survey *survey, uint64_t address, struct window *window);
const char *window_before_syscall(struct survey *survey, struct elf_range function,
				  uint64_t syscall, struct window *window);

/* Takes windows for a function's loads of its return address. `entry` may hold some, or be empty.
 */
const char *window_reads(struct survey *survey, struct elf_range function,
			 const struct function_facts *facts, struct window *entry);

/* Takes a window for each return that `entry` does not hold, and visits it. */
const char *window_each_return(struct survey *survey, struct elf_range function,
			       const struct window *entry,
			       void (*visit)(struct plan *plan, const struct window *window));

/* Sees that some window holds the nop of an SDT probe. */
bool window_for_probe(struct survey *survey, uint64_t address);

/* flow.c: whether the value that a load puts in a register has no use but the one given. */
enum flow_use {
	FLOW_CALLED,
	FLOW_GIVEN_TO_MARK
};
bool flow_is_only(const struct survey *survey, const struct planned_function *function,
		  const struct insn *load, enum flow_use allowed);

/* hooks.c */
void hooks_plan(struct survey *survey, const struct plan_request *request, bool is_scanned);
