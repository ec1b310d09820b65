#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"

/* A text that is too long loses its middle, which is the input that it quotes, and not its cause.
 */
__attribute__((format(printf, 3, 0))) static void format_within(char *out, size_t size,
								const char *format, va_list args)
{
	static const char gap[] = "...";
	char *whole = NULL;
	const int length = vasprintf(&whole, format, args);
	const size_t half = (size - sizeof(gap)) / 2;

	if (length < 0)
		snprintf(out, size, "%s", format);
	else if ((size_t)length < size)
		memcpy(out, whole, (size_t)length + 1);
	else
		snprintf(out, size, "%.*s%s%s", (int)half, whole, gap, whole + length - half);
	if (length >= 0)
		free(whole);
}

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	format_within(error->text, sizeof(error->text), format, args);
	va_end(args);
	return -code;
}

int error_system(struct error *error, int code, const char *format, ...)
{
	const char *cause = strerror(code);
	va_list args;

	va_start(args, format);
	format_within(error->text, sizeof(error->text), format, args);
	va_end(args);
	return error_set(error, code, "%s: %c%s", error->text, tolower(cause[0]), cause + 1);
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
	format_within(text, sizeof(text), format, args);
	va_end(args);
	buffer_put_text(&line, "weft: ");
	text_escape(&line, text, strlen(text));
	buffer_put_byte(&line, '\n');
	progress_clear();
	file_write_all(notice_fd, line.data, line.size);
	buffer_free(&line);
}
