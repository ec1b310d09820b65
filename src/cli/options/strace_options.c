#include "cli/options/strace_options.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/options/option_table.h"

#define TAMPERS "weft never changes what a syscall does"
#define NO_OVERHEAD "weft does not stop the program, so it has no such overhead to take off"

/* What a run of one letter stands for. */
static const struct {
	const char *letters, *option;
} runs[] = {
	{ "tt", "--absolute-timestamps=time,us" },
	{ "ttt", "--absolute-timestamps=unix,us" },
	{ "ff", "--output-separately" },
	{ "yy", "--decode-fds=all" },
	{ "y", "--decode-fds" },
	{ "q", "--quiet" },
	{ "qq", "--quiet=attach,exit" },
	{ "qqq", "--quiet=all" },
	{ "r", "--relative-timestamps" },
	{ "Y", "--comm" },
};

/* The value, if there is one, follows the new text. */
static const struct {
	const char *name, *option;
} other_names[] = {
	{ "attach", "--pid" },
	{ "follow-forks", "--inherit" },
	{ "stack-trace", "--stack-traces" },
	{ "stack-trace-frame-limit", "--max-stack" },
	{ "string-limit", "--strsize" },
	{ "timestamps", "--absolute-timestamps" },
	{ "silent", "--quiet" },
	{ "silence", "--quiet" },
	{ "signals", "--signal" },
};

static const struct {
	const char *options, *reason;
} lacking[] = {
	{ "--inject --fault", TAMPERS },
	{ "-A --output-append-mode", "append what -o - prints" },
	{ "-b --detach-on", "use --no-inherit, or --switch-off execve" },
	{ "-E --env --argv0", "run the command through env" },
	{ "-I --interruptible --daemonize --kill-on-exit", "weft is not the program's tracer" },
	{ "-kk", "use -k" },
	{ "-n --syscall-number", "--map-dump syscalls gives the numbers" },
	{ "-O --summary-syscall-overhead", NO_OVERHEAD },
	{ "-U --summary-columns", "-s and --json have more columns" },
	{ "-x -xx --strings-in-hex", "bytes that are not text are always in hex" },
	{ "-X --const-print-style --raw --abbrev --no-abbrev", "weft has one way to show a value" },
	{ "--read --write", "use --strsize" },
	{ "--columns", "set trace.args_alignment in ~/.perfconfig" },
	{ "--instruction-pointer", "use -k -v" },
	{ "--decode-pids", "weft always names the tasks that it knows" },
	{ "--syscall-limit", "use --max-events" },
	{ "--user", "run the command through setpriv or runuser" },
	{ "--kvm --secontext --tips --debug", "weft has nothing like it" },
};

struct rewriting {
	char *const *next;
	struct buffer text; /* the new words, each with its zero */
	size_t count;
	struct error *error;
};

static void add_word(struct rewriting *rewriting, const char *start, const char *rest)
{
	buffer_put_text(&rewriting->text, start);
	buffer_put(&rewriting->text, rest, strlen(rest) + 1);
	rewriting->count++;
}

static int refuse_lacking(const char *typed, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(lacking); i++)
		if (text_is_word_of(typed, lacking[i].options))
			return error_set(error, EINVAL, "strace's option %s is not supported (%s)",
					 typed, lacking[i].reason);
	return 0;
}

/* Takes "-x" or "--name". */
static const struct option *find_option(const char *typed)
{
	for (const struct option *option = option_table; option < option_table + OPTION_COUNT;
	     option++)
		if ((option->commands & FOR_TRACE) &&
		    (typed[1] == '-' ? strcmp(option->name, typed + 2) == 0
				     : option->letter == typed[1]))
			return option;
	return NULL;
}

/* Passes on the word that holds an option's value, so that it is never taken for an option. */
static void pass_value(struct rewriting *rewriting, const struct option *option)
{
	const char *word = *rewriting->next;

	if (!option || !option->value || !word)
		return;

	SCOPED char *choices = string_copy(option->value);

	for (char *at = choices; (at = strpbrk(at, "[|]"));)
		*at = ' ';
	if (option->value[0] != '[' || text_is_word_of(word, choices + 1))
		add_word(rewriting, *rewriting->next++, "");
}

static int take_long(struct rewriting *rewriting, const char *word)
{
	const size_t length = strcspn(word, "=");
	SCOPED char *typed = string_format("%.*s", (int)length, word);
	const char *name = typed;

	for (size_t i = 0; i < COUNT_OF(other_names); i++)
		if (strcmp(typed + 2, other_names[i].name) == 0)
			name = other_names[i].option;
	add_word(rewriting, name, word + length);
	if (!word[length])
		pass_value(rewriting, find_option(name));
	return find_option(name) ? 0 : refuse_lacking(name, rewriting->error);
}

/* -s and -t are perf's. With strace's kind of value, they would fail with no hint of why. */
static int refuse_other_meaning(char letter, const char *value, struct error *error)
{
	if (letter == 's' && value && text_is_digits(value))
		return error_set(error, EINVAL,
				 "cannot use -s %s: as in perf trace, -s gives a summary (for "
				 "strace's -s, use --strsize %s)",
				 value, value);
	if (letter == 't' && value && !isdigit((unsigned char)value[strspn(value, " \t\n")]))
		return error_set(error, EINVAL,
				 "cannot use --tid '%s': it must be ids, with commas between them "
				 "(for the time of day, use -tt)",
				 value);
	return 0;
}

static const char *option_of_run(const char *letters)
{
	for (size_t i = 0; i < COUNT_OF(runs); i++)
		if (strcmp(letters, runs[i].letters) == 0)
			return runs[i].option;
	return NULL;
}

/* Each letter of a cluster, or each run of one, becomes a word. */
static int take_letters(struct rewriting *rewriting, const char *at)
{
	while (*at) {
		const char single[] = { '-', *at, 0 };
		const size_t length = strspn(at, single + 1);
		SCOPED char *run = string_format("-%.*s", (int)length, at);
		const struct option *option = find_option(single);

		if (option_of_run(run + 1)) {
			add_word(rewriting, option_of_run(run + 1), "");
			at += length;
			continue;
		}
		if (((!option || length > 1) && refuse_lacking(run, rewriting->error) < 0) ||
		    refuse_other_meaning(*at, at[1] ? at + 1 : *rewriting->next, rewriting->error) <
			    0)
			return -EINVAL;
		if (*at == '-')
			return error_set(rewriting->error, EINVAL, "unknown option -%s", at);
		at++;
		add_word(rewriting, single, option && option->value ? at : "");
		if (option && option->value && !*at)
			pass_value(rewriting, option);
		if (option && option->value)
			break;
	}
	return 0;
}

/* The words' text follows the list of them. */
static char **pack(const struct rewriting *rewriting)
{
	size_t count = rewriting->count;

	for (char *const *word = rewriting->next; *word; word++)
		count++;

	char **list = memory_zeroed(1, (count + 1) * sizeof(*list) + rewriting->text.size);
	char *text = (char *)(list + count + 1);

	if (rewriting->text.size)
		memcpy(text, rewriting->text.data, rewriting->text.size);
	for (size_t i = 0; i < rewriting->count; i++, text += strlen(text) + 1)
		list[i] = text;
	memcpy(list + rewriting->count, rewriting->next,
	       (count - rewriting->count) * sizeof(*list));
	return list;
}

char **strace_words(char *const *words, struct error *error)
{
	struct rewriting rewriting = { words, .error = error };
	bool records = false;
	int result = 0;

	for (const char *word; result == 0 && (word = *rewriting.next);) {
		const bool is_option = word[0] == '-' && word[1] && strcmp(word, "--") != 0;

		if (!is_option && (records || strcmp(word, "record") != 0))
			break;
		rewriting.next++;
		records |= !is_option;
		if (!is_option)
			add_word(&rewriting, word, "");
		else if (word[1] == '-')
			result = take_long(&rewriting, word);
		else
			result = take_letters(&rewriting, word + 1);
	}

	/* Callers look at the word before the command, as they can in weft's own command line. */
	if (!rewriting.count && *rewriting.next && strcmp(*rewriting.next, "--") != 0)
		add_word(&rewriting, "--", "");

	char **rewritten = result == 0 ? pack(&rewriting) : NULL;

	buffer_free(&rewriting.text);
	return rewritten;
}
