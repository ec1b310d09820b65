/* The result of a query, in each format. */
#pragma once

#include <sqlite3.h>

#include "base/output.h"

enum sql_format {
	SQL_TABLE,
	SQL_TSV,
	SQL_CSV,
	SQL_JSON
};

/* Steps the statement to its end, or until the output fails. Returns SQLite's code. */
int sql_write_rows(struct output *output, sqlite3_stmt *statement, enum sql_format format);
