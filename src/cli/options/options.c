#include "cli/options/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/text.h"
#include "cli/options/option_file.h"
#include "cli/options/strace_options.h"
#include "cli/options/uftrace_habits.h"

struct parser {
	struct arguments *arguments;
	char *const *next;
	const char *command;
	command_set bit;
	struct error *error;
	const char *file; /* if the words come from one */
};

static int take_file(const struct parser *parser, const char *path);

/* `script --record` takes what `record` does. */
static bool is_for(enum option_id id, command_set bit)
{
	return option_table[id].commands & (bit == FOR_SCRIPT ? FOR_SCRIPT | FOR_RECORD : bit);
}

/* Commands that follow different tools have different options of one name. */
static enum option_id find_option(const char *typed, command_set bit)
{
	const enum option_id of_uftrace =
		bit & UFTRACE_COMMANDS ? uftrace_find_option(typed) : OPTION_COUNT;
	enum option_id found = OPTION_COUNT;

	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		if (typed[1] == '-' ? strcmp(option_table[id].name, typed + 2) != 0
				    : option_table[id].letter != typed[1])
			continue;
		if (is_for(id, bit))
			return id;
		found = MIN(found, id);
	}
	/* The start of one of uftrace's names may be the whole of one of weft's. */
	return of_uftrace == OPTION_COUNT || (found != OPTION_COUNT && typed[1] == '-' &&
					      strcmp(option_table[of_uftrace].name, typed + 2) != 0)
		       ? found
		       : of_uftrace;
}

/* uftrace's -p always talks to an agent, and its `live` does send the recording to a --host. */
static bool is_ignored(const char *typed, enum option_id id, command_set bit)
{
	return !is_for(id, bit) && (bit & UFTRACE_COMMANDS) && uftrace_find_option(typed) == id &&
	       id != TRACE_PID && !(bit == FOR_LIVE && id == OPTION_HOST);
}

static bool is_listed(const char *word, const char *list)
{
	const char *found = word && word[0] ? strstr(list, word) : NULL;

	return found && found > list && strchr("[|", found[-1]) &&
	       strchr("|]", found[strlen(word)]);
}

/* `typed` is "-x" or "--name". `attached` is the value that came in the same word, if any. */
static int take_option(struct parser *parser, const char *typed, const char *attached)
{
	const bool is_long = typed[1] == '-';
	const enum option_id id = find_option(typed, parser->bit);

	if (id == OPTION_COUNT)
		return error_set(parser->error, EINVAL, "unknown option %s (see `weft %s --help`)",
				 typed, parser->command);

	const struct option *option = &option_table[id];

	if (!is_for(id, parser->bit) && !is_ignored(typed, id, parser->bit))
		return error_set(parser->error, EINVAL,
				 "`weft %s` does not support the option %s (see `weft %s --help`)",
				 parser->command, typed,
				 id == OPTION_HTML ? "report" : parser->command);
	if (!option->value && attached && is_long)
		return error_set(parser->error, EINVAL, "the option %s takes no value", typed);
	if (option->value && option->value[0] == '[' && !attached &&
	    !is_listed(*parser->next, option->value))
		attached = "";
	if (option->value && option->value[0] == '[' && attached && attached[0] == '=')
		attached++;
	if (option->value && !attached && !*parser->next)
		return error_set(parser->error, EINVAL, "the option %s needs a value: %s", typed,
				 option->value);

	const char *value = !option->value ? "" : attached ? attached : *parser->next++;

	if (!is_for(id, parser->bit))
		return option->value != NULL;
	ARRAY_PUSH(parser->arguments->given, (struct given_option){ id, value });
	parser->arguments->last[id] = value;

	const int result = id == OPTION_OPT_FILE ? take_file(parser, value) : 0;

	return result < 0 ? result : option->value != NULL;
}

static int take_word(struct parser *parser, const char *word)
{
	int result = 0;

	if (word[1] == '-') {
		const size_t length = strcspn(word, "=");
		SCOPED char *typed = string_format("%.*s", (int)length, word);

		return take_option(parser, typed, word[length] ? word + length + 1 : NULL);
	}
	for (const char *letter = word + 1; *letter && result == 0; letter++)
		result = take_option(parser, (const char[]){ '-', *letter, 0 },
				     letter[1] ? letter + 1 : NULL);
	return result;
}

static int take_file(const struct parser *outer, const char *path)
{
	struct parser parser = *outer;
	char **words = NULL;

	if (outer->file)
		return error_set(parser.error, EINVAL, "cannot use --opt-file inside %s",
				 outer->file);

	int result = option_file_read(path, &words, parser.error);

	ARRAY_PUSH(parser.arguments->files, words);
	parser.file = path;
	for (parser.next = words; result >= 0 && *parser.next;) {
		const char *word = *parser.next++;

		result = word[0] == '-' && word[1]
				 ? take_word(&parser, word)
				 : error_set(parser.error, EINVAL,
					     "cannot use '%s' in %s: only options belong there",
					     word, path);
	}
	return MIN(result, 0);
}

void arguments_free(struct arguments *arguments)
{
	ARRAY_EACH(words, arguments->files)
		free(*words);
	free(arguments->files.items);
	free(arguments->operands.items);
	free(arguments->given.items);
}

/* Returns 1 if the word was a recording's name, and has been taken as -d would take it. */
static int take_recording(struct parser *parser)
{
	struct arguments *arguments = parser->arguments;
	const char *word = *parser->next, *named = arguments->last[OPTION_DATA];

	if (!(parser->bit & UFTRACE_READERS) || arguments->last[OPTION_RECORD] ||
	    !uftrace_names_recording(word, (parser->bit == FOR_GRAPH && !arguments->operand) ||
						   arguments->last[OPTION_SYMBOLS]))
		return 0;
	if (named && strcmp(named, word) != 0)
		return error_set(parser->error, EINVAL,
				 "`weft %s` reads one recording, but was given %s and %s",
				 parser->command, named, word);
	arguments->last[OPTION_DATA] = *parser->next++;
	return 1;
}

int arguments_parse(struct arguments *arguments, char *const *words, const char *command,
		    command_set bit, struct error *error)
{
	struct parser parser = { arguments, words, command, bit, error };

	arguments->command = bit;

	if (bit == FOR_TRACE) {
		char **rewritten = strace_words(words, error);

		if (!rewritten)
			return -EINVAL;
		ARRAY_PUSH(arguments->files, rewritten);
		parser.next = rewritten;
	}
	while (*parser.next) {
		const char *word = *parser.next;
		const bool is_option = word[0] == '-' && word[1];
		const bool takes_operand = (bit & (FOR_GRAPH | FOR_INFO | FOR_COLLECT | FOR_LIST |
						   FOR_CONTROL | FOR_WHY | FOR_SQL)) ||
					   (bit == FOR_TRACE && strcmp(word, "record") == 0);
		const int recording = is_option ? 0 : take_recording(&parser);

		if (recording < 0)
			return recording;
		if (recording)
			continue;
		if (!is_option && bit == FOR_MERGE) {
			ARRAY_PUSH(arguments->operands, *parser.next++);
			continue;
		}
		if (!is_option && (!takes_operand || arguments->operand))
			break;
		parser.next++;
		if (!is_option) {
			arguments->operand = word;
			continue;
		}

		if (strcmp(word, "--") == 0 && bit == FOR_SQL && *parser.next &&
		    !arguments->operand)
			arguments->operand = *parser.next++;
		if (strcmp(word, "--") == 0)
			break;

		const int result = take_word(&parser, word);

		if (result < 0)
			return result;
	}
	while (bit == FOR_MERGE && *parser.next)
		ARRAY_PUSH(arguments->operands, *parser.next++);
	arguments->rest = parser.next;
	arguments->ignores_rest =
		*parser.next && (bit & UFTRACE_READERS) && !arguments->last[OPTION_RECORD];
	if (*parser.next && bit == FOR_WHY && strcmp(parser.next[-1], "--") != 0)
		return error_set(error, EINVAL,
				 "`weft why` takes no argument such as '%s' (put a name with "
				 "spaces in quotes, and -- before a program to run)",
				 *parser.next);
	if (*parser.next && !(bit & (RECORDERS | WATCHERS | FOR_WHY | UFTRACE_READERS)))
		return error_set(error, EINVAL, "`weft %s` takes no argument such as '%s'%s",
				 command, *parser.next,
				 bit == FOR_SQL	    ? " (put the query in quotes)"
				 : bit & EVERY_FILE ? " (name a recording with -d)"
						    : "");
	return 0;
}

int arguments_number(const struct arguments *arguments, enum option_id id, uint64_t lowest,
		     uint64_t highest, uint64_t *number, struct error *error)
{
	const char *text = arguments->last[id];
	char *end;

	if (!text)
		return 0;
	*number = strtoull(text, &end, text_starts_with(text, "0x") ? 16 : 10);
	if (isdigit((unsigned char)text[0]) && !*end && *number >= lowest && *number <= highest)
		return 0;
	return error_set(error, EINVAL,
			 "cannot use --%s '%s': it must be a number from %" PRIu64 " to %" PRIu64,
			 option_table[id].name, text, lowest, highest);
}

int arguments_duration(const struct arguments *arguments, enum option_id id, uint64_t bare_unit_ns,
		       uint64_t *ns, struct error *error)
{
	const char *text = arguments->last[id];

	if (!text || duration_parse(text, strlen(text), bare_unit_ns, ns))
		return 0;
	return error_set(error, EINVAL,
			 "cannot use --%s '%s': it must be a time, such as 500us, 20ms or 5s",
			 option_table[id].name, text);
}

int arguments_choice(const struct arguments *arguments, enum option_id id, const char *const *words,
		     size_t *index, struct error *error)
{
	const char *text = arguments->last[id];
	SCOPED struct buffer list = { 0 };
	size_t at = 0;

	for (; text && words[at] && strcmp(text, words[at]) != 0; at++)
		buffer_printf(&list, "%s%s", !at ? "" : words[at + 1] ? ", " : " or ", words[at]);
	if (text && words[at])
		*index = at;

	return text && !words[at] ? error_set(error, EINVAL, "cannot use --%s '%s': it must be %s",
					      option_table[id].name, text, buffer_string(&list))
				  : 0;
}

int arguments_either(const struct arguments *arguments, enum option_id id, const char *first,
		     const char *second, bool *is_second, struct error *error)
{
	size_t index = *is_second;
	const int result = arguments_choice(
		arguments, id, (const char *const[]){ first, second, NULL }, &index, error);

	*is_second = index;
	return result;
}

int arguments_size(const struct arguments *arguments, enum option_id id, uint64_t *bytes,
		   struct error *error)
{
	static const char units[] = "KMG";
	const char *text = arguments->last[id];
	char *end;

	if (!text)
		return 0;

	const uint64_t number = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	const char *rest = end + (unit != NULL);

	*bytes = number << (unit ? 10 * (unit - units + 1) : 0);
	if (isdigit((unsigned char)text[0]) && number && number <= UINT32_MAX &&
	    (!*rest || strcasecmp(rest, "B") == 0 || (unit && strcmp(rest, "iB") == 0)))
		return 0;
	return error_set(error, EINVAL,
			 "cannot use --%s '%s': it must be a size, such as 512K or 16M",
			 option_table[id].name, text);
}

int arguments_directory(const struct arguments *arguments, enum option_id id, struct error *error)
{
	const char *path = arguments->last[id];
	struct stat file;
	const int code = !path			 ? 0
			 : stat(path, &file) < 0 ? errno
			 : S_ISDIR(file.st_mode) ? 0
						 : ENOTDIR;

	return code ? error_system(error, code, "cannot use --%s '%s'", option_table[id].name, path)
		    : 0;
}

int arguments_refuse(const struct arguments *arguments, const enum option_id *ids,
		     const char *context, struct error *error)
{
	for (; *ids != OPTION_COUNT; ids++)
		if (arguments->last[*ids])
			return error_set(error, EINVAL, "cannot use --%s %s",
					 option_table[*ids].name, context);
	return 0;
}
