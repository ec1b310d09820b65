/* A SQLite extension. Its SQL functions leak, through libc and through SQLite's own allocator. */
#include <sqlite3ext.h>
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noipa)) static void

SQLITE_EXTENSION_INIT1

static void *volatile sink;

SITE leak_copy(const char *text)
{
	sink = strdup(text);
}
SITE leak_table(size_t rows)
{
	sink = calloc(rows, 12);
}
SITE leak_in_sqlite(int bytes)
{
	sink = sqlite3_malloc(bytes);
}
SITE leak_formatted(const char *text)
{
	sink = sqlite3_mprintf("%Q, %Q", text, text);
}

SITE leak_grown(size_t bytes)
{
	sink = malloc(10);
	sink = realloc(sink, bytes);
}

SITE leak_aligned(size_t bytes)
{
	void *block;

	sink = posix_memalign(&block, 64, bytes) ? NULL : block;
}

SITE leak_statement(sqlite3 *database)
{
	sqlite3_stmt *statement;

	sqlite3_prepare_v2(database, "select name from sqlite_master order by 1", -1, &statement,
			   NULL);
	sink = statement;
}

static void plant(sqlite3_context *context, int count, sqlite3_value **values)
{
	const int number = sqlite3_value_int(values[0]);
	const char *text = (const char *)sqlite3_value_text(values[1]);

	if (number % 7 == 0)
		leak_copy(text);
	if (number % 11 == 0)
		leak_table(number % 50 + 1);
	if (number % 13 == 0)
		leak_in_sqlite(number % 300 + 1);
	if (number % 17 == 0)
		leak_formatted(text);
	if (number % 19 == 0)
		leak_grown(number % 5000 + 1);
	if (number % 23 == 0)
		leak_aligned(number % 900 + 1);
	if (number % 1000 == 0)
		leak_statement(sqlite3_context_db_handle(context));
	sqlite3_result_int(context, number);
}

int sqlite3_extension_init(sqlite3 *database, char **error, const sqlite3_api_routines *routines)
{
	SQLITE_EXTENSION_INIT2(routines);
	return sqlite3_create_function(database, "plant", 2, SQLITE_UTF8, NULL, plant, NULL, NULL);
}
