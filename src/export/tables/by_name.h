/*
 * A table's rows in the order of their names, for `group by name`. That is several times faster
 * than a general sort, since names are few, and it needs no temporary file.
 */
#pragma once

#include "export/tables/table.h"

enum {
	BY_NAME_BYTES = 128 << 20
};

struct by_name;

/* `columns` has a bit for each that will be read. Rows beyond `room_bytes` are scanned again. */
struct by_name *by_name_open(const struct table *table, struct reading *reading,
			     const struct table_query *query, uint64_t columns, size_t room_bytes);
/* Returns a cursor that stands on the next row, or NULL. Take its cells with by_name_cell(). */
const struct table_cursor *by_name_next(struct by_name *rows);
struct cell by_name_cell(struct by_name *rows, size_t column);
void by_name_close(struct by_name *rows);
