#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	return -code;
}

int error_system(struct error *error, int code, const char *format, ...)
{
	const char *cause = strerror(code);
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);

	const size_t used = strlen(error->text);

	snprintf(error->text + used, sizeof(error->text) - used, ": %c%s", tolower(cause[0]),
		 cause + 1);
	return -code;
}

static int notice_fd = STDERR_FILENO;

void notice_redirect(int fd)
{
	notice_fd = fd;
}

void notice(const char *format, ...)
{
	struct buffer line = { 0 };
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	buffer_put_text(&line, "weft: ");
	text_escape(&line, text, strlen(text));
	buffer_put_byte(&line, '\n');
	file_write_all(notice_fd, line.data, line.size);
	buffer_free(&line);
}
