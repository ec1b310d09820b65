#include <arpa/inet.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "decode/exit_reasons.h"
#include "decode/recorded_machine.h"
#include "decode/syscall_table.h"
#include "select/expression_code.h"

enum {
	WIDTH_LIMIT = 999
};

struct conversion {
	bool is_left, has_zeros, has_prefix, is_long;
	unsigned long width, precision;
	char letter;
};

/* Takes what follows a %. The letter is 0 if it is not known. */
static const char *parse_conversion(const char *at, struct conversion *conversion)
{
	const size_t flags = strspn(at, "-0#");
	char *end = (char *)at + flags;

	*conversion = (struct conversion){ memchr(at, '-', flags), memchr(at, '0', flags),
					   memchr(at, '#', flags), .precision = SIZE_MAX };
	if (*end >= '1' && *end <= '9')
		conversion->width = strtoul(end, &end, 10);
	if (*end == '.')
		conversion->precision = strtoul(end + 1, &end, 10);
	conversion->is_long = *end && strchr("lzj", *end);
	end += strspn(end, "hlzj");
	if (*end && strchr("diuxXocps%", *end) && conversion->width <= WIDTH_LIMIT &&
	    (conversion->precision == SIZE_MAX || *end == 's'))
		conversion->letter = *end++;
	return end;
}

bool expression_format_needs(const char *format, char needs[EXPRESSION_ARGUMENT_LIMIT])
{
	struct conversion conversion;

	for (size_t count = 0; (format = strchr(format, '%'));) {
		format = parse_conversion(format + 1, &conversion);
		if (!conversion.letter || count == EXPRESSION_ARGUMENT_LIMIT - 1)
			return false;
		if (conversion.letter != '%')
			needs[count++] = conversion.letter == 's' ? 's' : 'n';
	}
	return true;
}

/* With no l, a number that fits in an int is shown as one. Any other is shown whole. */
static void put_converted(struct buffer *out, struct conversion how, struct value value)
{
	const uint64_t number = how.is_long || (int64_t)value.number != (int32_t)value.number
					? value.number
					: (uint32_t)value.number;
	SCOPED struct buffer text = { 0 };

	if (how.letter == 's' || how.letter == 'c')
		text_escape(&text, how.letter == 's' ? value.text : &(char){ (char)number },
			    how.letter == 's' ? MIN(value.number, how.precision) : 1);
	else if (how.letter == 'd' || how.letter == 'i')
		buffer_printf(&text, "%0*" PRId64,
			      how.has_zeros && !how.is_left ? (int)how.width : 0,
			      (int64_t)value.number);
	else
		buffer_printf(&text,
			      how.letter == 'u'	  ? "%0*" PRIu64
			      : how.letter == 'X' ? "%0*" PRIX64
			      : how.letter == 'o' ? (how.has_prefix ? "%#0*" PRIo64 : "%0*" PRIo64)
			      : how.has_prefix || how.letter == 'p' ? "%#0*" PRIx64
								    : "%0*" PRIx64,
			      how.has_zeros && !how.is_left ? (int)how.width : 0, number);
	buffer_printf(out, "%*s", how.is_left ? -(int)how.width : (int)how.width,
		      buffer_string(&text));
}

static struct value call_printf(const struct value *arguments, const struct expression_world *world)
{
	const size_t before = world->out->size;
	struct conversion conversion;

	for (const char *at = arguments->text; *at;) {
		if (*at != '%') {
			buffer_put_byte(world->out, (uint8_t)*at++);
			continue;
		}
		at = parse_conversion(at + 1, &conversion);
		if (conversion.letter == '%')
			buffer_put_byte(world->out, '%');
		else
			put_converted(world->out, conversion, *++arguments);
	}
	return (struct value){ world->out->size - before };
}

/* Each value is a parameter of the shell, so no text of an event is ever parsed as a command. */
static struct value call_system(const struct value *arguments, const struct expression_world *world)
{
	enum {
		FIRST = 4
	};
	char *words[FIRST + EXPRESSION_ARGUMENT_LIMIT + 1] = { (char *)"sh", (char *)"-c", NULL,
							       (char *)"sh" },
							quote = 0;
	SCOPED struct buffer command = { 0 };
	struct conversion conversion;
	int count = 0, status = -1;
	pid_t pid;

	(void)world;
	for (const char *at = arguments->text; *at;) {
		const size_t plain = *at == '\\' && at[1] && at[1] != '%' && quote != '\''
					     ? 2
					     : *at != '%' || at[1] == '%';
		struct buffer word = { 0 };

		quote = (char)(*at == quote ? 0 : !quote && strchr("'\"", *at) ? *at : quote);
		buffer_put(&command, at, plain);
		at += plain + (plain && *at == '%');
		if (plain)
			continue;
		at = parse_conversion(at + 1, &conversion);
		if (conversion.letter == '%')
			continue;
		put_converted(&word, conversion, arguments[++count]);
		words[FIRST + count - 1] = buffer_string(&word);
		buffer_printf(&command,
			      quote == '"' ? "${%d}"
			      : quote	   ? "'\"${%d}\"'"
					   : "\"${%d}\"",
			      count);
	}
	words[2] = buffer_string(&command);
	if (posix_spawn(&pid, "/bin/sh", NULL, NULL, words, environ) == 0)
		while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
			continue;
	while (count)
		free(words[FIRST + --count]);
	return (struct value){ (uint64_t)(int64_t)status };
}

static struct value call_ksymbol(const struct value *arguments,
				 const struct expression_world *world)
{
	return value_of_text(world->kernel_symbol(world->context, arguments->number));
}

static struct value call_ntohl(const struct value *arguments, const struct expression_world *world)
{
	(void)world;
	return (struct value){ ntohl((uint32_t)arguments->number) };
}

static struct value call_ntohs(const struct value *arguments, const struct expression_world *world)
{
	(void)world;
	return (struct value){ ntohs((uint16_t)arguments->number) };
}

static struct value call_strncmp(const struct value *arguments,
				 const struct expression_world *world)
{
	const uint64_t first = MIN(arguments[0].number, arguments[2].number),
		       second = MIN(arguments[1].number, arguments[2].number);
	const int order = memcmp(arguments[0].text, arguments[1].text, MIN(first, second));

	(void)world;
	return (struct value){ (uint64_t)(int64_t)(order ? COMPARE(order, 0)
							 : COMPARE(first, second)) };
}

static struct value call_comm_get(const struct value *arguments,
				  const struct expression_world *world)
{
	const struct task *task =
		map_get(&world->catalog->tasks_by_tid, world->id_base + arguments->number);

	return value_of_text(task && task->name[0] ? task->name : "<...>");
}

static struct value call_syscall_name(const struct value *arguments,
				      const struct expression_world *world)
{
	const char *name = arguments->number <= UINT32_MAX
				   ? syscall_name_on(recorded_machine(world->catalog),
						     (uint32_t)arguments->number)
				   : NULL;

	return value_of_text(name ? name : "unknown");
}

static struct value call_exit_reason_str(const struct value *arguments,
					 const struct expression_world *world)
{
	const char *name = exit_reason_name(arguments[0].number, arguments[1].number);

	(void)world;
	return value_of_text(name ? name : "unknown");
}

const struct expression_function expression_functions[] = {
	{ "printf", "f", TYPE_I32, call_printf },
	{ "system", "f", TYPE_I32, call_system },
	{ "ksymbol", "n", TYPE_TEXT, call_ksymbol },
	{ "ntohl", "n", TYPE_U32, call_ntohl },
	{ "ntohs", "n", TYPE_U16, call_ntohs },
	{ "strncmp", "ssn", TYPE_I32, call_strncmp },
	{ "comm_get", "n", TYPE_TEXT, call_comm_get },
	{ "syscall_name", "n", TYPE_TEXT, call_syscall_name },
	{ "exit_reason_str", "nn", TYPE_TEXT, call_exit_reason_str },
	{ 0 },
};
