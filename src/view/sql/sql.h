/* `weft sql`: queries on the tables of a recording. */
#pragma once

#include "base/error.h"
#include "query/reading.h"
#include "view/sql/rows.h"

/* Runs each statement, and writes the rows of those that have columns. */
int sql_run(struct reading *reading, const char *statements, struct sql_style style,
	    struct error *error);
void sql_put_schema(struct buffer *out);
