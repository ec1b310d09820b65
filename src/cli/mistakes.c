#include "cli/mistakes.h"

#include "base/text.h"
#include "cli/help.h"
#include "export/formats.h"

void mistakes_suggest_command(const char *word, struct error *error)
{
	SCOPED char *missing = string_format("cannot run %s: no such program in PATH", word);
	const char *nearest = NULL;

	if (!text_starts_with(error->text, missing))
		return;
	for (const struct command *command = commands; command->name; command++)
		nearest = text_is_slip_of(word, command->name) ? command->name : nearest;
	for (const struct command *command = commands; !nearest && command->name; command++)
		if (strlen(word) > 5 && text_distance(word, command->name) == 2)
			nearest = command->name;
	if (nearest)
		error_set(error, ENOENT, "%s, and no such weft command (the nearest is `weft %s`)",
			  missing, nearest);
}

static bool is_dump_format(const char *name)
{
#define FORMAT_TYPED(name, option, ...) option,
	static const char *const formats[] = { FORMATS(FORMAT_TYPED) NULL };

	return text_is_one_of(name, formats);
}

void mistakes_tell_ignored_format(const struct arguments *arguments, command_set command)
{
	const char *format = arguments->last[OPTION_FORMAT];

	if (!format || !(option_table[OPTION_FORMAT].commands & command))
		return;

	const bool reports =
		command == FOR_REPORT || (command == FOR_LIVE && arguments->last[OPTION_REPORT]);

	if (strcmp(format, "csv") == 0 && !reports)
		notice("ignoring --format csv, which only `weft report` writes");
	else if (is_dump_format(format) && command != FOR_DUMP)
		notice("ignoring --format %s, which only `weft dump` writes", format);
}
