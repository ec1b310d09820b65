/*
 * The first scan learns each name's size, and keeps the rows for as long as they all fit. If they
 * do not, each later scan gives out the next name's rows as they come, and keeps those of as many
 * of the following names as fit.
 */
#include "export/tables/by_name.h"

#include <xxhash.h>

enum {
	COLUMN_BITS = 64
};

struct group {
	char *name;
	size_t size_bytes;
	struct buffer rows;
	const struct task *task; /* of the latest row, from which the next is told apart */
	uint64_t ts;
	bool is_kept;
};

struct by_name {
	struct table_cursor *scan; /* its query serves every scan */
	uint64_t columns;
	size_t room_bytes;
	struct map by_hash;
	ARRAY(struct group *) groups;
	ARRAY(struct group *) by_id;
	size_t next_group;
	struct group *streamed; /* or NULL */
	struct buffer packed;
	struct cursor rest;
	struct table_cursor row;
	struct cell cells[COLUMN_BITS];
};

static struct group *find_group(struct by_name *rows, const char *name)
{
	const uint64_t hash = XXH3_64bits(name, strlen(name));
	struct group *group = map_get(&rows->by_hash, hash);

	if (UNLIKELY(!group)) {
		group = memory_copy(&(struct group){ string_copy(name) }, sizeof(*group));
		map_put(&rows->by_hash, hash, group);
		ARRAY_PUSH(rows->groups, group);
	}
	return group;
}

/* Of the scan's row. */
static struct group *group_of(struct by_name *rows)
{
	const uint32_t id = rows->scan->name_id;

	if (UNLIKELY(id >= rows->by_id.capacity))
		ARRAY_RESERVE(rows->by_id, id + 1);
	if (UNLIKELY(!id || !rows->by_id.items[id]))
		rows->by_id.items[id] = find_group(rows, rows->scan->name);
	return rows->by_id.items[id];
}

static void pack(struct by_name *rows, struct group *group, struct buffer *out)
{
	struct table_cursor *scan = rows->scan;

	buffer_put_varint(out, scan->twin * 2 + (scan->task != group->task));
	if (UNLIKELY(scan->task != group->task))
		buffer_put(out, &scan->task, sizeof(uint64_t));
	buffer_put_zigzag(out, (int64_t)(scan->ts - group->ts));
	buffer_put_varint(out, scan->dur);
	group->task = scan->task;
	group->ts = scan->ts;
	for (uint64_t left = rows->columns; left; left &= left - 1) {
		const size_t column = (size_t)__builtin_ctzll(left);
		const enum column_type type = table_column(scan->table, column)->type;
		const struct cell cell = table_cell(scan, column);

		buffer_put_byte(out, cell.is_null);
		if (type == COLUMN_INTEGER)
			buffer_put_zigzag(out, cell.integer);
		else if (type == COLUMN_REAL)
			buffer_put(out, &cell.real, sizeof(cell.real));
		else
			buffer_put_sized(out, cell.text.text, cell.text.number);
	}
}

static const struct table_cursor *unpack(struct by_name *rows)
{
	struct cursor *bytes = &rows->rest;
	const uint64_t head = cursor_varint(bytes);

	if (UNLIKELY(head % 2))
		rows->row.task =
			(const struct task *)(uintptr_t)cursor_unsigned(bytes, sizeof(uint64_t));
	rows->row.twin = head / 2;
	rows->row.ts += (uint64_t)cursor_zigzag(bytes);
	rows->row.dur = cursor_varint(bytes);
	for (uint64_t left = rows->columns; left; left &= left - 1) {
		const size_t column = (size_t)__builtin_ctzll(left);
		const enum column_type type = table_column(rows->row.table, column)->type;
		struct cell *cell = &rows->cells[column];

		cell->is_null = cursor_byte(bytes);
		if (type == COLUMN_INTEGER) {
			cell->integer = cursor_zigzag(bytes);
		} else if (type == COLUMN_REAL) {
			memcpy(&cell->real, &(uint64_t){ cursor_unsigned(bytes, sizeof(double)) },
			       sizeof(double));
		} else {
			const struct cursor text = cursor_sized(bytes);

			cell->text = (struct value){ cursor_left(&text), (const char *)text.at };
		}
	}
	return &rows->row;
}

static int by_text(const void *a, const void *b)
{
	return strcmp((*(struct group *const *)a)->name, (*(struct group *const *)b)->name);
}

static void survey(struct by_name *rows)
{
	size_t total_bytes = 0;

	while (table_next(rows->scan)) {
		struct group *group = group_of(rows);
		struct buffer *out = total_bytes <= rows->room_bytes ? &group->rows : &rows->packed;

		rows->packed.size = 0;

		const size_t before = out->size;

		pack(rows, group, out);
		group->size_bytes += out->size - before;
		total_bytes += out->size - before;
	}
	ARRAY_SORT(rows->groups, by_text);
	ARRAY_EACH(group, rows->groups)
		if (!((*group)->is_kept = total_bytes <= rows->room_bytes))
			buffer_free(&(*group)->rows);
}

struct by_name *by_name_open(const struct table *table, struct reading *reading,
			     const struct table_query *query, uint64_t columns, size_t room_bytes)
{
	struct by_name *rows = memory_zeroed(1, sizeof(*rows));

	rows->scan = table_open(table, reading, query);
	rows->room_bytes = room_bytes;
	rows->row = (struct table_cursor){ table, reading };
	for (size_t i = COMMON_COLUMNS; i < COLUMN_BITS && table_column(table, i); i++)
		rows->columns |= columns & UINT64_C(1) << i;
	survey(rows);
	return rows;
}

static void scan_again(struct by_name *rows)
{
	struct table_cursor *old = rows->scan;
	size_t total_bytes = 0;

	for (size_t i = rows->next_group; i < rows->groups.count; i++) {
		if ((total_bytes += rows->groups.items[i]->size_bytes) > rows->room_bytes)
			break;
		rows->groups.items[i]->is_kept = true;
		rows->groups.items[i]->task = NULL;
		rows->groups.items[i]->ts = 0;
	}

	struct table_query query = old->query;
	SCOPED bool *skips =
		memory_zeroed(old->reading->labels.catalog->functions.count, sizeof(bool));

	for (size_t id = 1; id < rows->by_id.capacity; id++)
		if (rows->by_id.items[id])
			skips[id] = rows->by_id.items[id] != rows->streamed &&
				    !rows->by_id.items[id]->is_kept;
	query.skips = skips;
	rows->scan = table_open(old->table, old->reading, &query);
	table_close(old);
}

/* Returns whether the scan stands on a row of the name that is streamed. */
static bool stream(struct by_name *rows)
{
	while (table_next(rows->scan)) {
		struct group *group = group_of(rows);

		if (group == rows->streamed)
			return true;
		if (group->is_kept)
			pack(rows, group, &group->rows);
	}
	rows->streamed = NULL;
	return false;
}

const struct table_cursor *by_name_next(struct by_name *rows)
{
	for (;;) {
		if (cursor_left(&rows->rest))
			return unpack(rows);
		if (rows->streamed && stream(rows))
			return rows->scan;
		if (rows->next_group) {
			rows->groups.items[rows->next_group - 1]->is_kept = false;
			buffer_free(&rows->groups.items[rows->next_group - 1]->rows);
		}
		if (rows->next_group == rows->groups.count)
			return NULL;

		struct group *group = rows->groups.items[rows->next_group++];

		rows->row.name = group->name;
		rows->row.ts = 0;
		rows->rest = cursor_over(group->rows.data, group->rows.size);
		if (!group->is_kept) {
			rows->streamed = group;
			scan_again(rows);
		}
	}
}

struct cell by_name_cell(struct by_name *rows, size_t column)
{
	if (rows->streamed)
		return table_cell(rows->scan, column);
	return column < COMMON_COLUMNS ? table_cell(&rows->row, column) : rows->cells[column];
}

void by_name_close(struct by_name *rows)
{
	if (!rows)
		return;
	ARRAY_EACH(group, rows->groups) {
		buffer_free(&(*group)->rows);
		free((*group)->name);
		free(*group);
	}
	table_close(rows->scan);
	map_free(&rows->by_hash, NULL);
	buffer_free(&rows->packed);
	buffer_free(&rows->row.escaped);
	free(rows->by_id.items);
	free(rows->groups.items);
	free(rows);
}
