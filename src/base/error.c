#include "base/error.h"

#include <ctype.h>

#include "base/text.h"

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text_format_within(error->text, sizeof(error->text), format, args);
	va_end(args);
	return -code;
}

int error_system(struct error *error, int code, const char *format, ...)
{
	const char *cause = strerror(code);
	va_list args;

	va_start(args, format);
	text_format_within(error->text, sizeof(error->text), format, args);
	va_end(args);
	return error_set(error, code, "%s: %c%s", error->text, tolower(cause[0]), cause + 1);
}
