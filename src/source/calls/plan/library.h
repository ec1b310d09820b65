/*
 * The modules met in a recording, each planned once, and the numbering of what is traced in them.
 * A callee's number is what its stub writes. It gets a name in the store when it is first called.
 */
#pragma once

#include "kernel/proc.h"
#include "pipeline/pipeline.h"
#include "source/calls/plan/call_sites.h"
#include "source/calls/plan/choice.h"
#include "source/calls/plan/detail.h"
#include "source/calls/plan/variables.h"
#include "source/series.h"
#include "symbol/symbol_table.h"

struct known_module {
	struct plan *plan;
	uint32_t *function_callees, *import_callees; /* by index in the plan; 0 if not traced */
	uint32_t *site_groups;	   /* by site: its exit group, or 0; NULL if no budget applies */
	uint32_t *function_groups; /* the same by function, for its own exits */
	uint8_t *site_needs;	   /* from unpatch_find_needs(), after the last drop; or NULL */
	uint8_t *idle_code;	   /* from unpatch_find_idle(), before the last hold; or NULL */
	ARRAY(struct tail_jump)
	jumps_by_target; /* those to functions, once the budget needs them */
	size_t callee_count;
	uint32_t first_probe;		   /* the number of its first SDT probe */
	ARRAY(uint64_t) exports;	   /* by plan_name_key() */
	struct symbol_table symbols;	   /* for pointers; empty unless values are recorded */
	struct call_sites *call_sites;	   /* or NULL */
	struct module_variable *variables; /* by the choice's; or NULL */
	uint32_t store_id;
	pid_t first_pid; /* that mapped it */
	bool is_executable, lacks_values;
	struct language_runtime runtime;
	struct language_hooks hooks; /* with no places, unless its language's calls are traced */
};

/* What the filters know of a callee that has no symbol. */
struct named_callee {
	char *name, *target;
	uint32_t flags;
};

struct callee {
	uint32_t store_id; /* 0 until it is first called */
	uint8_t traits;
	const char *name;
	uint64_t address;
	struct known_module *module;
	uint64_t size;
	bool is_hidden_leaf; /* it may end unseen, and any call that follows shows that it has */
	struct callee_detail *detail; /* or NULL */
	uint64_t calls;		      /* whether or not they were kept */
	uint64_t judged_calls;	      /* how many of them the budget has accounted for */
	bool is_dropped;	      /* by the budget */
	bool serves_others;	      /* as in struct planned_import */
	bool is_of_language;
	const char *aliases;	    /* as in struct function */
	struct named_callee *named; /* for a span, or a language's function; or NULL */
	/* For the budget: the time of its calls outside imports, and that of its slow calls. */
	uint64_t work_ns, slow_ns;
	double usual_work_ns; /* of one call, when it was first judged; or 0 */
};

/*
 * The sites that see one function return, or one call through a pointer. Other functions may need
 * them, so they can cost much though no traced function is called often.
 */
struct exit_group {
	struct known_module *module;
	uint32_t subject;
	uint8_t kind; /* an enum site_kind */
	bool is_silenced;
	uint64_t idle,
		judged_idle; /* how often they ended no call, as a callee's calls are counted */
};

enum {
	EXIT_GROUP_LOW = RT_EXIT_PROBES + 1,
	EXIT_GROUP_LIMIT = EXIT_GROUP_LOW * ((RT_FUNCTION_MASK + 1) >> RT_EXIT_HIGH_SHIFT)
};

/* These two put a group's number into an exit's tag, and take it out. */
static inline uint32_t exit_group_tag(uint32_t group)
{
	return RT_EXIT_NUMBERED | group % EXIT_GROUP_LOW |
	       group / EXIT_GROUP_LOW << RT_EXIT_HIGH_SHIFT;
}

static inline uint32_t exit_group_of(uint32_t tag)
{
	return tag % EXIT_GROUP_LOW +
	       ((tag & RT_FUNCTION_MASK) >> RT_EXIT_HIGH_SHIFT) * EXIT_GROUP_LOW;
}

struct library {
	struct pipeline *pipeline;
	struct choice *choice;
	const char *symbol_directory;
	struct map modules;
	ARRAY(struct callee) callees;	      /* number 0 is not used */
	ARRAY(struct exit_group) exit_groups; /* nor here */
	bool has_budget;
	bool spares_marks;  /* the budget is the default, so a build for tracing keeps every call */
	bool has_marks;	    /* some module is such a build */
	bool has_silenced;  /* some exit group, so that a call may end unseen */
	bool has_new_drops; /* the processes and the nesters have yet to learn of them */
	ARRAY(const struct schema *) probes;
	struct type_names type_names;
	struct map span_sites, span_targets; /* by the hashes of their descriptions and names */
	bool has_go, has_program, has_marked_program;
	struct series_writer counters;
	/* By plan_name_key(): the libraries' traced functions whose end only a caller may see. */
	struct map unseen_ends;
	struct known_module *language_module; /* the latest that has hooks; or NULL */
	struct map language_functions;	      /* 1 + the number of each, by language_code_hash() */
	bool has_too_many;
	struct map skipped; /* by the address of the planned function */
};

/* Numbers what is to be traced in a module that has just been planned. `root` is its process's. */
void library_choose(struct library *library, struct known_module *module,
		    const struct elf_file *file, const char *root, bool is_spared);

/* `target` is the library that a call into one leads to, or NULL. */
uint32_t library_name_callee(struct library *library, struct callee *callee, const char *target);

/* For a span, or a language's function. Returns its number, or 0 if there are too many. */
uint32_t library_add_named(struct library *library, const struct function *function,
			   const char *target, uint8_t traits);
/* Records that a function which was chosen is not patched. */
void library_skip(struct library *library, struct known_module *module,
		  const struct planned_function *function, const char *reason);

/* After the choice's filters have changed. */
void library_match_again(struct library *library);

/* Marks a function as dropped by the budget, and records that. */
void library_drop(struct library *library, struct callee *callee, uint64_t now_ns);
/* Whether the user has not asked for its calls. */
bool library_may_drop(struct library *library, const struct callee *callee);

/* Records that none of the calls of a file are traced. */
void library_tell_untraced(struct library *library, pid_t pid, const char *path,
			   const char *reason);
void library_free(struct library *library);
void library_tell_language_untraced(struct library *library, const struct known_module *module,
				    const char *path, const char *reason);
