/* What sql.c is made of. */
#pragma once

#include <sqlite3.h>

#include "export/tables/table.h"
#include "view/sql/sql.h"

/* These return SQLite's codes. */
int sql_add_tables(sqlite3 *database, struct reading *reading);
int sql_add_functions(sqlite3 *database, struct reading *reading);
/* Steps the statement to its end, or until the output fails. */
int sql_write_rows(struct output *output, sqlite3_stmt *statement, enum sql_format format);

void sql_put_table(struct buffer *out, const struct table *table);
