#include "export/tables/table.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

const struct table *const tables[] = { &table_calls,
				       &table_spans,
				       &table_open_frames,
				       &table_syscalls,
				       &table_thread_states,
				       &table_samples,
				       &table_counters,
				       &table_block_requests,
				       &table_events,
				       &table_threads,
				       &table_losses,
				       &table_requests,
				       &table_upstream_requests,
				       NULL };

const struct column *table_column(const struct table *table, size_t index)
{
	static const struct column common[COMMON_COLUMNS] = {
		{ "ts", COLUMN_INTEGER, "when it began, in nanoseconds of the monotonic clock" },
		{ "dur", COLUMN_INTEGER, "in nanoseconds" },
		{ "tid", COLUMN_INTEGER, "the thread; 0 for the machine" },
		{ "pid", COLUMN_INTEGER, "its process" },
		{ "comm", COLUMN_TEXT, "the thread's last name" },
		{ "host", COLUMN_TEXT, "its machine" },
		{ "name", COLUMN_TEXT, "" },
	};
	const struct column *column =
		index < COMMON_COLUMNS ? &common[index] : &table->columns[index - COMMON_COLUMNS];

	return column->name ? column : NULL;
}

struct table_cursor *table_open(const struct table *table, struct reading *reading,
				const struct table_query *query)
{
	struct table_cursor *cursor =
		memory_copy(&(struct table_cursor){ table, reading, *query }, sizeof(*cursor));

	cursor->query.name = query->name ? string_copy(query->name) : NULL;
	cursor->query.from_ns = MAX(query->from_ns, reading->rules.from_ns);
	cursor->query.to_ns =
		MIN(query->to_ns, reading->rules.to_ns ? reading->rules.to_ns : UINT64_MAX);
	if (table->open)
		table->open(cursor);
	return cursor;
}

static bool wants_task(const struct table_query *query, const struct task *task)
{
	return (query->tid < 0 || query->tid == task->tid) &&
	       (query->pid < 0 || query->pid == task->pid);
}

const struct task_chunks *table_next_task(struct table_cursor *cursor)
{
	while (cursor->next_task < reading_tasks(cursor->reading).count) {
		const struct task_chunks *chunks =
			&reading_tasks(cursor->reading).items[cursor->next_task++];

		cursor->task = chunks->task;
		if (wants_task(&cursor->query, chunks->task) &&
		    chunks->last_ns >= cursor->query.from_ns)
			return chunks;
	}
	return NULL;
}

bool table_next(struct table_cursor *cursor)
{
	const struct table_query *query = &cursor->query;

	for (;;) {
		const struct task *task = cursor->task;
		const uint64_t ts = cursor->ts, dur = cursor->dur;

		if (!cursor->table->next(cursor))
			return false;
		cursor->twin = cursor->task == task && cursor->ts == ts && cursor->dur == dur
				       ? cursor->twin + 1
				       : 0;
		if (cursor->ts >= query->from_ns && cursor->ts <= query->to_ns &&
		    wants_task(query, cursor->task) &&
		    (!query->name || strcmp(query->name, cursor->name) == 0))
			return true;
	}
}

static struct cell escaped_cell(struct table_cursor *cursor, struct value text)
{
	cursor->escaped.size = 0;
	text_escape(&cursor->escaped, text.text, text.number);
	return (struct cell){ .text = { cursor->escaped.size, buffer_string(&cursor->escaped) } };
}

struct cell cell_of_text(struct table_cursor *cursor, struct value text)
{
	return text.number ? escaped_cell(cursor, text) : cell_of_word(NULL);
}

struct cell cell_of_buffer(struct table_cursor *cursor)
{
	return (struct cell){ !cursor->text.size,
			      .text = { cursor->text.size, buffer_string(&cursor->text) } };
}

struct cell table_cell(struct table_cursor *cursor, size_t column)
{
	switch (column) {
	case COLUMN_TS:
		return cell_of_integer(cursor->ts, true);
	case COLUMN_DUR:
		return cell_of_integer(cursor->dur, true);
	case COLUMN_TID:
		return cell_of_integer(cursor->task->tid, true);
	case COLUMN_PID:
		return cell_of_integer(cursor->task->pid, true);
	case COLUMN_COMM:
		return escaped_cell(cursor, value_of_text(cursor->task->name));
	case COLUMN_HOST:
		return escaped_cell(cursor,
				    value_of_text(catalog_host(cursor->reading->labels.catalog,
							       cursor->task->tid)));
	case COLUMN_NAME:
		return cell_of_word(cursor->name);
	default:
		cursor->text.size = 0;
		return cursor->table->cell(cursor, column - COMMON_COLUMNS);
	}
}

void table_put_json(struct buffer *out, struct table_cursor *cursor, bool nests)
{
	const struct column *column;

	for (size_t i = 0; (column = table_column(cursor->table, i)); i++) {
		const struct cell cell = table_cell(cursor, i);

		if (cell.is_null)
			continue;
		buffer_put_text(out, i ? ",\"" : "\"");
		buffer_put_text(out, column->name);
		buffer_put_text(out, "\":");
		if (column->type == COLUMN_INTEGER)
			number_put_signed(out, cell.integer);
		else if (column->type == COLUMN_REAL)
			buffer_printf(out, "%.15g", cell.real);
		else if (column->type == COLUMN_JSON && nests)
			buffer_put(out, cell.text.text, cell.text.number);
		else
			text_json(out, cell.text.text, cell.text.number);
	}
}

void table_close(struct table_cursor *cursor)
{
	if (!cursor)
		return;
	if (cursor->table->close)
		cursor->table->close(cursor);
	buffer_free(&cursor->text);
	buffer_free(&cursor->escaped);
	free((void *)cursor->query.name);
	free(cursor->state);
	free(cursor);
}
