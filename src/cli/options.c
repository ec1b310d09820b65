#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/text.h"
#include "cli/option_file.h"

enum {
	RECORDERS = FOR_RECORD | FOR_LIVE,
	TIMELINES = FOR_LIVE | FOR_REPLAY | FOR_REPORT | FOR_GRAPH | FOR_DUMP,
	REPLAYS = FOR_LIVE | FOR_REPLAY,
	EVERY_FILE = RECORDERS | TIMELINES | FOR_INFO,
	EVERY = EVERY_FILE | FOR_DOCTOR,
};

static const struct option {
	const char *name;
	char letter;
	unsigned commands;
	const char *value, *help;
} options[OPTION_COUNT] = {
	[OPTION_DATA] = { "data", 'd', EVERY_FILE, "FILE", "the recording (default: weft.data)" },
	[OPTION_PID] = { "pid", 'p', RECORDERS, "PID", "attach to a running process" },
	[OPTION_DURATION] = { "duration", 0, RECORDERS, "TIME",
			      "stop recording after this long, such as 5s" },
	[OPTION_PATCH] = { "patch", 'P', RECORDERS, "PATTERN[@MODULE]",
			   "trace the functions that match" },
	[OPTION_UNPATCH] = { "unpatch", 'U', RECORDERS, "PATTERN[@MODULE]",
			     "do not trace the functions that match" },
	[OPTION_SIZE_FILTER] = { "size-filter", 'Z', RECORDERS, "BYTES",
				 "do not trace functions smaller than this" },
	[OPTION_MATCH] = { "match", 0, RECORDERS | TIMELINES, "regex|glob",
			   "how patterns are read (default: regex)" },
	[OPTION_FORCE] = { "force", 0, RECORDERS, NULL,
			   "in a program with no instrumentation, trace only library calls" },
	[OPTION_NO_LIBCALL] = { "no-libcall", 0, RECORDERS | TIMELINES, NULL,
				"leave out calls into shared libraries" },
	[OPTION_NO_EVENT] = { "no-event", 0, RECORDERS | TIMELINES, NULL,
			      "leave out syscalls and scheduling" },
	[OPTION_NO_CALLS] = { "no-calls", 0, RECORDERS | TIMELINES, NULL,
			      "leave out function calls" },
	[OPTION_MAX_STACK] = { "max-stack", 0, RECORDERS | TIMELINES, "DEPTH",
			       "leave out deeper calls (when recording: 1024)" },
	[OPTION_ON_FULL] = { "on-full", 0, RECORDERS, "wait|drop",
			     "when a ring is full (default: wait, but drop with -p)" },
	[OPTION_NO_TSC] = { "no-tsc", 0, RECORDERS, NULL,
			    "time calls with the kernel's clock, even if the TSC is reliable" },
	[OPTION_WITH_SYMS] = { "with-syms", 0, EVERY_FILE, "DIR",
			       "take the names of stripped functions from files in DIR" },
	[OPTION_TIME_RANGE] = { "time-range", 'r', TIMELINES, "FROM~TO",
				"show only this span, such as 10ms~20ms" },
	[OPTION_TIME_FILTER] = { "time-filter", 't', RECORDERS | TIMELINES, "TIME",
				 "hide what took less than this, such as 1us" },
	[OPTION_DEPTH] = { "depth", 'D', RECORDERS | TIMELINES, "DEPTH",
			   "show only this many levels of calls" },
	[OPTION_FILTER] = { "filter", 'F', RECORDERS | TIMELINES, "PATTERN",
			    "show only these functions and what they call" },
	[OPTION_NOTRACE] = { "notrace", 'N', RECORDERS | TIMELINES, "PATTERN",
			     "hide these functions and what they call" },
	[OPTION_HIDE] = { "hide", 'H', RECORDERS | TIMELINES, "PATTERN",
			  "hide these functions, but not what they call" },
	[OPTION_CALLER_FILTER] = { "caller-filter", 'C', RECORDERS | TIMELINES, "PATTERN",
				   "show only these functions and their callers" },
	[OPTION_TID] = { "tid", 0, TIMELINES, "TID,...", "show only these tasks" },
	[OPTION_NO_SCHED] = { "no-sched", 0, TIMELINES, NULL, "hide scheduling" },
	[OPTION_DEMANGLE] = { "demangle", 0, TIMELINES, "simple|full|no",
			      "how C++ and Rust names are shown" },
	[OPTION_OUTPUT_FIELDS] = { "output-fields", 'f', REPLAYS | FOR_REPORT | FOR_GRAPH,
				   "FIELD,...", "the columns to show; or all, none or +FIELD" },
	[OPTION_COLUMN_VIEW] = { "column-view", 0, REPLAYS, NULL, "give each task a column" },
	[OPTION_COLUMN_OFFSET] = { "column-offset", 0, REPLAYS, "DEPTH",
				   "how far apart those columns are (default: 8)" },
	[OPTION_NO_MERGE] = { "no-merge", 0, REPLAYS, NULL,
			      "show the entry and return of a leaf on two lines" },
	[OPTION_NO_COMMENT] = { "no-comment", 0, REPLAYS, NULL,
				"do not name a function where it returns" },
	[OPTION_TASK_NEWLINE] = { "task-newline", 0, REPLAYS, NULL,
				  "leave a line where the task changes" },
	[OPTION_REPORT] = { "report", 0, FOR_LIVE, NULL, "show the report before the replay" },
	[OPTION_SORT] = { "sort", 's', FOR_REPORT, "KEY,...",
			  "sort by these fields, or by func (default: total)" },
	[OPTION_AVG_TOTAL] = { "avg-total", 0, FOR_REPORT, NULL,
			       "show the average, least and most total time" },
	[OPTION_AVG_SELF] = { "avg-self", 0, FOR_REPORT, NULL,
			      "show the average, least and most self time" },
	[OPTION_CHROME] = { "chrome", 0, FOR_DUMP, NULL, "write Chrome's JSON trace format" },
	[OPTION_FLAME_GRAPH] = { "flame-graph", 0, FOR_DUMP, NULL,
				 "write folded stacks for a flame graph" },
	[OPTION_SAMPLE_TIME] = { "sample-time", 0, FOR_DUMP, "TIME",
				 "the time that one flame graph sample stands for" },
	[OPTION_GRAPHVIZ] = { "graphviz", 0, FOR_DUMP, NULL, "write the call graph in DOT" },
	[OPTION_PERFETTO] = { "perfetto", 0, FOR_DUMP, NULL, "write a trace for the Perfetto UI" },
	[OPTION_OUTPUT] = { "output", 'o', FOR_DUMP, "FILE",
			    "where to write (default: standard output)" },
	[OPTION_PATCHES] = { "patches", 0, FOR_INFO, NULL,
			     "list what was patched, and why the rest was skipped" },
	[OPTION_NO_RANDOMIZE_ADDR] = { "no-randomize-addr", 0, RECORDERS, NULL,
				       "run the program with no address space randomisation" },
	[OPTION_RT_PRIO] = { "rt-prio", 0, RECORDERS, "PRIORITY",
			     "run the recorder at this real-time priority" },
	[OPTION_LIBMCOUNT_PATH] = { "libmcount-path", 0, RECORDERS, "PATH", "has no effect" },
	[OPTION_LIBMCOUNT_SINGLE] = { "libmcount-single", 0, RECORDERS, NULL, "has no effect" },
	[OPTION_NO_PLTBIND] = { "no-pltbind", 0, RECORDERS, NULL, "has no effect" },
	[OPTION_NUM_THREAD] = { "num-thread", 0, RECORDERS, "COUNT", "has no effect" },
	[OPTION_OPT_FILE] = { "opt-file", 0, EVERY_FILE, "FILE", "take more options from FILE" },
	[OPTION_NO_PAGER] = { "no-pager", 0, EVERY, NULL, "do not use a pager" },
	[OPTION_HELP] = { "help", 'h', EVERY, NULL, "show this help" },
	[OPTION_VERSION] = { "version", 'V', EVERY, NULL, "show the version" },
};

/* uftrace has these. They are refused by name, never ignored. */
static const char unsupported_letters[] = "aAbeEgkKlLRSTvW";
static const char *const unsupported_names[] = { "agent",
						 "argument",
						 "auto-args",
						 "buffer",
						 "clock",
						 "color",
						 "debug",
						 "debug-domain",
						 "diff",
						 "diff-policy",
						 "disable",
						 "estimate-return",
						 "event",
						 "Event",
						 "event-full",
						 "flat",
						 "format",
						 "host",
						 "keep-pid",
						 "kernel",
						 "kernel-buffer",
						 "kernel-depth",
						 "kernel-full",
						 "kernel-only",
						 "kernel-skip-out",
						 "libname",
						 "list-event",
						 "loc-filter",
						 "logfile",
						 "mermaid",
						 "nest-libcall",
						 "no-args",
						 "no-sched-preempt",
						 "nop",
						 "port",
						 "record",
						 "retval",
						 "run-cmd",
						 "script",
						 "signal",
						 "sort-column",
						 "srcline",
						 "symbols",
						 "task",
						 "time",
						 "trigger",
						 "usage",
						 "verbose",
						 "watch",
						 NULL };

struct parser {
	struct arguments *arguments;
	char *const *next;
	const char *command;
	enum command_bit bit;
	struct error *error;
	const char *file; /* if the words come from one */
};

static int take_file(const struct parser *parser, const char *path);

/* `typed` is "-x" or "--name". `attached` is the value that came in the same word, if any. */
static int take_option(struct parser *parser, const char *typed, const char *attached)
{
	const bool is_long = typed[1] == '-';
	enum option_id id = 0;

	while (id < OPTION_COUNT && (is_long ? strcmp(options[id].name, typed + 2) != 0
					     : options[id].letter != typed[1]))
		id++;
	if (id == OPTION_COUNT) {
		const bool is_uftrace = is_long ? text_is_one_of(typed + 2, unsupported_names)
						: !!strchr(unsupported_letters, typed[1]);

		return error_set(
			parser->error, EINVAL,
			is_uftrace
				? "uftrace's option %s is not supported yet (see `weft %s --help`)"
				: "unknown option %s (see `weft %s --help`)",
			typed, parser->command);
	}

	const struct option *option = &options[id];

	if (!(option->commands & parser->bit))
		return error_set(parser->error, EINVAL,
				 "`weft %s` does not support the option %s (see `weft %s --help`)",
				 parser->command, typed, parser->command);
	if (!option->value && attached && is_long)
		return error_set(parser->error, EINVAL, "the option %s takes no value", typed);
	if (option->value && !attached && !*parser->next)
		return error_set(parser->error, EINVAL, "the option %s needs a value: %s", typed,
				 option->value);

	const char *value = !option->value ? "" : attached ? attached : *parser->next++;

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
		char *typed = string_format("%.*s", (int)length, word);

		result = take_option(parser, typed, word[length] ? word + length + 1 : NULL);
		free(typed);
		return result;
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
	free(arguments->given.items);
}

int arguments_parse(struct arguments *arguments, char *const *words, const char *command,
		    enum command_bit bit, struct error *error)
{
	struct parser parser = { arguments, words, command, bit, error };

	while (*parser.next) {
		const char *word = *parser.next;
		const bool is_option = word[0] == '-' && word[1];

		if (!is_option && (bit != FOR_GRAPH || arguments->operand))
			break;
		parser.next++;
		if (!is_option) {
			arguments->operand = word;
			continue;
		}

		if (strcmp(word, "--") == 0)
			break;

		const int result = take_word(&parser, word);

		if (result < 0)
			return result;
	}
	arguments->rest = parser.next;
	if (*parser.next && !(bit & RECORDERS))
		return error_set(error, EINVAL, "`weft %s` takes no argument such as '%s'%s",
				 command, *parser.next,
				 bit & EVERY_FILE ? " (name a recording with -d)" : "");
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
			 options[id].name, text, lowest, highest);
}

int arguments_duration(const struct arguments *arguments, enum option_id id, uint64_t bare_unit_ns,
		       uint64_t *ns, struct error *error)
{
	const char *text = arguments->last[id];

	if (!text || duration_parse(text, strlen(text), bare_unit_ns, ns))
		return 0;
	return error_set(error, EINVAL,
			 "cannot use --%s '%s': it must be a time, such as 500us, 20ms or 5s",
			 options[id].name, text);
}

int arguments_either(const struct arguments *arguments, enum option_id id, const char *first,
		     const char *second, bool *is_second, struct error *error)
{
	const char *text = arguments->last[id];

	if (!text)
		return 0;
	*is_second = strcmp(text, second) == 0;
	if (*is_second || strcmp(text, first) == 0)
		return 0;
	return error_set(error, EINVAL, "cannot use --%s '%s': it must be %s or %s",
			 options[id].name, text, first, second);
}

int arguments_directory(const struct arguments *arguments, enum option_id id, struct error *error)
{
	const char *path = arguments->last[id];
	struct stat file;
	const int code = !path			 ? 0
			 : stat(path, &file) < 0 ? errno
			 : S_ISDIR(file.st_mode) ? 0
						 : ENOTDIR;

	return code ? error_system(error, code, "cannot use --%s '%s'", options[id].name, path) : 0;
}

void options_print_help(FILE *file, enum command_bit bit)
{
	for (const struct option *option = options; option < options + OPTION_COUNT; option++) {
		if (!(option->commands & bit))
			continue;

		char *usage = string_format(
			"%c%c%c --%s%s%s", option->letter ? '-' : ' ',
			option->letter ? option->letter : ' ', option->letter ? ',' : ' ',
			option->name, option->value ? "=" : "", option->value ? option->value : "");

		fprintf(file, "  %-31s %s\n", usage, option->help);
		free(usage);
	}
}
