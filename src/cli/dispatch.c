/* Finds the command that the words name, parses its options and runs it. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/help.h"
#include "cli/mistakes.h"
#include "cli/options/uftrace_habits.h"
#include "cli/profilers/profilers.h"

static int open_log(struct invocation *invocation)
{
	const char *path = invocation->arguments.last[OPTION_LOGFILE];
	const int fd =
		path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : STDERR_FILENO;

	if (fd < 0)
		return error_system(&invocation->error, errno, "cannot write %s", path);
	notice_redirect(fd);
	return 0;
}

static const struct command *command_named(const char *word)
{
	for (const struct command *command = commands; command->name; command++)
		if (strcmp(word, command->name) == 0)
			return command;
	return NULL;
}

static bool are_options_of(const struct command *command, char *const *words)
{
	struct arguments arguments = { 0 };
	struct error error;
	const bool are =
		arguments_parse(&arguments, words, command->name, command->bit, &error) == 0 &&
		!*arguments.rest && !arguments.operand;

	arguments_free(&arguments);
	return are;
}

/* uftrace's commands may follow their options. Returns the words with the command first. */
static char *const *with_command_first(struct arguments *arguments, char *const *words)
{
	size_t count = 0;

	if (words[0][0] != '-')
		return words;
	while (words[count])
		count++;

	char **moved = memory_zeroed(count + 1, sizeof(*moved));

	ARRAY_PUSH(arguments->files, moved);
	for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
		const struct command *command = command_named(words[i]);

		if (command && (command->bit & UFTRACE_COMMANDS) &&
		    are_options_of(command, moved + 1)) {
			moved[0] = words[i];
			memcpy(moved + i + 1, words + i + 1, (count - i - 1) * sizeof(*moved));
			return moved;
		}
		moved[i + 1] = words[i];
	}
	return words;
}

static int parse(struct invocation *invocation, const struct command *command, char *const *words)
{
	struct arguments *arguments = &invocation->arguments;
	struct error *error = &invocation->error;
	int result;

	do
		result = arguments_parse(arguments, words, command->name, command->bit, error);
	while (result == 0 && (words = perf_prof_take_operand(arguments, command->bit)));
	if (result < 0)
		return perf_prof_explain_option(command->bit, error);
	ARRAY_EACH(given, arguments->given)
		if (!command_takes(command, &option_table[given->id]))
			return error_set(
				error, EINVAL,
				"`weft %s` does not support the option --%s (see `weft %s --help`)",
				command->name, option_table[given->id].name, command->name);
	return perf_prof_unify_options(arguments, error);
}

static int run(struct invocation *invocation, const struct command *command)
{
	if (open_log(invocation) < 0)
		return -EIO;
	if (perf_prof_asks_for_fields(&invocation->arguments, command->bit))
		return perf_prof_list_fields(invocation);
	mistakes_tell_ignored_format(&invocation->arguments, command->bit);

	const int result =
		command->run ? command->run(invocation) : profiler_run(invocation, command->bit);

	if (result == -ENOENT && command == commands && *invocation->arguments.rest)
		mistakes_suggest_command(*invocation->arguments.rest, &invocation->error);
	return result;
}

int command_dispatch(struct invocation *invocation, char *const *words)
{
	words = with_command_first(&invocation->arguments, words);

	const struct command *named = command_named(words[0]);

	invocation->is_usage_error = true;

	const struct command *command = named ? named : &commands[0];

	if ((!named && perf_prof_refuse_profiler(words, &invocation->error) < 0) ||
	    parse(invocation, command, words + (named != NULL)) < 0)
		return -EINVAL;
	invocation->is_usage_error = false;
	if (invocation->arguments.last[OPTION_HELP])
		help_print(stdout, named);
	else if (invocation->arguments.last[OPTION_VERSION])
		puts("weft " WEFT_VERSION);
	else if (invocation->arguments.last[OPTION_MAN])
		help_print_manual(stdout, named);
	else if (invocation->arguments.last[OPTION_COMPLETIONS])
		return completions_print(&invocation->arguments, &invocation->error);
	else
		return run(invocation, command);
	return 0;
}
