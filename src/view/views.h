/* The views. Each reads a recording and writes text. Its options start from its defaults. */
#pragma once

#include "query/reading.h"
#include "view/calls/columns.h"

enum replay_field {
	REPLAY_DURATION,
	REPLAY_TID,
	REPLAY_ADDRESS,
	REPLAY_TIME,
	REPLAY_DELTA,
	REPLAY_ELAPSED,
	REPLAY_TASK,
	REPLAY_MODULE,
	REPLAY_HOST /* a merged recording has it, unasked */
};
extern const char *const replay_field_names[];

struct replay_options {
	struct column_list fields;
	uint32_t column_offset; /* in levels, between tasks; 0 for one column */
	bool splits_leaves, hides_comments, separates_tasks;
	bool shows_libraries, shows_source, is_flat, hides_call_sites;
};

#define REPLAY_DEFAULTS                                                                            \
	((struct replay_options){ .fields = { { REPLAY_DURATION, REPLAY_TID }, 2 } })

enum report_field {
	REPORT_TOTAL,
	REPORT_TOTAL_AVG,
	REPORT_TOTAL_MIN,
	REPORT_TOTAL_MAX,
	REPORT_SELF,
	REPORT_SELF_AVG,
	REPORT_SELF_MIN,
	REPORT_SELF_MAX,
	REPORT_CALLS,
	REPORT_SIZE,
	REPORT_TOTAL_STDV,
	REPORT_SELF_STDV,
	REPORT_P50, /* this and the rest are not in "all" */
	REPORT_P99,
	/* These need a pass over every call. */
	REPORT_TOTAL_MIN_TS,
	REPORT_TOTAL_MAX_TS,
	REPORT_SELF_MIN_TS,
	REPORT_SELF_MAX_TS,
	REPORT_CPU_COUNT,
	REPORT_CPU_LIST,
	REPORT_CPU_MASK,
	REPORT_NAME, /* only a key */
};
extern const char *const report_field_names[], *const report_key_names[];

struct report_options {
	struct column_list fields, keys;
	bool shows_source;
};

struct diff_options {
	struct report_options report;
	struct reading *other;
	uint32_t sort_column; /* 0 for the base, 1 for the other and 2 for their difference */
	bool is_full, in_percent, keeps_sign;
};

enum task_field {
	TASK_TOTAL,
	TASK_SELF,
	TASK_TID,
	TASK_CALLS,
	TASK_NAME
};
extern const char *const task_field_names[], *const task_key_names[],
						     *const task_graph_field_names[];

#define REPORT_DEFAULTS                                                                            \
	((struct report_options){ { { REPORT_TOTAL, REPORT_SELF, REPORT_CALLS }, 3 },              \
				  { { REPORT_TOTAL }, 1 } })

enum graph_field {
	GRAPH_TOTAL,
	GRAPH_SELF,
	GRAPH_ADDRESS,
	GRAPH_TOTAL_AVG,
	GRAPH_TOTAL_MAX,
	GRAPH_TOTAL_MIN,
	GRAPH_SELF_AVG,
	GRAPH_SELF_MAX,
	GRAPH_SELF_MIN
};
extern const char *const graph_field_names[];

struct graph_options {
	struct column_list fields;
	const char *function; /* or NULL for the whole program */
	bool shows_source;
};

#define GRAPH_DEFAULTS ((struct graph_options){ .fields = { { GRAPH_TOTAL }, 1 } })

/* `options` is the view's own struct, if it has one. */
void view_replay(struct reading *reading, const void *options);
void view_report(struct reading *reading, const void *options);
void view_page(struct reading *reading, const void *options);
void view_sources(struct reading *reading, const void *options);
void view_graph(struct reading *reading, const void *options);
void view_info(struct reading *reading, const void *options);
/* `machine` is a catalog of this machine's properties. It needs only the reading's output. */
void view_system(struct reading *reading, const void *machine);
void view_patches(struct reading *reading, const void *options);
void view_flat(struct reading *reading, const void *options);
void view_raw(struct reading *reading, const void *options);
void view_report_diff(struct reading *reading, const void *options);
/* These take the options of report and of graph, with task fields. */
void view_task_report(struct reading *reading, const void *options);
void view_task_graph(struct reading *reading, const void *options);
void view_task_info(struct reading *reading, const void *options);
/* `program` is a path to use in place of the recorded one, or NULL. */
void view_symbols(struct reading *reading, const void *program);
