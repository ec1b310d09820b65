#include "language/node/places.h"

#include "arch/machine.h"
#include "base/page.h"
#include "language/node/functions.h"

enum {
	CHUNK_BYTES = 256 << 10, /* of V8's heap; no object lies in two */
	SEARCHED_BYTES = 8 << 10,
	CODE_ALIGNMENT = 32,
	STREAM_CODE = 8,
	WRAPPED = 8,
	FIRST_WITH_WRAPPERS = 13,
	FIRST_WITH_TWO_FLAGS = 14,
	INLINED_LIMIT = 64,
	/* A position has one more than each of these. */
	POSITION_SHIFT = 1,
	POSITION_MASK = (1 << 30) - 1,
	INLINING_SHIFT = 31,
	INLINING_MASK = UINT16_MAX,
};

struct machine_code {
	uint64_t object, start;
};

/* The walker and a search may meet anything, so a read that fails here spoils nothing else. */
static bool has_type(struct v8_reader v8, uint64_t object, uint16_t type)
{
	struct language_reader trial = language_reader_trial(v8.reader);

	v8.reader = &trial;
	return object >> V8_ADDRESS_BITS == 0 && v8_type(v8, object) == type && !trial.has_failed;
}

/* Code follows a header that points to its object. V8's built-in code lies in no heap. */
static struct machine_code search_back(struct v8_reader v8, uint64_t pc)
{
	struct language_reader trial = language_reader_trial(v8.reader);
	const uint64_t first = pc / CHUNK_BYTES * CHUNK_BYTES, header = v8.layout->stream_bytes;
	uint64_t words[SEARCHED_BYTES / WORD_BYTES];

	for (uint64_t end = pc / CODE_ALIGNMENT * CODE_ALIGNMENT, size;
	     (size = MIN(end - first, sizeof(words))) && !trial.has_failed; end -= size) {
		language_reader_copy(&trial, end - size, words, size);
		for (uint64_t at = size; at; at -= CODE_ALIGNMENT) {
			const uint64_t *stream = words + (at - header) / WORD_BYTES,
				       start = end - size + at,
				       object = stream[STREAM_CODE / WORD_BYTES];

			if ((stream[0] & object & V8_TAG) &&
			    (stream[0] | object) >> V8_ADDRESS_BITS == 0 &&
			    has_type(v8, start - header + V8_TAG, v8.layout->stream_type))
				return (struct machine_code){ object, start };
		}
	}
	return (struct machine_code){ 0 };
}

static struct machine_code find_code(struct v8_reader v8, struct v8_pc pc)
{
	const uint64_t key =
		language_reader_key(v8.reader, &(uint64_t){ pc.address / SMALLEST_PAGE_BYTES }, 1);
	struct language_reader trial = language_reader_trial(v8.reader);

	if (!pc.address || map_get(&v8.reader->notes, key) ||
	    language_reader_word(&trial, pc.address) != pc.code || trial.has_failed)
		return (struct machine_code){ 0 };

	const struct machine_code code = search_back(v8, pc.address);

	if (!code.object)
		map_ensure(&v8.reader->notes, key, 1);
	v8.reader = &trial;
	return code.object &&
			       v8_field(v8, code.object, v8.layout->code_instructions) ==
				       code.start &&
			       pc.address - code.start <=
				       (uint32_t)v8_field(v8, code.object, v8.layout->code_bytes)
		       ? code
		       : (struct machine_code){ 0 };
}

/* Each entry is a step of the offset, with flags below it, and one of the position. */
static uint64_t position_at(struct v8_reader v8, uint64_t table, uint64_t offset)
{
	SCOPED struct buffer bytes = { 0 };
	struct cursor entries = v8_bytes(v8, table, &bytes);
	const unsigned flag_bits = v8.layout->major >= FIRST_WITH_TWO_FLAGS ? 2 : 1;
	uint64_t position = 0;

	for (uint64_t at = 0;
	     cursor_left(&entries) && (at += cursor_varint(&entries) >> flag_bits) <= offset;)
		position += (uint64_t)cursor_zigzag(&entries);
	return position;
}

static uint32_t in_script(uint64_t position)
{
	return position & 1 ? V8_NO_POSITION
			    : (uint32_t)(position >> POSITION_SHIFT & POSITION_MASK) - 1;
}

/* Each inlined call has its own position, and the index of its function; or -1 for the outermost.
 */
static void add_inlined(struct v8_reader v8, uint64_t inlining, uint64_t own, uint64_t position)
{
	SCOPED struct buffer bytes = { 0 };

	for (uint64_t number; (number = position >> INLINING_SHIFT & INLINING_MASK) &&
			      !v8.reader->has_failed && v8.reader->frames.count < INLINED_LIMIT;) {
		struct cursor calls =
			v8_bytes(v8, v8_item(v8, inlining, v8.layout->inlining_calls), &bytes);

		cursor_take(&calls, (number - 1) * 2 * WORD_BYTES);

		const uint64_t call = cursor_unsigned(&calls, WORD_BYTES);
		const int64_t index = cursor_signed(&calls, sizeof(int32_t));

		v8.reader->has_failed |= calls.failed;
		v8_functions_add_frame(
			v8,
			index < 0
				? own
				: v8_item(v8, v8_item(v8, inlining, v8.layout->inlining_functions),
					  (uint64_t)index),
			in_script(position));
		position = call;
	}
	v8_functions_add_frame(v8, own, in_script(position));
}

/* Returns false unless it is optimised code of that function. */
static bool add_optimised(struct v8_reader v8, struct machine_code code, uint64_t shared,
			  uint64_t offset)
{
	struct language_reader trial = language_reader_trial(v8.reader);
	const struct v8_reader look = { &trial, v8.layout };
	const uint64_t inlining = v8_field(look, code.object, v8.layout->code_inlining);
	uint64_t own = has_type(v8, inlining, v8.layout->bytecode_type)
			       ? 0
			       : v8_item(look, inlining, v8.layout->inlining_own);

	if (v8.layout->major >= FIRST_WITH_WRAPPERS)
		own = v8_field(look, own, WRAPPED);
	if (own != shared)
		return false;
	add_inlined(v8, inlining, own,
		    position_at(v8, v8_field(v8, code.object, v8.layout->code_positions), offset));
	return true;
}

/* V8 makes the table only once something needs it. Until then, another object has its place. */
static uint32_t interpreted_position(struct v8_reader v8, const struct v8_place *place)
{
	struct language_reader trial = language_reader_trial(v8.reader);

	if (!has_type(v8, place->bytecode, v8.layout->bytecode_type))
		return V8_NO_POSITION;
	v8.reader = &trial;

	const uint64_t table = v8_field(v8, place->bytecode, v8.layout->bytecode_positions);

	return has_type(v8, table, v8.layout->positions_type)
		       ? in_script(position_at(v8, table,
					       place->bytecode_offset + V8_TAG -
						       v8.layout->bytecode_bytes))
		       : V8_NO_POSITION;
}

bool v8_places_read(struct cursor description, struct language_reader *reader)
{
	struct v8_place place;
	const struct v8_reader v8 = { reader, &place.layout };
	bool is_compiled = false;

	if (cursor_left(&description) < sizeof(place))
		return false;
	memcpy(&place, description.at, sizeof(place));
	if (v8_functions_identity(v8, place.shared) != place.identity)
		return false;
	for (size_t i = 0; i < COUNT_OF(place.pcs); i++) {
		const struct machine_code code = find_code(v8, place.pcs[i]);

		is_compiled |= code.object != 0;
		if (code.object &&
		    add_optimised(v8, code, place.shared,
				  place.pcs[i].address - code.start - (i || place.is_return)))
			return !reader->has_failed;
	}
	v8_functions_add_frame(v8, place.shared,
			       is_compiled ? V8_NO_POSITION : interpreted_position(v8, &place));
	return !reader->has_failed;
}
