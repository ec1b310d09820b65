#include "source/calls/read/values.h"

#include <inttypes.h>

/* More than signal handlers can leave waiting; the rest is what they abandoned. */
enum {
	WAITING_LIMIT = 16384
};

void data_cells_push(struct data_cells *cells, uint32_t place, uint64_t low, uint32_t high)
{
	if (cells->places.count >= WAITING_LIMIT)
		cells->places.count = cells->bytes.size = 0;
	ARRAY_PUSH(cells->places, place);
	buffer_put(&cells->bytes, &low, sizeof(low));
	buffer_put_u32(&cells->bytes, high);
}

struct cursor data_cells_pop(struct data_cells *cells)
{
	const size_t end = cells->places.count;
	size_t first = end;

	while (first &&
	       (first == end || (cells->places.items[first] &&
				 cells->places.items[first - 1] + 1 == cells->places.items[first])))
		first--;
	cells->places.count = first;
	cells->bytes.size = first * RT_DATA_BYTES;
	if (first == end || cells->places.items[first])
		return (struct cursor){ .failed = true };
	return cursor_over(cells->bytes.data + cells->bytes.size, (end - first) * RT_DATA_BYTES);
}

void data_cells_free(struct data_cells *cells)
{
	buffer_free(&cells->bytes);
	free(cells->places.items);
}

struct taken {
	uint64_t bits;
	struct cursor text; /* failed for a string that could not be read */
};

static struct taken take(struct cursor *from, uint8_t how)
{
	const uint8_t size = how == RT_TAKE_WORD	  ? RT_UNREADABLE
			     : how == RT_TAKE_LONG_DOUBLE ? LONG_DOUBLE_BYTES
							  : cursor_byte(from);
	const struct taken taken =
		size == RT_UNREADABLE
			? (struct taken){ cursor_unsigned(from, 8), { .failed = true } }
			: (struct taken){ 0, cursor_take(from, size) };

	if (!from->failed)
		cursor_take(from, cursor_left(from) % RT_DATA_BYTES);
	return taken;
}

/* Cuts a member out of what was read at its place. */
static struct taken cut_member(const struct value_spec *spec, struct taken taken)
{
	const struct member_path *path = &spec->path;
	const unsigned spare = path->bits ? 64U - path->bits : 0;

	taken.bits = taken.bits >> path->shift << spare;
	taken.bits =
		path->is_signed ? (uint64_t)((int64_t)taken.bits >> spare) : taken.bits >> spare;
	if (path->text_bytes && !taken.text.failed && path->text_bytes < cursor_left(&taken.text))
		taken.text = cursor_take(&taken.text, path->text_bytes);
	return taken;
}

static void put_call_site(struct buffer *out, const struct value_source *source, uint64_t address)
{
	const char *name = source->is_tail_call
				   ? "a tail call"
				   : placements_call_site(source->placements, source->pid,
							  source->time_ns, address);
	SCOPED char *plain = name ? NULL : string_format("%#" PRIx64, address);

	name = name ? name : plain;
	call_value_put(out, &(struct call_value){ VALUE_CALL_SITE, 1, 0, name, strlen(name) });
}

static inline bool put(struct buffer *out, const struct value_spec *spec,
		       struct value_source *source)
{
	const uint8_t how = detail_take_of(spec);
	const bool is_taken = detail_is_taken(spec);
	/* A pointer on the way to a member may lead nowhere. */
	const bool is_reached =
		!is_taken || !spec->path.pointers ||
		take(&source->taken, RT_TAKE_WORD).bits >= MIN(MAX(spec->size, 1), 16);
	const struct taken taken = is_taken ? cut_member(spec, take(&source->taken, how))
					    : (struct taken){ (uint64_t)spec->constant };
	const struct symbol *symbol = spec->kind == VALUE_POINTER && taken.bits && is_taken
					      ? placements_symbol(source->placements, source->pid,
								  source->time_ns, taken.bits)
					      : NULL;

	if (is_taken &&
	    (source->taken.failed || !is_reached || (spec->is_kept && taken.text.failed))) {
		call_value_put(out, &(struct call_value){ VALUE_UNKNOWN, 1 });
		return !source->taken.failed;
	}
	if (spec->kind == VALUE_CALL_SITE)
		put_call_site(out, source, taken.bits);
	else if (symbol)
		call_value_put(out, &(struct call_value){ VALUE_POINTER, 8, (int64_t)taken.bits,
							  symbol->name, strlen(symbol->name) });
	else if (how == RT_TAKE_LONG_DOUBLE)
		call_value_put(out,
			       &(struct call_value){ VALUE_FLOAT, 8, 0, (const char *)taken.text.at,
						     LONG_DOUBLE_BYTES });
	else if (how != RT_TAKE_WORD && !taken.text.failed)
		call_value_put_string(out, spec->kind, (const char *)taken.text.at,
				      cursor_left(&taken.text));
	else if (how != RT_TAKE_WORD)
		call_value_put(out, &(struct call_value){ spec->kind, 8, (int64_t)taken.bits });
	else
		call_value_put_bits(out, spec, taken.bits);
	return true;
}

bool values_put_arguments(struct buffer *out, const struct signature *signature,
			  struct value_source *source)
{
	bool is_whole = true;

	ARRAY_EACH(spec, signature->arguments)
		is_whole &= put(out, spec, source);
	return is_whole;
}

bool values_put_result(struct buffer *out, const struct value_spec *result, uint32_t exit,
		       struct value_source *source)
{
	const uint32_t wanted = detail_exit_of(result);

	for (uint8_t how = 0; 1U << how < wanted; how++)
		if (exit >> how & 1)
			take(&source->taken, how);
	if (wanted & ~exit)
		cursor_fail(&source->taken);
	return put(out, result, source);
}
