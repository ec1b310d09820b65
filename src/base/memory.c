#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

static void *checked(void *pointer)
{
	if (!pointer) {
		fputs("weft: out of memory\n", stderr);
		abort();
	}
	return pointer;
}

void *memory_zeroed(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_resize(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), size));
}

void *memory_copy(const void *data, size_t size)
{
	void *copy = memory_resize(NULL, size, 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *string_copy(const char *text)
{
	return checked(strdup(text));
}

char *string_format(const char *format, ...)
{
	char *text = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
	if (items && wanted <= *capacity)
		return items;

	const size_t grown = MAX(MAX(wanted, 8), *capacity * 2);
	char *bytes = memory_resize(items, grown, size);

	memset(bytes + *capacity * size, 0, (grown - *capacity) * size);
	*capacity = grown;
	return bytes;
}

int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
