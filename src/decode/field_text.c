#include "decode/field_text.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"

enum {
	ERRNO_LIMIT = 4095,
	FIRST_RESTART_CODE = 512
};

static void put_signal(struct buffer *out, uint64_t number)
{
	const char *name = number < 32 ? sigabbrev_np((int)number) : NULL;

	if (name && number)
		buffer_printf(out, "SIG%s", name);
	else
		buffer_printf(out, "%" PRIu64, number);
}

static void put_failure(struct buffer *out, int code)
{
	/* The program never sees these: the syscall starts again, or fails with EINTR. */
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
						NULL, "ERESTART_RESTARTBLOCK" };
	const size_t restart = (size_t)code - FIRST_RESTART_CODE;
	const char *name = strerrorname_np(code);

	if (restart < COUNT_OF(restarts) && restarts[restart])
		buffer_printf(out, "? %s (interrupted)", restarts[restart]);
	else if (name)
		buffer_printf(out, "-1 %s", name);
	else
		buffer_printf(out, "-1 (errno %d)", code);
}

void field_text(struct buffer *out, const struct field *field, const struct value *value)
{
	const char *format = field->format;
	const int64_t number = (int64_t)value->number;

	if (field->type == FIELD_TEXT && value->number && !value->text[0] &&
	    strcmp(format, "path") == 0)
		text_escape(out, value->text + 1, value->number - 1);
	else if (field->type == FIELD_TEXT && strcmp(format, "bare") == 0)
		text_escape(out, value->text, value->number);
	else if (field->type == FIELD_TEXT)
		text_quote(out, value->text, value->number);
	else if (text_ends_with(format, "result") && number < 0 && number >= -ERRNO_LIMIT)
		put_failure(out, (int)-number);
	else if (strcmp(format, "hex") == 0 || strcmp(format, "address_result") == 0)
		buffer_printf(out, "%#" PRIx64, value->number);
	else if (strcmp(format, "octal") == 0)
		buffer_printf(out, "%#" PRIo64, value->number);
	else if (strcmp(format, "signal") == 0)
		put_signal(out, value->number);
	else if (strcmp(format, "dirfd") == 0 && number == AT_FDCWD)
		buffer_put_text(out, "AT_FDCWD");
	else if (text_starts_with(format, "change") || strcmp(format, "kib") == 0)
		buffer_printf(out, "%s%" PRId64 "%s", format[0] == 'c' && number >= 0 ? "+" : "",
			      number, text_ends_with(format, "kib") ? "KB" : "");
	else if (field->type == FIELD_SIGNED)
		buffer_printf(out, "%" PRId64, number);
	else
		buffer_printf(out, "%" PRIu64, value->number);
}
