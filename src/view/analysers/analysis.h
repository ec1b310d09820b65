/* What the analysers share: the feed, the intervals, and how rows and events are printed. */
#pragma once

#include "pipeline/feed.h"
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
};

struct analysis {
	const struct analyser *analyser;
	const struct analysis_options *options;
	struct selection selection;
	struct feed *feed;
	struct output *output;
	void *state;
	uint64_t first_ns, now_ns, next_ns, events;
	uint64_t excess; /* events that found a table full */
	const char *full_table;
	struct trace_layout layout;
	struct trace_printer printer;
	bool has_news, has_heading;
};

extern const struct analyser top_analyser, kmemleak_analyser, num_dist_analyser,
	multi_trace_analyser, nesting_analyser;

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
/* A line, or an object with no line's end. */
void analysis_put_event(struct analysis *analysis, const struct selected *selected,
			const struct event *event);
/* Lines, or a member of the open object. */
void analysis_put_stack(struct analysis *analysis, struct value stack);
