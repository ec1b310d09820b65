/*
 * Loads the tables into ClickHouse. A recording has an id from its contents, and each table's rows
 * are numbered and sent in order. So the highest number that the server has says where to go on,
 * after a failed request as after an earlier run. A user who may only insert cannot ask for it, and
 * sends every row. The table's engine then drops the doubles when it merges.
 */
#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/duration.h"
#include "base/text.h"
#include "export/exports.h"
#include "export/http.h"
#include "export/tables/table.h"

#define FIRST_PAUSE_NS (250 * NS_PER_MS)

enum {
	TRIES = 6,
	/* The server stores up to 1,048,576 rows of one request at once. */
	BATCH_ROWS = 256 << 10,
	BATCH_BYTES = 16 << 20
};

/* The server's own codes, with which its answer starts. The HTTP status differs between versions.
 */
enum {
	CODE_UNKNOWN_DATABASE = 81,
	CODE_READONLY = 164,
	CODE_DATABASE_ACCESS_DENIED = 291,
	CODE_QUERY_IS_PROHIBITED = 392,
	CODE_ACCESS_DENIED = 497
};

struct loader {
	struct reading *reading;
	const char *database;
	struct http *http;
	struct error *error;
	uint64_t recording, wall_offset_ns;
	uint32_t recorded_s;
	struct buffer body, answer;
	uint64_t added, known;
	bool lacked_select; /* for any table */
	/* The table in hand, and its rows that the server may not have. */
	const struct table *table;
	uint64_t stored;
	bool lacks_select;
	struct buffer rows;
	ARRAY(size_t) starts;
};

static uint64_t identify(struct reading *reading)
{
	const char *host = catalog_host(reading->labels.catalog, 0);
	uint64_t hash = XXH3_64bits_withSeed(
		host, strlen(host),
		(uint64_t)catalog_number(reading->labels.catalog, "clock.wall_offset_ns", 0));

	ARRAY_EACH(chunks, reading_tasks(reading))
		hash = XXH3_64bits_withSeed(chunks->entries,
					    chunks->count * sizeof(struct index_entry), hash);
	return hash;
}

static long code_of_failure(struct loader *loader)
{
	static const char start[] = "Code: ";
	const char *text = buffer_string(&loader->answer);

	return text_starts_with(text, start) ? strtol(text + strlen(start), NULL, 10) : 0;
}

/* Returns -EACCES if the user lacks a right. */
static int post(struct loader *loader)
{
	const int result = http_post(loader->http, &loader->body, &loader->answer, loader->error);
	const long code = result < 0 ? code_of_failure(loader) : 0;

	loader->body.size = 0;
	return code == CODE_ACCESS_DENIED || code == CODE_READONLY ||
			       code == CODE_DATABASE_ACCESS_DENIED ||
			       code == CODE_QUERY_IS_PROHIBITED
		       ? -EACCES
		       : result;
}

static int ask_number(struct loader *loader, uint64_t *number)
{
	char *end;

	buffer_put_text(&loader->body, " FORMAT TabSeparated");

	const int result = post(loader);

	*number = strtoull(buffer_string(&loader->answer), &end, 10);
	return result == 0 && *end && *end != '\n'
		       ? error_set(loader->error, EINVAL, "it does not answer as ClickHouse does")
		       : result;
}

static int create_database(struct loader *loader)
{
	buffer_printf(&loader->body, "CREATE DATABASE IF NOT EXISTS `%s`", loader->database);
	return post(loader);
}

static void put_columns(struct buffer *out, const struct table *table, bool has_types)
{
	static const char *const types[] = { [COLUMN_INTEGER] = "Int64",
					     [COLUMN_REAL] = "Float64",
					     [COLUMN_TEXT] = "String",
					     [COLUMN_JSON] = "String" };
	const struct column *column;

	buffer_put_text(out,
			has_types ? "(recording UInt64, seq UInt64, recorded DateTime, wall Int64"
				  : "(recording, seq, recorded, wall");
	for (size_t i = 0; (column = table_column(table, i)); i++) {
		buffer_printf(out, ", `%s`", column->name);
		if (has_types)
			buffer_printf(out, i < COMMON_COLUMNS ? " %s" : " Nullable(%s)",
				      types[column->type]);
	}
	buffer_put_byte(out, ')');
}

static int create_table(struct loader *loader)
{
	buffer_printf(&loader->body, "CREATE TABLE IF NOT EXISTS `%s`.%s ", loader->database,
		      loader->table->name);
	put_columns(&loader->body, loader->table, true);
	buffer_put_text(&loader->body,
			" ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(recorded)"
			" ORDER BY (recording, name, seq)");
	return post(loader);
}

/* CREATE needs its right even if there is nothing to do. Any right on a table allows EXISTS. */
static int ensure_table(struct loader *loader)
{
	uint64_t exists;

	buffer_printf(&loader->body, "EXISTS TABLE `%s`.%s", loader->database, loader->table->name);

	int result = ask_number(loader, &exists);

	if (result == 0 && !exists)
		result = create_table(loader);
	if (result < 0 && code_of_failure(loader) == CODE_UNKNOWN_DATABASE &&
	    (result = create_database(loader)) == 0)
		result = create_table(loader);
	return result;
}

static int count_stored(struct loader *loader, uint64_t *count)
{
	*count = 0;
	if (loader->lacks_select)
		return 0;
	buffer_printf(&loader->body, "SELECT max(seq) FROM `%s`.%s WHERE recording = %" PRIu64,
		      loader->database, loader->table->name, loader->recording);

	const int result = ask_number(loader, count);

	loader->lacks_select = result == -EACCES;
	loader->lacked_select |= loader->lacks_select;
	return loader->lacks_select ? 0 : result;
}

static int find_start(struct loader *loader)
{
	return count_stored(loader, &loader->stored);
}

/* A request that seemed to fail may have been stored, so it asks first. */
static int insert(struct loader *loader)
{
	uint64_t count;
	const int result = count_stored(loader, &count);
	const uint64_t skipped = count - MIN(count, loader->stored);

	if (result < 0 || skipped >= loader->starts.count)
		return result;
	buffer_printf(&loader->body, "INSERT INTO `%s`.%s ", loader->database, loader->table->name);
	put_columns(&loader->body, loader->table, false);
	buffer_put_text(&loader->body, " FORMAT RowBinary\n");
	buffer_put(&loader->body, loader->rows.data + loader->starts.items[skipped],
		   loader->rows.size - loader->starts.items[skipped]);
	return post(loader);
}

static int persist(struct loader *loader, int (*request)(struct loader *))
{
	for (unsigned tries = 1;; tries++) {
		loader->body.size = 0;

		const int result = request(loader);
		const struct error cause = *loader->error;

		if (result == 0)
			return 0;
		if (result == -EACCES)
			return error_set(
				loader->error, EACCES,
				"cannot load %s into %s: %s (grant INSERT on %s.%s, and if it "
				"does not exist, load once as a user who may create it)",
				loader->reading->path, http_server(loader->http), cause.text,
				loader->database, loader->table->name);
		if (result != -EAGAIN || tries == TRIES)
			return error_set(loader->error, EIO,
					 "cannot load %s into %s: %s (run it again to go on from "
					 "where it stopped)",
					 loader->reading->path, http_server(loader->http),
					 cause.text);
		if (tries == 1)
			notice("%s: %s; trying again", http_server(loader->http), cause.text);
		usleep((useconds_t)((FIRST_PAUSE_NS << (tries - 1)) / NS_PER_US));
	}
}

static int send_batch(struct loader *loader)
{
	const int result = loader->starts.count ? persist(loader, insert) : 0;

	loader->stored += loader->starts.count;
	loader->added += loader->starts.count;
	loader->rows.size = loader->starts.count = 0;
	return result;
}

static void put_row(struct loader *loader, struct table_cursor *cursor, uint64_t seq)
{
	const uint64_t wall_ns =
		cursor->ts + loader->wall_offset_ns +
		clock_steps_gain_ns(&cursor->reading->labels.catalog->suspends, cursor->ts);
	struct buffer *out = &loader->rows;
	const struct column *column;

	ARRAY_PUSH(loader->starts, out->size);
	buffer_put(out, &loader->recording, sizeof(loader->recording));
	buffer_put(out, &seq, sizeof(seq));
	buffer_put_u32(out, loader->recorded_s);
	buffer_put(out, &wall_ns, sizeof(wall_ns));
	for (size_t i = 0; (column = table_column(loader->table, i)); i++) {
		const struct cell cell = table_cell(cursor, i);

		if (i >= COMMON_COLUMNS)
			buffer_put_byte(out, cell.is_null);
		if (i >= COMMON_COLUMNS && cell.is_null)
			continue;
		if (column->type == COLUMN_INTEGER)
			buffer_put(out, &cell.integer, sizeof(cell.integer));
		else if (column->type == COLUMN_REAL)
			buffer_put(out, &cell.real, sizeof(cell.real));
		else
			buffer_put_sized(out, cell.text.text, cell.text.number);
	}
}

static int load_table(struct loader *loader)
{
	int result = persist(loader, ensure_table);

	loader->lacks_select = false;
	if (result < 0 || (result = persist(loader, find_start)) < 0)
		return result;
	loader->known += loader->stored;

	struct table_cursor *cursor = table_open(loader->table, loader->reading, &TABLE_QUERY_ALL);

	for (uint64_t seq = 1; result == 0 && table_next(cursor); seq++) {
		if (seq > loader->stored)
			put_row(loader, cursor, seq);
		if (loader->starts.count == BATCH_ROWS || loader->rows.size >= BATCH_BYTES)
			result = send_batch(loader);
	}
	table_close(cursor);
	return result < 0 ? result : send_batch(loader);
}

int clickhouse_export(struct reading *reading, const void *options, struct error *error)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	const struct clickhouse_options *given = options;
	const struct catalog *catalog = reading->labels.catalog;
	struct loader loader = { reading,
				 given->database,
				 NULL,
				 error,
				 identify(reading),
				 (uint64_t)catalog_number(catalog, "clock.wall_offset_ns", 0) };
	int result = given->database[0] && !given->database[strspn(given->database, letters)]
			     ? http_open(given->url, &loader.http, error)
			     : error_set(error, EINVAL,
					 "cannot use --database '%s': it may have only letters, "
					 "digits and _",
					 given->database);

	loader.recorded_s = (uint32_t)(((uint64_t)catalog_number(catalog, "start_ns", 0) +
					loader.wall_offset_ns) /
				       NS_PER_S);
	for (size_t i = 0; result == 0 && (loader.table = tables[i]); i++)
		result = load_table(&loader);
	if (result == 0 && loader.lacked_select)
		notice("loaded %" PRIu64 " rows as recording %" PRIu64
		       "; without SELECT, any that were already there are double until the next "
		       "merge",
		       loader.added, loader.recording);
	else if (result == 0)
		notice("loaded %" PRIu64 " rows as recording %" PRIu64 "; %" PRIu64
		       " were already there",
		       loader.added, loader.recording, loader.known);
	reading_count_losses(reading);
	http_close(loader.http);
	buffer_free(&loader.body);
	buffer_free(&loader.answer);
	buffer_free(&loader.rows);
	free(loader.starts.items);
	return result;
}
