#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_grow(struct buffer *buffer, size_t extra)
{
	buffer->capacity = MAX(MAX(buffer->size + extra, 64), buffer->capacity * 2);
	buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t room = 128;;) {
		char *at = (char *)buffer_reserve(buffer, room);
		va_list args;

		va_start(args, format);
		const int length = vsnprintf(at, room, format, args);
		va_end(args);
		if (length < 0)
			return;
		if ((size_t)length < room) {
			buffer->size += (size_t)length;
			return;
		}
		room = (size_t)length + 1;
	}
}

char *buffer_string(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = 0;
	return (char *)buffer->data;
}
