#include "view/calls/columns.h"

#include <errno.h>

#include "base/buffer.h"

static void add(struct column_list *list, size_t index)
{
	if (!memchr(list->items, (int)index, list->count) && list->count < COLUMN_LIMIT)
		list->items[list->count++] = (uint8_t)index;
}

static int refuse(const char *word, size_t length, const char *const *names, const char *what,
		  struct error *error)
{
	struct buffer known = { 0 };

	for (const char *const *name = names; *name; name++)
		buffer_printf(&known, "%s%s", name == names ? "" : ", ", *name);
	error_set(error, EINVAL, "cannot use '%.*s' in %s: it must be one of %s", (int)length, word,
		  what, buffer_string(&known));
	buffer_free(&known);
	return -EINVAL;
}

/* uftrace also takes total_avg for total-avg, and has longer names for three. */
static bool is_name(const char *name, const char *word, size_t length)
{
	static const char *const longer[][2] = { { "total", "total-time" },
						 { "self", "self-time" },
						 { "addr", "address" } };

	for (size_t i = 0; i < COUNT_OF(longer); i++)
		if (strcmp(name, longer[i][0]) == 0 && strlen(longer[i][1]) == length)
			name = longer[i][1];
	for (size_t i = 0; i < length; i++)
		if (name[i] != word[i] && (name[i] != '-' || word[i] != '_'))
			return false;
	return !name[length];
}

int columns_parse_keys(const char *text, const char *const *names, const char *what,
		       struct column_list *list, struct error *error)
{
	do {
		text += strspn(text, ", ");

		const size_t length = strcspn(text, ", ");
		size_t index = 0;

		while (names[index] && !is_name(names[index], text, length))
			index++;
		if (!names[index])
			return refuse(text, length, names, what, error);
		add(list, index);
		text += length + strspn(text + length, ", ");
	} while (*text);
	return 0;
}

static int by_index(const void *a, const void *b)
{
	return COMPARE(*(const uint8_t *)a, *(const uint8_t *)b);
}

int columns_parse_fields(const char *text, const char *const *names, struct column_list *list,
			 struct error *error)
{
	const bool is_all = strcmp(text, "all") == 0;

	if (text[0] != '+')
		list->count = 0;
	for (size_t i = 0; is_all && names[i] && strcmp(names[i], "p50") != 0; i++)
		add(list, i);
	if (is_all || strcmp(text, "none") == 0)
		return 0;
	const int result =
		columns_parse_keys(text + (text[0] == '+'), names, "--output-fields", list, error);

	qsort(list->items, list->count, 1, by_index);
	return result;
}
