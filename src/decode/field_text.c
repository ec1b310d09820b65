#include "decode/field_text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/number.h"
#include "base/text.h"
#include "decode/constants.h"

static const struct {
	const char *format;
	enum field_look look;
} looks[] = {
	{ "", LOOK_DECIMAL },
	{ "hex", LOOK_HEX },
	{ "fd", LOOK_FD },
	{ "raw", LOOK_RAW },
	{ "word", LOOK_WORD },
	{ "octal", LOOK_OCTAL },
	{ "dirfd", LOOK_DIRFD },
	{ "pid", LOOK_PID },
	{ "result", LOOK_DECIMAL },
	{ "address_result", LOOK_HEX },
	{ "pid_result", LOOK_PID },
	{ "ready_result", LOOK_READY },
	{ "octal_result", LOOK_OCTAL },
	{ "signal_set", LOOK_SIGNAL_SET },
	{ "wait_status", LOOK_WAIT_STATUS },
	{ "file_mode", LOOK_FILE_MODE },
	{ "thousandths", LOOK_THOUSANDTHS },
	{ "double", LOOK_DOUBLE },
	{ "boolean", LOOK_BOOLEAN },
	{ "change", LOOK_CHANGE },
	{ "kib", LOOK_KIB },
	{ "change_kib", LOOK_CHANGE_KIB },
	{ "bare", LOOK_BARE },
	{ WITHHELD_FORMAT, LOOK_BARE },
	{ "path", LOOK_STRING },
	{ "data", LOOK_STRING },
	{ "referent", LOOK_REFERENT },
	{ RETURNED_REFERENT_FORMAT, LOOK_REFERENT },
};

struct field_style field_style_of(const struct field *field)
{
	static const char output[] = "out_";
	const bool is_text = field->type == FIELD_TEXT;
	struct field_style style = { is_text ? LOOK_QUOTED : LOOK_DECIMAL,
				     .is_signed = field->type == FIELD_SIGNED,
				     .is_output = text_starts_with(field->format, output) };
	const char *format = field->format + (style.is_output ? strlen(output) : 0);

	for (size_t i = 0; i < COUNT_OF(looks); i++) {
		if (strcmp(format, looks[i].format) == 0 &&
		    is_text == (looks[i].look >= LOOK_QUOTED)) {
			style.look = looks[i].look;
			style.is_result = text_ends_with(format, "result");
			return style;
		}
	}
	if (!is_text && (style.set = constants_find(format)))
		style.look = LOOK_CONSTANTS;
	return style;
}

bool field_is_withheld(const struct field *field)
{
	return text_ends_with(field->format, WITHHELD_FORMAT);
}

static void put_failure(struct buffer *out, unsigned code, bool explains)
{
	const char *name = errno_name(code);
	const bool restarts = code >= ERRNO_FIRST_RESTART && code <= ERRNO_LAST_RESTART;
	const char *meaning = restarts	 ? "interrupted"
			      : explains ? strerrordesc_np((int)code)
					 : NULL;

	buffer_put_text(out, restarts ? "? " : "-1 ");
	if (name)
		buffer_put_text(out, name);
	else
		buffer_printf(out, "(errno %u)", code);
	if (meaning) {
		buffer_put_text(out, " (");
		buffer_put_text(out, meaning);
		buffer_put_byte(out, ')');
	}
}

static void put_constants(struct buffer *out, const struct constant_set *set, uint64_t value,
			  bool is_terse)
{
	if (constant_set_text(out, set, value, is_terse ? CONSTANTS_SHORT : CONSTANTS_AS_LISTED))
		return;
	if (set && set->field == UINT64_MAX &&
	    (value >> 12 == 0 || strcmp(set->name, "rlimit") == 0))
		number_put(out, value);
	else
		number_put_hex(out, value);
}

/* As in strace, a set that has most signals is shown by those that it lacks. */
static void put_signal_set(struct buffer *out, uint64_t bits)
{
	const struct constant_set *signals = constants_find("signal");
	const bool is_mostly_full = __builtin_popcountll(bits) > 42;

	buffer_put_text(out, is_mostly_full ? "~[" : "[");
	for (bits = is_mostly_full ? ~bits : bits; bits; bits &= bits - 1) {
		put_constants(out, signals, (uint64_t)__builtin_ctzll(bits) + 1, true);
		buffer_put_text(out, bits & (bits - 1) ? " " : "");
	}
	buffer_put_byte(out, ']');
}

static void put_wait_status(struct buffer *out, int status)
{
	if (WIFEXITED(status)) {
		buffer_printf(out, "exited with %d", WEXITSTATUS(status));
	} else if (WIFCONTINUED(status)) {
		buffer_put_text(out, "continued");
	} else {
		buffer_put_text(out, WIFSTOPPED(status) ? "stopped by " : "killed by ");
		put_constants(out, constants_find("signal"),
			      (uint64_t)(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status)),
			      false);
		buffer_put_text(out,
				WIFSIGNALED(status) && WCOREDUMP(status) ? " (core dumped)" : "");
	}
}

static void put_file_mode(struct buffer *out, const struct field_style *style, uint64_t mode)
{
	static const char *const types[16] = {
		[1] = "S_IFIFO|", [2] = "S_IFCHR|",  [4] = "S_IFDIR|",	[6] = "S_IFBLK|",
		[8] = "S_IFREG|", [10] = "S_IFLNK|", [12] = "S_IFSOCK|"
	};
	const char *type = types[(mode & S_IFMT) >> 12];

	if (type)
		buffer_put_text(out, type + (style->is_terse ? strlen("S_") : 0));
	number_put_octal(out, type ? mode & ~(uint64_t)S_IFMT : mode);
}

static void put_double(struct buffer *out, uint64_t bits)
{
	char brief[32];
	double value;

	memcpy(&value, &bits, sizeof(value));
	snprintf(brief, sizeof(brief), "%.15g", value);
	buffer_printf(out, "%.*g", strtod(brief, NULL) == value ? 15 : 17, value);
}

enum string_tag field_untag(struct value *value)
{
	if (!value->number || (uint8_t)value->text[0] > STRING_CUT)
		return STRING_WHOLE;
	value->number--;
	return (enum string_tag) * value->text++;
}

static void put_text(struct buffer *out, enum field_look look, struct value value)
{
	const enum string_tag tag = look == LOOK_STRING ? field_untag(&value) : STRING_WHOLE;

	if (look == LOOK_REFERENT && value.number)
		buffer_put_byte(out, '<');
	if (look == LOOK_BARE || look == LOOK_REFERENT || tag == STRING_ADDRESS)
		text_escape(out, value.text, value.number);
	else
		text_quote(out, value.text, value.number);
	if (look == LOOK_REFERENT && value.number)
		buffer_put_byte(out, '>');
	if (tag == STRING_CUT)
		buffer_put_text(out, "...");
}

void field_style_text(struct buffer *out, const struct field_style *style,
		      const struct value *value)
{
	const enum field_look look = style->look;
	const int64_t number = (int64_t)value->number;

	if (look >= LOOK_QUOTED) {
		put_text(out, look, *value);
	} else if (style->is_result && errno_of_result(value->number)) {
		put_failure(out, errno_of_result(value->number), style->is_terse);
	} else if (look == LOOK_HEX || look == LOOK_RAW ||
		   (look == LOOK_WORD && number != (int32_t)number)) {
		number_put_hex(out, value->number);
	} else if (look == LOOK_OCTAL) {
		number_put_octal(out, value->number);
	} else if (look == LOOK_CONSTANTS) {
		put_constants(out, style->set, style->is_signed ? (uint32_t)number : value->number,
			      style->is_terse);
	} else if (look == LOOK_DIRFD && number == AT_FDCWD) {
		buffer_put_text(out, style->is_terse ? "CWD" : "AT_FDCWD");
	} else if (look == LOOK_SIGNAL_SET) {
		put_signal_set(out, value->number);
	} else if (look == LOOK_WAIT_STATUS) {
		put_wait_status(out, (int)number);
	} else if (look == LOOK_FILE_MODE) {
		put_file_mode(out, style, value->number);
	} else if (look == LOOK_THOUSANDTHS && number % 1000) {
		buffer_put_text(out, number < 0 ? "-" : "");
		number_put_thousandths(out, number < 0 ? -value->number : value->number, 0);
	} else if (look == LOOK_DOUBLE) {
		put_double(out, value->number);
	} else if (look == LOOK_BOOLEAN) {
		buffer_put_text(out, number ? "true" : "false");
	} else if (look == LOOK_THOUSANDTHS) {
		number_put_signed(out, number / 1000);
	} else if (look >= LOOK_CHANGE) {
		buffer_put_text(out, look != LOOK_KIB && number >= 0 ? "+" : "");
		number_put_signed(out, number);
		buffer_put_text(out, look != LOOK_CHANGE ? "KB" : "");
	} else if (style->is_signed) {
		number_put_signed(out, number);
	} else {
		number_put(out, value->number);
	}
}

void field_text(struct buffer *out, const struct field *field, const struct value *value)
{
	const struct field_style style = field_style_of(field);

	field_style_text(out, &style, value);
}

void field_plain_text(struct buffer *out, const struct field *field, const struct value *value)
{
	const struct field_style style = field_style_of(field);
	struct value text = *value;

	if (style.look < LOOK_QUOTED) {
		field_style_text(out, &style, value);
		return;
	}

	const bool is_cut = style.look == LOOK_STRING && field_untag(&text) == STRING_CUT;

	text_escape(out, text.text, text.number);
	buffer_put_text(out, is_cut ? "..." : "");
}
