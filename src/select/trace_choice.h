/* Which events `weft trace` shows: its -e, --filter, -G and the like, by the events' names. */
#pragma once

#include <regex.h>

#include "bpf/tasks.h"
#include "select/field_filter.h"
#include "select/path_filter.h"

/* A counter's events have its name after this, and are chosen as a tracepoint's are. */
#define COUNTER_PREFIX "perf:"

enum chosen_kind {
	CHOSEN_SYSCALLS,
	CHOSEN_TRACEPOINTS,
	CHOSEN_SIGNALS
};

/* One item of a list. */
struct chosen {
	enum chosen_kind kind;
	char *pattern; /* a glob */
	int class;     /* in place of it, an index in syscall_classes; or -1 */
	bool is_negated, is_in_last_list;
	const char *cgroup;
	struct field_filter filter;
	uint64_t limit, max_stack; /* of its nr= and max-stack=; or 0 */
	regex_t *regex;		   /* in place of the glob; or NULL */
	bool is_counter;
	uint64_t period, frequency; /* of a counter's period= and freq=; or 0 */
};

enum fault_bits {
	FAULTS_MAJOR = 1,
	FAULTS_MINOR = 2
};

/* Start with all zeroes, add to it in the order of the command line, and then finish it. */
struct trace_choice {
	ARRAY(struct chosen) items;
	const char *cgroup;		     /* of the events that have none of their own */
	struct chosen switch_on, switch_off; /* with no pattern, there is none */
	bool shows_switches;
	bool shows_syscalls, shows_signals, shows_rest;
	bool names_signals, hides_exits; /* as -e signal= and -qq do */
	unsigned faults;
	unsigned hidden_endings; /* of enum tasks_ending */
	uint64_t hidden_signals; /* the lowest bit is for signal 1 */
	struct path_filter paths;
	uint64_t shortest_ns, min_stack, max_stack;
};

/* What applies to one kind of event. */
struct event_rule {
	bool is_shown, switches_on, switches_off;
	const char *cgroup;
	const struct chosen *item; /* that names it; or NULL */
};

int trace_choice_add_events(struct trace_choice *choice, const char *list, struct error *error);
/* Takes the list of strace's trace=, whose items may also be /REGEX. */
int trace_choice_add_syscalls(struct trace_choice *choice, const char *list, struct error *error);
/* Whether a list has a counter with perf's terms, which a selector's filter looks like. */
bool trace_choice_has_counter_terms(const char *list);
int trace_choice_add_filter(struct trace_choice *choice, const char *text, struct error *error);
void trace_choice_add_cgroups(struct trace_choice *choice, const char *name);
int trace_choice_parse_switch(struct chosen *event, const char *name, struct error *error);
bool trace_choice_has(const struct trace_choice *choice, enum chosen_kind kind);
void trace_choice_free(struct trace_choice *choice);

struct event_rule trace_choice_of_syscall(const struct trace_choice *choice, enum tasks_abi abi,
					  uint32_t number);
struct event_rule trace_choice_of(const struct trace_choice *choice, const struct schema *schema);

/* Whether its ending or --duration hides a syscall. A summary still counts it. */
bool trace_choice_hides(const struct trace_choice *choice, const struct event *event);
/* Whether nothing but a filter can hide a syscall once it has begun. */
bool trace_choice_shows_entries(const struct trace_choice *choice);
