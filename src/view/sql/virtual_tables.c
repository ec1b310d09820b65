/* The tables of a recording as SQLite sees them. SQLite checks every condition again,
 * but for the bounds on `ts`. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/text.h"
#include "export/tables/by_name.h"
#include "view/sql/extensions.h"

struct virtual_table {
	sqlite3_vtab base;
	const struct table *table;
	struct reading *reading;
};

struct virtual_cursor {
	sqlite3_vtab_cursor base;
	struct table_cursor *scan; /* one of these two */
	struct by_name *sorted;
	const struct table_cursor *row; /* NULL at the end */
};

enum {
	WANTS_CALLEES = 1,
	WANTS_VALUES = 2,
	WANTS_ORDER = 4,
	WANTS_PERCENTILES = 8,
	HELP_COLUMN = 26
};

const struct table *sql_table_at(size_t index)
{
	size_t count = 0;

	while (tables[count])
		count++;
	return index < count ? tables[index] : index == count ? &table_functions : NULL;
}

void sql_put_table(struct buffer *out, const struct table *table)
{
	static const char *const types[] = { "INTEGER", "REAL", "TEXT", "TEXT" };
	const struct column *column;

	buffer_printf(out, "CREATE TABLE %s ( -- %s\n", table->name, table->help);
	for (size_t i = 0; (column = table_column(table, i)); i++) {
		const size_t start = out->size;

		buffer_printf(out, "  %s %s%s", column->name, types[column->type],
			      table_column(table, i + 1) ? "," : "");
		if (column->help[0] || column->type == COLUMN_JSON)
			buffer_printf(out, "%*s-- %s%s%s", (int)(HELP_COLUMN - (out->size - start)),
				      "", column->help,
				      column->help[0] && column->type == COLUMN_JSON ? ", " : "",
				      column->type == COLUMN_JSON ? "as JSON" : "");
		buffer_put_byte(out, '\n');
	}
	buffer_put_text(out, ");\n");
}

static int connect_table(sqlite3 *database, void *reading, int count, const char *const *words,
			 sqlite3_vtab **made, char **failure)
{
	const struct table *table;
	SCOPED struct buffer declaration = { 0 };

	(void)count;
	(void)failure;
	for (size_t i = 0; (table = sql_table_at(i)) && strcmp(table->name, words[2]) != 0; i++)
		continue;
	if (!table)
		return SQLITE_ERROR;
	sql_put_table(&declaration, table);
	const int result = sqlite3_declare_vtab(database, buffer_string(&declaration));

	if (result == SQLITE_OK)
		*made = memory_copy(&(struct virtual_table){ .table = table, reading },
				    sizeof(struct virtual_table));
	return result;
}

static int disconnect_table(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

/* The letter by which a plan names a condition; or 0 if it is of no use. */
static char letter_of(sqlite3_index_info *info, int index)
{
	const struct sqlite3_index_constraint *condition = &info->aConstraint[index];
	const int op = condition->op;

	if (!condition->usable)
		return 0;
	if (op == SQLITE_INDEX_CONSTRAINT_EQ && condition->iColumn == COLUMN_NAME)
		return strcmp(sqlite3_vtab_collation(info, index), "BINARY") == 0 ? 'n' : 0;
	if (op == SQLITE_INDEX_CONSTRAINT_EQ)
		return condition->iColumn == COLUMN_TS	  ? '='
		       : condition->iColumn == COLUMN_TID ? 't'
		       : condition->iColumn == COLUMN_PID ? 'p'
							  : 0;
	if (condition->iColumn == COLUMN_DUR)
		return op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ? 'd'
											    : 0;
	if (condition->iColumn != COLUMN_TS)
		return 0;
	return op == SQLITE_INDEX_CONSTRAINT_GT	  ? '>'
	       : op == SQLITE_INDEX_CONSTRAINT_GE ? '['
	       : op == SQLITE_INDEX_CONSTRAINT_LT ? '<'
	       : op == SQLITE_INDEX_CONSTRAINT_LE ? ']'
						  : 0;
}

static int wants_of(const char *column)
{
	return strcmp(column, "self_dur") == 0		? WANTS_CALLEES
	       : text_is_word_of(column, "args retval") ? WANTS_VALUES
	       : text_is_word_of(column, "min_dur p50_dur p90_dur p99_dur max_dur")
		       ? WANTS_PERCENTILES
		       : 0;
}

static int plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
	const struct table *table = ((const struct virtual_table *)base)->table;
	const struct column *column;
	SCOPED struct buffer letters = { 0 };
	double rows = table == &table_threads || table == &table_functions ? 1e2 : 1e9;

	for (int i = 0; i < info->nConstraint; i++) {
		const char letter = letter_of(info, i);

		if (!letter)
			continue;
		buffer_put_byte(&letters, (uint8_t)letter);
		info->aConstraintUsage[i].argvIndex = (int)letters.size;
		info->aConstraintUsage[i].omit = strchr("[]<>", letter) != NULL;
		rows /= letter == 'd' ? 1.1 : letter == 't' || letter == 'p' ? 4 : 100;
	}
	for (size_t i = 0; (column = table_column(table, i)); i++)
		if (info->colUsed >> i & 1)
			info->idxNum |= wants_of(column->name);
	info->orderByConsumed = info->nOrderBy == 1 && info->aOrderBy->iColumn == COLUMN_NAME &&
				!info->aOrderBy->desc;
	info->idxNum |= info->orderByConsumed ? WANTS_ORDER : 0;
	buffer_printf(&letters, " %" PRIx64, (uint64_t)info->colUsed);
	info->idxStr = sqlite3_mprintf("%s", buffer_string(&letters));
	info->needToFreeIdxStr = true;
	info->estimatedCost = rows + 1;
	info->estimatedRows = (sqlite3_int64)rows + 1;
	return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
	(void)table;
	*cursor = memory_zeroed(1, sizeof(struct virtual_cursor));
	return SQLITE_OK;
}

static void end_scan(struct virtual_cursor *cursor)
{
	table_close(cursor->scan);
	by_name_close(cursor->sorted);
	*cursor = (struct virtual_cursor){ cursor->base };
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
	end_scan((struct virtual_cursor *)cursor);
	free(cursor);
	return SQLITE_OK;
}

static int advance(sqlite3_vtab_cursor *base)
{
	struct virtual_cursor *cursor = (struct virtual_cursor *)base;

	cursor->row = cursor->sorted		 ? by_name_next(cursor->sorted)
		      : table_next(cursor->scan) ? cursor->scan
						 : NULL;
	return SQLITE_OK;
}

/* As SQL compares: nothing with a null, and every number below a text that is no number. */
static void bound_time(struct table_query *query, char letter, sqlite3_value *value)
{
	const int type = sqlite3_value_numeric_type(value);
	const bool is_lower = letter == '>' || letter == '[',
		   rounds_down = letter == '>' || letter == ']';
	/* It holds every integer exactly. */
	const long double given = type == SQLITE_INTEGER ? (long double)sqlite3_value_int64(value)
				  : type == SQLITE_FLOAT ? sqlite3_value_double(value)
							 : INFINITY;
	const long double edge =
		(rounds_down ? floorl(given) : ceill(given)) + (letter == '>') - (letter == '<');

	if (type == SQLITE_NULL || (is_lower ? edge > INT64_MAX : edge < 0)) {
		query->from_ns = UINT64_MAX;
		query->to_ns = 0;
	} else if (is_lower && edge > 0) {
		query->from_ns = MAX(query->from_ns, (uint64_t)edge);
	} else if (!is_lower && edge < INT64_MAX) {
		query->to_ns = MIN(query->to_ns, (uint64_t)edge);
	}
}

static void narrow(struct table_query *query, char letter, sqlite3_value *value)
{
	const int type = sqlite3_value_type(value);
	const uint64_t number = (uint64_t)MAX(sqlite3_value_int64(value), 0);

	if (letter == 'n' && type == SQLITE_TEXT)
		query->name = (const char *)sqlite3_value_text(value);
	if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
		return;
	if (letter == 't' || letter == 'p')
		*(letter == 't' ? &query->tid : &query->pid) = (int64_t)number;
	if (letter == 'd')
		query->shortest_ns = MAX(query->shortest_ns, number);
	if (letter == '=') {
		bound_time(query, '[', value);
		bound_time(query, ']', value);
	}
}

static int start(sqlite3_vtab_cursor *base, int wants, const char *letters, int count,
		 sqlite3_value **values)
{
	struct virtual_cursor *cursor = (struct virtual_cursor *)base;
	const struct virtual_table *table = (const struct virtual_table *)base->pVtab;
	struct table_query query = TABLE_QUERY_ALL;

	query.wants_callees = wants & WANTS_CALLEES;
	query.wants_values = wants & WANTS_VALUES;
	query.wants_percentiles = wants & WANTS_PERCENTILES;
	for (int i = 0; i < count; i++)
		(strchr("[]<>", letters[i]) ? bound_time : narrow)(&query, letters[i], values[i]);
	end_scan(cursor);
	if (query.from_ns > query.to_ns)
		return SQLITE_OK;
	if (wants & WANTS_ORDER)
		cursor->sorted = by_name_open(table->table, table->reading, &query,
					      strtoull(letters + count, NULL, 16), BY_NAME_BYTES);
	else
		cursor->scan = table_open(table->table, table->reading, &query);
	return advance(base);
}

static int has_ended(sqlite3_vtab_cursor *cursor)
{
	return !((const struct virtual_cursor *)cursor)->row;
}

static int give_cell(sqlite3_vtab_cursor *base, sqlite3_context *context, int index)
{
	const struct virtual_cursor *cursor = (const struct virtual_cursor *)base;

	/* These are nearly all the cells that a large query reads. */
	if (index == COLUMN_TS || index == COLUMN_DUR) {
		sqlite3_result_int64(
			context,
			(sqlite3_int64)(index == COLUMN_TS ? cursor->row->ts : cursor->row->dur));
		return SQLITE_OK;
	}

	const struct cell cell = cursor->sorted ? by_name_cell(cursor->sorted, (size_t)index)
						: table_cell(cursor->scan, (size_t)index);
	const enum column_type type = table_column(cursor->row->table, (size_t)index)->type;

	if (cell.is_null)
		sqlite3_result_null(context);
	else if (type == COLUMN_INTEGER)
		sqlite3_result_int64(context, cell.integer);
	else if (type == COLUMN_REAL)
		sqlite3_result_double(context, cell.real);
	else
		sqlite3_result_text(context, cell.text.text, (int)cell.text.number,
				    SQLITE_TRANSIENT);
	return SQLITE_OK;
}

/*
 * SQLite may answer `a OR b` with two scans, and drop the rows whose ids it has seen. So an id must
 * depend on the row alone.
 */
static int give_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
	const struct table_cursor *rows = ((const struct virtual_cursor *)base)->row;
	const uint64_t parts[] = { rows->ts, rows->dur, rows->task->tid, rows->twin };

	*id = (sqlite3_int64)(XXH3_64bits_withSeed(rows->name, strlen(rows->name),
						   XXH3_64bits(parts, sizeof(parts))) >>
			      1);
	return SQLITE_OK;
}

int sql_add_tables(sqlite3 *database, struct reading *reading)
{
	static const sqlite3_module module = { .xCreate = connect_table,
					       .xConnect = connect_table,
					       .xBestIndex = plan,
					       .xDisconnect = disconnect_table,
					       .xDestroy = disconnect_table,
					       .xOpen = open_cursor,
					       .xClose = close_cursor,
					       .xFilter = start,
					       .xNext = advance,
					       .xEof = has_ended,
					       .xColumn = give_cell,
					       .xRowid = give_id };
	int result = sqlite3_create_module(database, "weft", &module, reading);

	for (size_t i = 0; result == SQLITE_OK && sql_table_at(i); i++) {
		SCOPED char *statement =
			string_format("CREATE VIRTUAL TABLE %s USING weft", sql_table_at(i)->name);

		result = sqlite3_exec(database, statement, NULL, NULL, NULL);
	}
	return result;
}
