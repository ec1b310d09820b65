#include "view/sql/rows.h"

#include <math.h>

#include "base/text.h"
#include "event/event.h"

/* A table's columns are as wide as its first rows need. */
enum {
	MEASURED_ROWS = 1000,
	WIDTH_LIMIT = 100
};

struct printer {
	struct output *output;
	sqlite3_stmt *statement;
	enum sql_format format;
	size_t column_count;
	struct layout {
		size_t width;
		bool is_number;
	} * columns;
	ARRAY(char *) held; /* the cells of a table that are not written yet */
	bool has_begun;
};

static struct value text_of(const struct printer *printer, size_t column)
{
	const char *text = (const char *)sqlite3_column_text(printer->statement, (int)column);

	return (struct value){ (uint64_t)sqlite3_column_bytes(printer->statement, (int)column),
			       text ? text : "" };
}

static struct value title_of(const struct printer *printer, size_t column)
{
	return value_of_text(sqlite3_column_name(printer->statement, (int)column));
}

static size_t characters_in(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

static void write_held(struct printer *printer)
{
	struct buffer *out = &printer->output->text;

	for (size_t i = 0; i < printer->held.count; i++) {
		const size_t column = i % printer->column_count;
		const struct layout *layout = &printer->columns[column];
		const int padding = (int)(layout->width - MIN(characters_in(printer->held.items[i]),
							      layout->width));
		const bool is_last = column + 1 == printer->column_count;

		buffer_printf(out, "%*s%s%*s", layout->is_number ? padding : 0, "",
			      printer->held.items[i],
			      is_last ? 0 : 2 + (layout->is_number ? 0 : padding), "");
		buffer_put_text(out, is_last ? "\n" : "");
		free(printer->held.items[i]);
		for (size_t j = 0; is_last && !printer->has_begun && j <= column; j++) {
			for (size_t dashes = printer->columns[j].width; dashes; dashes--)
				buffer_put_byte(out, '-');
			buffer_put_text(out, j == column ? "\n" : "  ");
		}
		printer->has_begun |= is_last;
	}
	printer->held.count = 0;
}

static void put_cell(struct printer *printer, size_t column, struct value text, bool is_number)
{
	struct buffer *out = &printer->output->text, escaped = { 0 };
	struct layout *layout = &printer->columns[column];

	text_escape(printer->format == SQL_TSV ? out : &escaped, text.text, text.number);
	if (printer->format == SQL_TABLE) {
		ARRAY_PUSH(printer->held, buffer_string(&escaped));
		if (!printer->has_begun)
			*layout = (struct layout){ MAX(layout->width,
						       MIN(characters_in(buffer_string(&escaped)),
							   WIDTH_LIMIT)),
						   layout->is_number || is_number };
		return;
	}
	if (printer->format == SQL_CSV)
		text_csv(out, buffer_string(&escaped), is_number);
	buffer_put_byte(out, column + 1 == printer->column_count ? '\n'
			     : printer->format == SQL_CSV	 ? ','
								 : '\t');
	buffer_free(&escaped);
}

static void put_member(struct printer *printer, size_t column, int type)
{
	struct buffer *out = &printer->output->text;
	const bool is_null = type == SQLITE_NULL ||
			     (type == SQLITE_FLOAT &&
			      isinf(sqlite3_column_double(printer->statement, (int)column)));
	const struct value title = title_of(printer, column),
			   text = is_null ? value_of_text("null") : text_of(printer, column);

	buffer_put_text(out, column ? "," : printer->has_begun ? ",\n{" : "[{");
	text_json(out, title.text, title.number);
	buffer_put_byte(out, ':');
	if (type == SQLITE_TEXT || type == SQLITE_BLOB)
		text_json(out, text.text, text.number);
	else
		buffer_put(out, text.text, text.number);
	buffer_put_text(out, column + 1 == printer->column_count ? "}" : "");
	printer->has_begun = true;
}

int sql_write_rows(struct output *output, sqlite3_stmt *statement, struct sql_style style)
{
	const enum sql_format format = style.format;
	const size_t count = (size_t)sqlite3_column_count(statement);
	struct printer printer = { output, statement, format, count,
				   memory_zeroed(count + 1, sizeof(struct layout)) };
	int result = sqlite3_step(statement);
	const bool has_result = count && (result == SQLITE_ROW || result == SQLITE_DONE);

	for (size_t i = 0; has_result && format != SQL_JSON && i < count; i++)
		put_cell(&printer, i, title_of(&printer, i), false);
	for (; result == SQLITE_ROW && !output->failure; result = sqlite3_step(statement)) {
		for (size_t i = 0; i < count; i++) {
			const int type = sqlite3_column_type(statement, (int)i);

			if (format == SQL_JSON)
				put_member(&printer, i, type);
			else
				put_cell(&printer, i, text_of(&printer, i), type <= SQLITE_FLOAT);
		}
		if (printer.held.count > MEASURED_ROWS * count)
			write_held(&printer);
		output_step(output);
		if (!--style.row_limit)
			break;
	}
	write_held(&printer);
	if (has_result && format == SQL_JSON)
		buffer_put_text(&output->text, printer.has_begun ? "]\n" : "[]\n");
	free(printer.held.items);
	free(printer.columns);
	return result == SQLITE_DONE || result == SQLITE_ROW ? SQLITE_OK : result;
}
