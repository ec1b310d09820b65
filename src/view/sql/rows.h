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

struct sql_style {
	enum sql_format format;
	uint64_t row_limit; /* or 0 */
};

/* Steps the statement to its end or to the limit, or until the output fails. Returns SQLite's code.
 */
int sql_write_rows(struct output *output, sqlite3_stmt *statement, struct sql_style style);
