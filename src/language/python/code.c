#include "language/python/code.h"

#include "base/file.h"
#include "base/text.h"
#include "language/python/layout.h"
#include "language/python/scopes.h"

#define FROZEN "<frozen "

enum {
	FIRST_QUALIFYING_MINOR = 11,
	NO_LINE_IN_3_10 = -128,
	/* The kinds of entry in a table of locations. */
	LOCATION_FIRST_ONE_LINE = 10,
	LOCATION_NO_COLUMNS = 13,
	LOCATION_NONE = 15
};

static char *take_text(struct cursor *from, const struct python_description *head,
		       enum python_part part)
{
	struct cursor characters = cursor_take(from, head->parts[part].size);
	const size_t width = MIN(MAX(head->parts[part].width, 1), sizeof(uint32_t));
	struct buffer text = { 0 };

	while (cursor_left(&characters) >= width) {
		const uint32_t character = (uint32_t)cursor_unsigned(&characters, width);

		/* Python keeps the bytes of a path that are not UTF-8 as these. */
		if (character - 0xdc80 < 0x80)
			buffer_put_byte(&text, (uint8_t)character);
		else
			text_put_character(&text, character);
	}
	return buffer_string(&text);
}

/* importlib renames its modules as it starts, and generated code may belong to none. */
static char *module_of(const char *given, const char *file)
{
	const char *name = path_base(file);

	if (text_starts_with(file, FROZEN) && strcmp(given, "__main__") != 0)
		return string_format("%.*s", (int)strcspn(file + strlen(FROZEN), ">"),
				     file + strlen(FROZEN));
	return given[0] ? string_copy(given) : string_format("%.*s", (int)strcspn(name, "."), name);
}

/* Code with no file, as in "<string>", was made by a library, unless it is the program itself. */
static uint32_t flags_of(const char *file, const char *module)
{
	if (strstr(file, "/site-packages/") || strstr(file, "/dist-packages/"))
		return FUNCTION_OF_LANGUAGE | FUNCTION_OF_PACKAGE;
	if ((file[0] == '<' && strcmp(module, "__main__") != 0) || strstr(file, "/lib/python3.") ||
	    strstr(file, "/lib64/python3."))
		return FUNCTION_OF_LANGUAGE | FUNCTION_STANDARD;
	return FUNCTION_OF_LANGUAGE;
}

bool python_read_code(struct cursor description, pid_t pid, struct language_code *code)
{
	const struct cursor bytes = cursor_take(&description, sizeof(struct python_description));
	struct python_description head;

	if (bytes.failed)
		return false;
	memcpy(&head, bytes.at, sizeof(head));

	SCOPED char *name = take_text(&description, &head, PYTHON_NAME);
	SCOPED char *given_module = take_text(&description, &head, PYTHON_MODULE);
	SCOPED char *file = take_text(&description, &head, PYTHON_FILE);
	const struct cursor lines = cursor_take(&description, head.parts[PYTHON_LINES].size);

	if (description.failed)
		return false;

	SCOPED char *module = module_of(given_module, file);
	SCOPED char *scopes = head.minor < FIRST_QUALIFYING_MINOR
				      ? python_scopes_around(pid, file, head.first_line, name)
				      : string_copy("");

	*code = (struct language_code){
		string_format(PYTHON_PREFIX "%s.%s%s", module, scopes, name), string_copy(file),
		head.first_line, flags_of(file, module),
		/* From 3.13, such a frame checks the result of each __init__. */
		strcmp(name, "__init__") == 0 && strcmp(file, name) == 0, (uint8_t)head.minor
	};
	buffer_put(&code->lines, lines.at, cursor_left(&lines));
	return true;
}

/* Each pair is a step of the position and one of the line: to a line's start in 3.9, and to its end
 * in 3.10. */
static uint32_t line_by_pairs(const struct language_code *code, struct cursor table,
			      uint32_t position)
{
	const bool tells_starts = code->format < 10;
	uint32_t line = code->line, at = 0;

	while (cursor_left(&table) >= 2) {
		at += cursor_byte(&table);

		const int64_t step = cursor_signed(&table, 1);

		if (tells_starts && at > position)
			return line;
		line += !tells_starts && step == NO_LINE_IN_3_10 ? 0 : (uint32_t)step;
		if (!tells_starts && at > position)
			return step == NO_LINE_IN_3_10 ? 0 : line;
	}
	return tells_starts && code->lines.size < PYTHON_LINES_BYTES ? line : 0;
}

/* Six bits to a byte, with the sign in the lowest. */
static uint32_t take_step(struct cursor *table)
{
	uint32_t value = 0;

	for (uint32_t shift = 0, byte = 64; (byte & 64) && shift < 32; shift += 6)
		value |= ((byte = cursor_byte(table)) & 63) << shift;
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. */
static uint32_t line_by_locations(const struct language_code *code, struct cursor table,
				  uint32_t position)
{
	for (uint32_t line = code->line, end = 0; cursor_left(&table);) {
		const uint32_t first = cursor_byte(&table), kind = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (kind >= LOCATION_FIRST_ONE_LINE && kind < LOCATION_NONE)
			line += kind < LOCATION_NO_COLUMNS ? kind - LOCATION_FIRST_ONE_LINE
							   : take_step(&table);
		if ((end += 2 * (1 + (first & 7))) > position)
			return kind == LOCATION_NONE || table.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(const struct language_code *code, uint32_t position)
{
	const struct cursor table = cursor_over(code->lines.data, code->lines.size);

	/* A frame that has not started is before its first instruction. */
	if ((int32_t)position < 0)
		return code->line;
	return code->format < FIRST_QUALIFYING_MINOR ? line_by_pairs(code, table, position)
						     : line_by_locations(code, table, position);
}
