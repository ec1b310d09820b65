#include "base/constant_set.h"

#include <inttypes.h>

/* The highest flag whose bits are all in `value`. Of aliases, the first. */
static const struct constant *highest_flag(const struct constant_set *set, uint64_t value)
{
	const struct constant *best = NULL;

	for (const struct constant *item = set->items; item < set->items + set->count; item++)
		if (item->value && !(item->value & (set->field | ~value)) &&
		    (!best || item->value > best->value))
			best = item;
	return best;
}

static const struct constant *exactly(const struct constant_set *set, uint64_t value)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->items[i].value == value)
			return &set->items[i];
	return NULL;
}

static int by_place(const void *a, const void *b)
{
	return COMPARE(*(const struct constant *const *)a, *(const struct constant *const *)b);
}

bool constant_set_text(struct buffer *out, const struct constant_set *set, uint64_t value,
		       enum constant_order order)
{
	const struct constant *found[65], *field = exactly(set, value);
	uint64_t rest = field ? 0 : value;
	size_t count = 0;

	if (!field && set->field && ((value & set->field) || order == CONSTANTS_AS_LISTED))
		field = exactly(set, value & set->field);
	while ((found[count] = highest_flag(set, rest)))
		rest &= ~found[count++]->value;
	if (field) {
		rest &= ~field->value;
		found[count++] = field;
	}
	if (order == CONSTANTS_AS_LISTED)
		qsort(found, count, sizeof(found[0]), by_place);
	for (size_t i = 0; i < count; i++) {
		buffer_put_text(out, i ? "|" : "");
		buffer_put_text(out, found[i]->name);
	}
	if (count && rest)
		buffer_printf(out, "%c%#" PRIx64, order == CONSTANTS_AS_LISTED ? '|' : '+', rest);
	return count > 0;
}
