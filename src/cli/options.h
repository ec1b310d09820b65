/* The command line. One table gives the parser and the help. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"

enum command_bit {
	FOR_RECORD = 1 << 0,
	FOR_LIVE = 1 << 1,
	FOR_REPLAY = 1 << 2,
	FOR_REPORT = 1 << 3,
	FOR_INFO = 1 << 4,
	FOR_DUMP = 1 << 5,
	FOR_DOCTOR = 1 << 6,
	FOR_GRAPH = 1 << 7,
	FOR_TRACE = 1 << 8,
	FOR_PROFILE = 1 << 9,
	FOR_STAT = 1 << 10,
	FOR_COLLECT = 1 << 11,
	FOR_TOP = 1 << 12,
	FOR_KMEMLEAK = 1 << 13,
	FOR_NUM_DIST = 1 << 14,
	FOR_MULTI_TRACE = 1 << 15,
	FOR_LIST = 1 << 16,
};

enum option_id {
	OPTION_DATA,
	OPTION_PID,
	OPTION_DURATION,
	OPTION_PATCH,
	OPTION_UNPATCH,
	OPTION_SIZE_FILTER,
	OPTION_MATCH,
	OPTION_FORCE,
	OPTION_NO_LIBCALL,
	OPTION_NO_EVENT,
	OPTION_NO_CALLS,
	OPTION_MAX_STACK,
	OPTION_ON_FULL,
	OPTION_NO_TSC,
	OPTION_WITH_SYMS,
	OPTION_TIME_RANGE,
	OPTION_TIME_FILTER,
	OPTION_DEPTH,
	OPTION_FILTER,
	OPTION_NOTRACE,
	OPTION_HIDE,
	OPTION_CALLER_FILTER,
	OPTION_TID,
	OPTION_NO_SCHED,
	OPTION_DEMANGLE,
	OPTION_OUTPUT_FIELDS,
	OPTION_COLUMN_VIEW,
	OPTION_COLUMN_OFFSET,
	OPTION_NO_MERGE,
	OPTION_NO_COMMENT,
	OPTION_TASK_NEWLINE,
	OPTION_REPORT,
	OPTION_SORT,
	OPTION_AVG_TOTAL,
	OPTION_AVG_SELF,
	OPTION_PERFETTO,
	OPTION_CHROME,
	OPTION_FLAME_GRAPH,
	OPTION_SAMPLE_TIME,
	OPTION_GRAPHVIZ,
	OPTION_OUTPUT,
	OPTION_PATCHES,
	OPTION_NO_RANDOMIZE_ADDR,
	OPTION_RT_PRIO,
	OPTION_LIBMCOUNT_PATH,
	OPTION_LIBMCOUNT_SINGLE,
	OPTION_NO_PLTBIND,
	OPTION_NUM_THREAD,
	OPTION_TRIGGER,
	OPTION_LOC_FILTER,
	OPTION_DISABLE,
	OPTION_SIGNAL,
	OPTION_ARGUMENT,
	OPTION_RETVAL,
	OPTION_AUTO_ARGS,
	OPTION_NO_ARGS,
	OPTION_SRCLINE,
	OPTION_NEST_LIBCALL,
	OPTION_ESTIMATE_RETURN,
	OPTION_EVENT,
	OPTION_LIST_EVENT,
	OPTION_EVENT_FULL,
	OPTION_WATCH,
	OPTION_NO_SCHED_PREEMPT,
	OPTION_KERNEL,
	OPTION_KERNEL_DEPTH,
	OPTION_KERNEL_BUFFER,
	OPTION_KERNEL_FULL,
	OPTION_KERNEL_SKIP_OUT,
	OPTION_KERNEL_ONLY,
	OPTION_CLOCK,
	OPTION_KEEP_PID,
	OPTION_NOP,
	OPTION_TIME,
	OPTION_RECORD,
	OPTION_FLAT,
	OPTION_LIBNAME,
	OPTION_COLOR,
	OPTION_FORMAT,
	OPTION_TASK,
	OPTION_DIFF,
	OPTION_DIFF_POLICY,
	OPTION_SORT_COLUMN,
	OPTION_SYMBOLS,
	OPTION_UFTRACE,
	OPTION_BUFFER,
	TRACE_EVENT,
	TRACE_EXPR,
	TRACE_FILTER,
	TRACE_SYSCALLS,
	TRACE_NO_SYSCALLS,
	TRACE_PAGE_FAULTS,
	TRACE_DURATION,
	TRACE_FAILURE,
	TRACE_MAX_EVENTS,
	TRACE_SWITCH_ON,
	TRACE_SWITCH_OFF,
	TRACE_SHOW_SWITCHES,
	TRACE_PID,
	TRACE_TID,
	TRACE_ALL,
	TRACE_CPU,
	TRACE_UID,
	TRACE_CGROUP,
	TRACE_NO_INHERIT,
	TRACE_INHERIT,
	TRACE_FILTER_PIDS,
	TRACE_DELAY,
	TRACE_CALL_GRAPH,
	TRACE_FRAME_POINTERS,
	TRACE_MIN_STACK,
	TRACE_MAX_STACK,
	TRACE_KERNEL_STACKS,
	TRACE_SUMMARY,
	TRACE_WITH_SUMMARY,
	TRACE_ERRNO_SUMMARY,
	TRACE_SCHED,
	TRACE_INPUT,
	TRACE_OUTPUT,
	TRACE_JSON,
	TRACE_TIME,
	TRACE_COMM,
	TRACE_NO_COMM,
	TRACE_SORT,
	TRACE_PRINT_SAMPLE,
	TRACE_STATS,
	TRACE_PRINT_FORMAT,
	TRACE_RING,
	TRACE_VERBOSE,
	TRACE_FORCE,
	TRACE_MAP_TIMEOUT,
	TRACE_MAP_DUMP,
	TRACE_FLAME_GRAPH,
	PERF_EVENT,
	PERF_FREQUENCY,
	PERF_PERIOD,
	PERF_OFF_CPU,
	PERF_CALL_GRAPH,
	PERF_STACKS,
	PERF_CLOCK,
	PERF_BRANCHES,
	PERF_BRANCH_FILTER,
	PERF_RING,
	PERF_DURATION,
	PERF_VERBOSE,
	STAT_INTERVAL,
	STAT_SEPARATOR,
	STAT_JSON,
	STAT_OUTPUT,
	COLLECT_DURATION,
	COLLECT_DATA,
	COLLECT_OUTPUT,
	COLLECT_PRINT,
	ANALYSE_EVENT,
	ANALYSE_ALLOC,
	ANALYSE_FREE,
	ANALYSE_KEY,
	ANALYSE_INTERVAL,
	ANALYSE_COUNT,
	ANALYSE_ORDER,
	ANALYSE_PER_INSTANCE,
	ANALYSE_ONLY_COMM,
	ANALYSE_PAIRING,
	ANALYSE_CYCLE,
	ANALYSE_THAN,
	ANALYSE_ONLY_THAN,
	ANALYSE_LOWER,
	ANALYSE_DETAIL,
	ANALYSE_HEATMAP,
	ANALYSE_OUTPUT,
	OPTION_CONFIG,
	OPTION_LOG_FILTER,
	OPTION_SVG,
	OPTION_PPROF,
	OPTION_LOGFILE,
	OPTION_MAN,
	OPTION_OPT_FILE,
	OPTION_NO_PAGER,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_COUNT,
};

struct given_option {
	enum option_id id;
	const char *value;
};

struct arguments {
	char *const *all;     /* weft's whole command line */
	char *const *rest;    /* what follows the options */
	ARRAY(char **) files; /* the words of each --opt-file */
	const char
		*operand; /* graph's function, info's program, collect's file or trace's "record" */
	ARRAY(struct given_option) given; /* in order */
	const char *last[OPTION_COUNT];	  /* NULL if not given, and "" for a flag */
};

/* For commands that run a program, the options end at its name. */
int arguments_parse(struct arguments *arguments, char *const *words, const char *command,
		    enum command_bit bit, struct error *error);

void arguments_free(struct arguments *arguments);

/* These leave the result alone if the option was not given. */
int arguments_number(const struct arguments *arguments, enum option_id id, uint64_t lowest,
		     uint64_t highest, uint64_t *number, struct error *error);
int arguments_duration(const struct arguments *arguments, enum option_id id, uint64_t bare_unit_ns,
		       uint64_t *ns, struct error *error);

/* Sets *is_second by which of two words was given. */
int arguments_either(const struct arguments *arguments, enum option_id id, const char *first,
		     const char *second, bool *is_second, struct error *error);
/* Sets *index by which of the words, up to a NULL, was given. */
int arguments_choice(const struct arguments *arguments, enum option_id id, const char *const *words,
		     size_t *index, struct error *error);
/* A number of bytes, with K, M or G for a power of 1024. */
int arguments_size(const struct arguments *arguments, enum option_id id, uint64_t *bytes,
		   struct error *error);
int arguments_directory(const struct arguments *arguments, enum option_id id, struct error *error);

/* Its letter in uftrace, or 0. */
char option_letter(enum option_id id);
void options_print_help(FILE *file, enum command_bit bit);
void options_print_roff(FILE *file, enum command_bit bit);
