/* What the analysers share: the feed, the intervals, and how rows and events are printed. */
#pragma once

#include "pipeline/feed.h"
#include "view/analysers/folded_stacks.h"
#include "view/analysers/subjects.h"
#include "view/trace/trace_line.h"

enum pairing {
	PAIRING_DELAY,
	PAIRING_PAIR,
	PAIRING_KMEMPROF,
	PAIRING_SYSCALLS,
	PAIRING_CALL,
	PAIRING_CALL_DELAY
};

enum relation {
	SAME_CPU = 1,
	SAME_PID = 2,
	SAME_TID = 4,
	SAME_KEY = 8
};

struct detail_options {
	bool is_on;
	unsigned relations, only_end; /* the second is 1, 2, or 0 for both */
	uint64_t before_ns, after_ns, hidden_gap_ns;
};

/* What kmemleak can write at its end. */
enum leak_export {
	LEAKS_FOLDED,
	LEAKS_SVG,
	LEAKS_PPROF,
	LEAK_EXPORT_COUNT
};

struct analysis_options {
	const struct selector_list *selectors;
	const struct tracepoints *formats;
	const struct trace_targets *targets;
	const char *key;      /* or NULL */
	uint64_t interval_ns; /* or 0 */
	uint64_t max_events;
	int64_t than, lower;
	bool has_than, has_lower, hides_quiet;
	bool is_json, per_instance, only_comm, cycles;
	bool is_by_cpu;				   /* an instance is a CPU, and not a thread */
	size_t terminal_rows;			   /* or 0 */
	struct output *picture;			   /* for --heatmap; or NULL */
	struct output *exports[LEAK_EXPORT_COUNT]; /* each may be NULL */
	struct heap *heap;			   /* for kmemleak with no selectors; or NULL */
	enum pairing pairing;
	struct detail_options detail;
	bool hides_user_frames, hides_kernel_frames;

	/* The rest is for the profilers. */
	const struct subjects *subjects; /* the targets, if the whole machine is traced for them */
	const struct cpus *cpus;	 /* those of -C; or NULL */
	bool sees_machine;		 /* the events are those of every task */
	bool reads_file;
	bool key_is_task;  /* so that is the instance, and the subject of a pair */
	bool skips_stages; /* a pair may close at any later stage */
	bool counts_outliers, hides_outliers;
	bool is_detailed;
	const char *name_title;	       /* of comm=, if that alone names a row; or NULL */
	const char *task_names;	       /* globs, with commas between them; or NULL */
	const struct cpus *priorities; /* a set of those; or NULL */
	bool has_switch_filter;	       /* in the role= of the switches */
	unsigned hidden_states;	       /* a bit for each enum task_state */
	const struct timer_condition *condition;
};

struct analysis;

struct analyser {
	size_t state_bytes;
	/* Each but the second and the third may be NULL. */
	int (*complete)(const struct analysis *analysis, struct selected *selected,
			struct error *error);
	void (*take)(struct analysis *analysis, const struct hit *hit);
	/* At the end of each interval, and of the run. */
	void (*print)(struct analysis *analysis, bool is_last);
	void (*lose)(struct analysis *analysis, const struct event *loss);
	void (*destroy)(struct analysis *analysis);
	bool prints_without_events;
};

struct analysis {
	const struct analyser *analyser;
	const struct analysis_options *options;
	struct selection selection;
	struct feed *feed;
	struct output *output;
	void *state;
	uint64_t first_ns, now_ns, next_ns, events;
	uint64_t stopped_ns; /* from here on, some sources may have been off; or 0 */
	uint64_t excess;     /* events that found a table full */
	const char *full_table;
	struct trace_layout layout;
	struct trace_printer printer;
	struct heatmap *heatmap;     /* or NULL */
	struct folded_stacks folded; /* that --flame-graph gets at the end */
	struct map names;
	struct buffer frames, printed;
	int number_width; /* of a column; or 0 */
	bool has_news, has_heading;
};

extern const struct analyser top_analyser, kmemleak_analyser, num_dist_analyser,
	multi_trace_analyser, nesting_analyser, task_state_analyser, oncpu_analyser,
	migrations_analyser, timer_analyser, listing_analyser;

/* The struct must not move. */
void analysis_init(struct analysis *analysis, const struct analyser *analyser,
		   const struct analysis_options *options, struct output *output);
/* All events up to this time have been given. */
void analysis_advance(struct analysis *analysis, uint64_t now_ns);
/* Something has happened that no event tells of. */
void analysis_note_news(struct analysis *analysis, uint64_t now_ns);
void analysis_finish(struct analysis *analysis, uint64_t end_ns);
void analysis_free(struct analysis *analysis);

/* For the analysers. */

enum cell_kind {
	CELL_NUMBER,
	CELL_MICROSECONDS,
	CELL_TEXT
};

/* Times are given in nanoseconds, and stay so in JSON. */
struct cell_of_row {
	const char *title, *key;
	enum cell_kind kind;
	int64_t number;
	const char *text;
};

struct value analysis_value(const struct analysis *analysis, const struct hit *hit,
			    enum attribute attribute);
uint64_t analysis_number(const struct analysis *analysis, const struct hit *hit,
			 enum attribute attribute, uint64_t otherwise);
/* That of key=, or its hash if it is a string; or else the CPU or the thread. */
uint64_t analysis_key(const struct analysis *analysis, const struct hit *hit);
/* The CPU or the thread, if each has its own rows; or else 0. */
uint32_t analysis_instance(const struct analysis *analysis, const struct event *event);
const char *analysis_label(const struct analysis *analysis, uint32_t kind);
/* What printkey= prints for a key. It lasts until the next call. */
struct value analysis_printed_key(struct analysis *analysis, const struct hit *hit, uint64_t key);
/* The same pointer for the same text, until the end. Returns NULL if there is no room. */
const char *analysis_keep_name(struct analysis *analysis, struct value name);
/* The latest that is known, or "". */
const char *analysis_task_name(const struct analysis *analysis, uint32_t tid);
/* Whether the user asked about this task, and about this CPU. */
bool analysis_wants_task(const struct analysis *analysis, uint32_t tid);
bool analysis_wants_cpu(const struct analysis *analysis, int64_t cpu);
/* Each does nothing without its option: --heatmap, and --flame-graph. */
void analysis_plot(struct analysis *analysis, int64_t value);
void analysis_fold(struct analysis *analysis, struct folded_stack stack);
/* Tells pointers of different processes apart. */
uint64_t analysis_pointer(const struct analysis *analysis, const struct event *event,
			  uint64_t pointer);
/* Returns whether there is room, and otherwise counts the event. */
bool analysis_has_room(struct analysis *analysis, size_t count, const char *table);

/* With `is_first`, the titles come first. A cell with no key is left out. In JSON the object stays
 * open. */
void analysis_begin_row(struct analysis *analysis, const char *type,
			const struct cell_of_row *cells, size_t count, bool is_first);
void analysis_end_row(struct analysis *analysis);
struct cell_of_row analysis_instance_cell(const struct analysis *analysis, uint32_t instance);
struct cell_of_row analysis_count_cell(const char *title, const char *key, uint64_t number);
/* The first time from which events can be trusted after a loss. */
uint64_t analysis_end_of_loss(const struct event *loss);
/* A whole row that is one event. */
void analysis_list_event(struct analysis *analysis, const struct hit *hit, const char *type);
/* A line, or an object with no line's end. */
void analysis_put_event(struct analysis *analysis, const struct selected *selected,
			const struct event *event);
/* Lines, or a member of the open object. */
void analysis_put_stack(struct analysis *analysis, struct value stack);
