/* The tables and the functions that weft adds to SQLite. */
#pragma once

#include <sqlite3.h>

#include "export/tables/table.h"

extern const struct table table_functions;

/* The tables of events, and then those that are worked out from them. NULL after the last. */
const struct table *sql_table_at(size_t index);

/* These return SQLite's codes. */
int sql_add_tables(sqlite3 *database, struct reading *reading);
int sql_add_functions(sqlite3 *database, struct reading *reading);

void sql_put_table(struct buffer *out, const struct table *table);
