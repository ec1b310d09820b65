#include "base/constant_set.h"
#include "base/text.h"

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

/* Returns the name's length. Those of access() end in "_OK" instead of having a prefix. */
static size_t short_name(const struct constant_set *set, const struct constant *item,
			 const char **name)
{
	*name = item->name;
	if (set->prefix && text_starts_with(*name, set->prefix))
		*name += strlen(set->prefix);
	return strlen(*name) == 4 && text_ends_with(*name, "_OK") ? 1 : strlen(*name);
}

const struct constant *constant_set_find(const struct constant_set *set, const char *name)
{
	for (const struct constant *item = set->items; item < set->items + set->count; item++) {
		const char *brief;
		const size_t length = short_name(set, item, &brief);

		if (strcasecmp(item->name, name) == 0 ||
		    (strncasecmp(brief, name, length) == 0 && !name[length]))
			return item;
	}
	return NULL;
}

bool constant_set_text(struct buffer *out, const struct constant_set *set, uint64_t value,
		       enum constant_order order)
{
	const bool names_field = order != CONSTANTS_HIGHEST_FIRST && set->field;
	const struct constant *found[65], *field = names_field ? NULL : exactly(set, value);
	uint64_t rest = field ? 0 : value;
	size_t count = 0;

	if (!field && set->field && ((value & set->field) || names_field))
		field = exactly(set, value & set->field);
	while ((found[count] = highest_flag(set, rest)))
		rest &= ~found[count++]->value;
	if (field) {
		rest &= ~field->value;
		found[count++] = field;
	}
	if (order != CONSTANTS_HIGHEST_FIRST)
		qsort(found, count, sizeof(found[0]), by_place);
	for (size_t i = 0; i < count; i++) {
		const char *name = found[i]->name;
		const size_t length =
			order == CONSTANTS_SHORT ? short_name(set, found[i], &name) : strlen(name);

		buffer_put_text(out, i ? "|" : "");
		buffer_put(out, name, length);
	}
	if (count && rest)
		buffer_printf(out, "%c%#" PRIx64, order == CONSTANTS_HIGHEST_FIRST ? '+' : '|',
			      rest);
	return count > 0;
}
