/* A recording as tables, read in place. SQL, JSON lines and ClickHouse all take their rows here. */
#pragma once

#include "query/reading.h"

enum column_type {
	COLUMN_INTEGER,
	COLUMN_REAL,
	COLUMN_TEXT,
	COLUMN_JSON
};

struct column {
	const char *name;
	enum column_type type;
	const char *help;
};

/* Every table starts with these. */
enum {
	COLUMN_TS,
	COLUMN_DUR,
	COLUMN_TID,
	COLUMN_PID,
	COLUMN_COMM,
	COLUMN_HOST,
	COLUMN_NAME,
	COMMON_COLUMNS
};

/* The column's type says which member holds the value. Text is escaped. */
struct cell {
	bool is_null;
	int64_t integer;
	double real;
	struct value text;
};

/* The rows that are wanted. */
struct table_query {
	uint64_t from_ns, to_ns;
	int64_t tid, pid; /* or negative */
	const char *name; /* or NULL */
	bool wants_callees, wants_values, wants_percentiles;
	uint64_t shortest_ns; /* a table may leave out rows that last less */
	const bool
		*skips; /* and those of these functions; or NULL. It is read only at the opening. */
};

#define TABLE_QUERY_ALL ((struct table_query){ 0, UINT64_MAX, -1, -1, NULL, true, true, true })

struct table_cursor {
	const struct table *table;
	struct reading *reading;
	struct table_query query;
	size_t next_task;
	/* Of the current row. */
	const struct task *task;
	uint64_t ts, dur;
	const char *name;
	uint32_t name_id; /* the function that has this name; or 0 */
	uint64_t twin;	  /* how many rows just before it had the same thread and times */
	struct buffer text, escaped; /* for a cell */
	void *state;		     /* the table's own */
};

struct table {
	const char *name, *help;
	const struct column *columns; /* after the common ones, up to one with no name */
	void (*open)(struct table_cursor *cursor); /* it and close may be NULL */
	bool (*next)(struct table_cursor *cursor);
	/* The first of the table's own columns is 0. */
	struct cell (*cell)(struct table_cursor *cursor, size_t column);
	void (*close)(struct table_cursor *cursor);
	uint32_t variant;
};

extern const struct table table_calls, table_spans, table_open_frames, table_syscalls,
	table_thread_states, table_samples, table_counters, table_block_requests, table_events,
	table_threads, table_losses, table_requests, table_upstream_requests;
/* Up to a NULL. */
extern const struct table *const tables[];

/* Returns NULL after the last. */
const struct column *table_column(const struct table *table, size_t index);

/* The reading's time range narrows the query. Rows come thread by thread. */
struct table_cursor *table_open(const struct table *table, struct reading *reading,
				const struct table_query *query);
bool table_next(struct table_cursor *cursor);
/* It is valid until the next is taken. */
struct cell table_cell(struct table_cursor *cursor, size_t column);
void table_close(struct table_cursor *cursor);
/* The members of a JSON object, with no braces. `nests` keeps the columns of JSON from being
 * strings. */
void table_put_json(struct buffer *out, struct table_cursor *cursor, bool nests);

/* For the tables themselves. */

/* Moves to the next task that the query may want. Returns NULL at the end. */
const struct task_chunks *table_next_task(struct table_cursor *cursor);
/* Escapes the text. An empty one is null. */
struct cell cell_of_text(struct table_cursor *cursor, struct value text);
/* What was put in the cursor's text. */
struct cell cell_of_buffer(struct table_cursor *cursor);

static inline struct cell cell_of_integer(uint64_t number, bool is_known)
{
	return (struct cell){ !is_known, (int64_t)number };
}

/* For text that needs no escaping, or NULL. */
static inline struct cell cell_of_word(const char *word)
{
	return (struct cell){ !word, .text = value_of_text(word ? word : "") };
}
