#include "language/node/objects.h"

#include "arch/machine.h"
#include "base/text.h"

enum {
	ARRAY_LENGTH = 8,
	ARRAY_ITEMS = 16,
	WEAK_BIT = 2,
	BYTES_LIMIT = 16 << 20,
	TEXT_LIMIT = 512,
	RUN_BYTES = 1 << 16,
	PART_LIMIT = 256, /* of a string that is made of others */
	STRING_LENGTH = 12,
	STRING_FIRST = 16,
	STRING_SECOND = 24,
};

/* The bits of a string's type. */
enum {
	FORM_PLAIN,
	FORM_JOINED,
	FORM_EXTERNAL,
	FORM_SLICE,
	FORM_ALIAS = 5,
	FORM_MASK = 7,
	IS_NARROW = 8,
	HIDES_ADDRESS = 16, /* of an external one */
	FIRST_OTHER_TYPE = 128,
};

uint64_t v8_field(struct v8_reader v8, uint64_t object, uint64_t offset)
{
	return language_reader_word(v8.reader, object - V8_TAG + offset);
}

uint64_t v8_item(struct v8_reader v8, uint64_t array, uint64_t index)
{
	v8.reader->has_failed |= index >= v8_field(v8, array, ARRAY_LENGTH) >> V8_NUMBER_SHIFT;
	return v8_field(v8, array, ARRAY_ITEMS + index * WORD_BYTES) & ~(uint64_t)WEAK_BIT;
}

uint16_t v8_type(struct v8_reader v8, uint64_t value)
{
	if (!(value & V8_TAG))
		return UINT16_MAX;

	const uint64_t map = v8_field(v8, value, 0);

	/* It has just been moved. */
	v8.reader->has_failed |= !(map & V8_TAG);
	return (uint16_t)v8_field(v8, map, v8.layout->map_type);
}

struct cursor v8_bytes(struct v8_reader v8, uint64_t array, struct buffer *buffer)
{
	return language_reader_bytes(v8.reader, buffer, array - V8_TAG + ARRAY_ITEMS,
				     v8_field(v8, array, ARRAY_LENGTH) >> V8_NUMBER_SHIFT,
				     BYTES_LIMIT);
}

struct visiting {
	struct v8_reader v8;
	void (*visit)(void *context, struct cursor characters, size_t width);
	void *context;
	size_t parts;
};

static uint64_t length_of(struct v8_reader v8, uint64_t string)
{
	return language_reader_number(v8.reader, string - V8_TAG + STRING_LENGTH, sizeof(uint32_t));
}

static void visit_runs(const struct visiting *how, uint64_t address, uint64_t size, size_t width)
{
	SCOPED struct buffer run = { 0 };

	for (uint64_t at = 0; at < size && !how->v8.reader->has_failed; at += RUN_BYTES)
		how->visit(how->context,
			   language_reader_bytes(how->v8.reader, &run, address + at,
						 MIN(size - at, RUN_BYTES), RUN_BYTES),
			   width);
}

static bool visit_part(struct visiting *how, uint64_t string, uint64_t start, uint64_t count)
{
	const struct v8_reader v8 = how->v8;
	const uint16_t type = v8_type(v8, string), form = type & FORM_MASK;
	const size_t width = type & IS_NARROW ? 1 : 2;

	if (type >= FIRST_OTHER_TYPE || ++how->parts > PART_LIMIT || v8.reader->has_failed ||
	    (form == FORM_EXTERNAL && (type & HIDES_ADDRESS)))
		return false;
	if (form == FORM_PLAIN || form == FORM_EXTERNAL) {
		visit_runs(how,
			   (form == FORM_PLAIN ? string - V8_TAG + STRING_FIRST
					       : v8_field(v8, string, STRING_SECOND)) +
				   start * width,
			   count * width, width);
		return true;
	}

	const uint64_t first = v8_field(v8, string, STRING_FIRST),
		       second = form == FORM_ALIAS ? 0 : v8_field(v8, string, STRING_SECOND);

	if (form != FORM_JOINED)
		return visit_part(how, first, start + (second >> V8_NUMBER_SHIFT), count);

	const uint64_t length = length_of(v8, first),
		       taken = MIN(length - MIN(start, length), count);

	return (!taken || visit_part(how, first, start, taken)) &&
	       (taken == count || visit_part(how, second, start + taken - length, count - taken));
}

bool v8_each_run(struct v8_reader v8, uint64_t string, uint64_t limit,
		 void (*visit)(void *context, struct cursor characters, size_t width),
		 void *context)
{
	return v8_type(v8, string) < FIRST_OTHER_TYPE &&
	       visit_part(&(struct visiting){ v8, visit, context }, string, 0,
			  MIN(length_of(v8, string), limit));
}

static void put_characters(void *text, struct cursor characters, size_t width)
{
	while (cursor_left(&characters)) {
		uint32_t character = (uint32_t)cursor_unsigned(&characters, width);

		/* The first of a pair. */
		if (character - 0xd800 < 0x400)
			character = 0x10000 + ((character & 0x3ff) << 10) +
				    ((uint32_t)cursor_unsigned(&characters, width) & 0x3ff);
		text_put_character(text, character);
	}
}

char *v8_text(struct v8_reader v8, uint64_t string)
{
	struct buffer text = { 0 };

	v8_each_run(v8, string, TEXT_LIMIT, put_characters, &text);
	return buffer_string(&text);
}
