#include "select/path_filter.h"

#include "decode/field_text.h"

#define DELETED " (deleted)"

void path_filter_add(struct path_filter *filter, const char *path)
{
	char *resolved = realpath(path, NULL);

	ARRAY_PUSH(filter->paths, string_copy(path));
	if (resolved)
		ARRAY_PUSH(filter->paths, resolved);
}

static bool holds(const struct path_filter *filter, struct value text)
{
	ARRAY_EACH(path, filter->paths)
		if (value_is(text, *path))
			return true;
	return false;
}

static struct value without_deleted(struct value text)
{
	const size_t length = strlen(DELETED);

	if (text.number > length && memcmp(text.text + text.number - length, DELETED, length) == 0)
		text.number -= length;
	return text;
}

bool path_filter_passes(const struct path_filter *filter, const struct event *syscall)
{
	for (uint32_t i = 0; filter->paths.count && i < syscall->schema->field_count; i++) {
		const struct field *field = &syscall->schema->fields[i];
		struct value text = syscall->values[i];

		if (field->type != FIELD_TEXT)
			continue;
		if (strcmp(field->format, "referent") == 0
			    ? holds(filter, without_deleted(text))
			    : strcmp(field->format, "path") == 0 &&
				      field_untag(&text) == STRING_WHOLE && holds(filter, text))
			return true;
	}
	return !filter->paths.count;
}

void path_filter_free(struct path_filter *filter)
{
	ARRAY_EACH(path, filter->paths)
		free(*path);
	free(filter->paths.items);
}
