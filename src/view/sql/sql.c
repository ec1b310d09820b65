#include "view/sql/sql.h"

#include "base/text.h"
#include "view/sql/extensions.h"

/* The database is in memory, so only another one that is attached could lead to a file. */
static int authorize(void *context, int action, const char *first, const char *second,
		     const char *database, const char *trigger)
{
	(void)context;
	(void)first;
	(void)second;
	(void)database;
	(void)trigger;
	return action == SQLITE_ATTACH || action == SQLITE_DROP_VTABLE ||
			       action == SQLITE_ALTER_TABLE
		       ? SQLITE_DENY
		       : SQLITE_OK;
}

static int tell_failure(sqlite3 *database, struct error *error)
{
	const char *message = sqlite3_errmsg(database);

	return error_set(error, EINVAL, "cannot run the query: %s%s", message,
			 text_starts_with(message, "no such") ? " (see `weft sql --schema`)"
			 : sqlite3_errcode(database) == SQLITE_AUTH || strstr(message, "may not be")
				 ? " (a query can change no recording or other file)"
				 : "");
}

int sql_run(struct reading *reading, const char *statements, struct sql_style style,
	    struct error *error)
{
	sqlite3 *database = NULL;
	int result = 0;

	if (sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
			    NULL) != SQLITE_OK ||
	    sql_add_tables(database, reading) != SQLITE_OK ||
	    sql_add_functions(database, reading) != SQLITE_OK ||
	    sqlite3_set_authorizer(database, authorize, NULL) != SQLITE_OK)
		result = tell_failure(database, error);
	while (result == 0 && *statements) {
		sqlite3_stmt *statement = NULL;

		if (sqlite3_prepare_v2(database, statements, -1, &statement, &statements) !=
			    SQLITE_OK ||
		    (statement && sql_write_rows(reading->output, statement, style) != SQLITE_OK))
			result = tell_failure(database, error);
		sqlite3_finalize(statement);
	}
	sqlite3_close(database);
	reading_count_losses(reading);
	return result;
}

void sql_put_schema(struct buffer *out)
{
	for (size_t i = 0; sql_table_at(i); i++) {
		sql_put_table(out, sql_table_at(i));
		buffer_put_byte(out, '\n');
	}
	buffer_put_text(out, "-- percentile(X, P): exact, for P from 0 to 100, between the two "
			     "nearest values\n-- median(X)\n-- trace_start(): the time of the "
			     "recording's first event\n");
}
