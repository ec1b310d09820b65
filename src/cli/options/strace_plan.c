#include "cli/options/strace_plan.h"

#include <signal.h>

#include "base/text.h"
#include "decode/constants.h"

enum {
	QUIET_ATTACH = 1,
	QUIET_EXIT = 2,
	DETAIL_PATH = 1,
	DETAIL_SOCKET = 2,
	MICROSECOND_DIGITS = 6
};

/* Each list ends with a member that has no name. */
static const struct constant endings[] = {
	{ "successful", ENDING_SUCCESSFUL },
	{ "failed", ENDING_FAILED },
	{ "unfinished", ENDING_UNFINISHED },
	{ "detached", ENDING_UNFINISHED },
	{ "unavailable", 0 },
	{ 0 },
};
/* weft has none of the last four messages. */
static const struct constant messages[] = {
	{ "attach", QUIET_ATTACH },
	{ "exit", QUIET_EXIT },
	{ "path-resolution", 0 },
	{ "personality", 0 },
	{ "thread-execve", 0 },
	{ "superseded", 0 },
	{ 0 },
};
static const struct constant details[] = { { "path", DETAIL_PATH },
					   { "socket", DETAIL_SOCKET },
					   { 0 } };
static const struct constant precisions[] = {
	{ "s", 0 }, { "ms", 3 }, { "us", 6 }, { "ns", 9 }, { 0 }
};
static const struct constant clocks[] = { { "none", CLOCK_SHOWN_NOT },
					  { "time", CLOCK_SHOWN_AS_TIME },
					  { "unix", CLOCK_SHOWN_AS_UNIX },
					  { 0 } };
static const struct constant orders[] = {
	{ "time", COUNTS_BY_TIME },	  { "time-percent", COUNTS_BY_TIME },
	{ "total-time", COUNTS_BY_TIME }, { "min-time", COUNTS_BY_LEAST },
	{ "max-time", COUNTS_BY_MOST },	  { "avg-time", COUNTS_BY_MEAN },
	{ "calls", COUNTS_BY_CALLS },	  { "count", COUNTS_BY_CALLS },
	{ "errors", COUNTS_BY_ERRORS },	  { "name", COUNTS_BY_NAME },
	{ "syscall", COUNTS_BY_NAME },	  { 0 },
};

static bool find_word(const struct constant *list, const char *word, uint64_t *value)
{
	for (; list->name; list++)
		if (strcasecmp(word, list->name) == 0) {
			*value = list->value;
			return true;
		}
	return false;
}

static int refuse_word(const struct constant *list, const char *what, const char *word,
		       struct error *error)
{
	SCOPED struct buffer names = { 0 };

	for (const struct constant *item = list; item->name; item++)
		buffer_printf(&names, "%s%s",
			      item == list   ? ""
			      : item[1].name ? ", "
					     : " or ",
			      item->name);
	return error_set(error, EINVAL, "cannot use the %s '%s': it must be %s", what, word,
			 buffer_string(&names));
}

static bool find_signal(const char *word, uint64_t *bit)
{
	const struct constant *signal = constant_set_find(constants_find("signal"), word);
	uint64_t number = signal ? signal->value : 0;

	if (!signal && !text_parse_number(word, 1, NSIG - 1, &number))
		return false;
	*bit = UINT64_C(1) << (number - 1);
	return true;
}

/* Takes "all", "none" or a list, and a "!" before it. With no list of words, they are signals. */
static int parse_set(const char *text, const struct constant *list, const char *what,
		     uint64_t *bits, struct error *error)
{
	const size_t negations = strspn(text, "!");
	SCOPED char *copy = string_copy(text + negations);

	*bits = 0;
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		uint64_t bit = strcmp(word, "all") == 0 ? UINT64_MAX : 0;

		if (!bit && strcmp(word, "none") != 0 &&
		    !(list ? find_word(list, word, &bit) : find_signal(word, &bit)))
			return list ? refuse_word(list, what, word, error)
				    : error_set(error, EINVAL, "there is no signal '%s'", word);
		*bits |= bit;
	}
	*bits = negations % 2 ? ~*bits : *bits;
	return 0;
}

static int take_set(struct strace_habits *habits, struct trace_choice *choice, enum option_id id,
		    const char *text, struct error *error)
{
	uint64_t bits = 0;
	int result;

	habits->keeps_signals |= id != STRACE_QUIET && id != STRACE_DESCRIPTORS;
	if (id == STRACE_TRACE) {
		result = trace_choice_add_syscalls(choice, text, error);
	} else if (id == STRACE_SIGNAL) {
		result = parse_set(text, NULL, "signal", &bits, error);
		choice->hidden_signals = ~bits;
		choice->names_signals = true;
	} else if (id == STRACE_STATUS) {
		result = parse_set(text, endings, "status", &bits, error);
		choice->hidden_endings = ~bits & ENDINGS_ALL;
	} else if (id == STRACE_QUIET) {
		result = parse_set(text[0] ? text : "attach", messages, "message", &bits, error);
		choice->hides_exits = (bits & QUIET_EXIT) || (habits->is_quiet && !text[0]);
		habits->is_quiet = bits & QUIET_ATTACH;
	} else {
		result = parse_set(text[0] ? text : "path", details, "detail", &bits, error);
		if (result == 0 && !bits)
			return error_set(error, EINVAL,
					 "cannot use decode-fds=%s: weft always names descriptors",
					 text);
		habits->tells_peers = (bits & DETAIL_SOCKET) || (habits->names_results && !text[0]);
		habits->names_results = true;
	}
	return result < 0 ? result : 1;
}

/* Takes the value of an -e. */
static int take_qualifier(struct strace_habits *habits, struct trace_choice *choice,
			  const char *text, struct error *error)
{
	static const struct {
		const char *names;
		enum option_id id;
	} qualifiers[] = { { "trace t", STRACE_TRACE },
			   { "signal signals s", STRACE_SIGNAL },
			   { "status", STRACE_STATUS },
			   { "quiet silent silence q", STRACE_QUIET },
			   { "decode-fds decode-fd", STRACE_DESCRIPTORS } };
	const size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz-");
	SCOPED char *name = string_format("%.*s", (int)length, text);

	if (text[strspn(text, "!?")] == '/')
		return take_set(habits, choice, STRACE_TRACE, text, error);
	if (!length || text[length] != '=')
		return 0;
	for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
		if (text_is_word_of(name, qualifiers[i].names))
			return take_set(habits, choice, qualifiers[i].id, text + length + 1, error);
	return error_set(error, EINVAL, "cannot use -e %s=: %s", name,
			 text_is_word_of(name, "inject fault")
				 ? "weft never changes what a syscall does"
				 : "of strace's qualifiers, weft has trace, signal, status, quiet "
				   "and decode-fds");
}

int strace_plan_choice(struct strace_habits *habits, struct trace_choice *choice,
		       const struct given_option *given, struct error *error)
{
	switch (given->id) {
	case TRACE_EVENT:
	case TRACE_EXPR:
		return take_qualifier(habits, choice, given->value, error);
	case STRACE_TRACE:
	case STRACE_SIGNAL:
	case STRACE_STATUS:
	case STRACE_QUIET:
	case STRACE_DESCRIPTORS:
		return take_set(habits, choice, given->id, given->value, error);
	case STRACE_SUCCESSFUL:
		return take_set(habits, choice, STRACE_STATUS, "successful", error);
	case STRACE_FAILED:
		return take_set(habits, choice, STRACE_STATUS, "failed", error);
	case STRACE_PATH:
		if (!given->value[0])
			return error_set(error, EINVAL, "cannot use -P '': it must be a path");
		path_filter_add(&choice->paths, given->value);
		habits->keeps_signals = true;
		return 1;
	default:
		return 0;
	}
}

static int parse_clock(struct trace_layout *layout, const char *text, struct error *error)
{
	SCOPED char *copy = string_copy(text);
	uint64_t clock = CLOCK_SHOWN_AS_TIME, digits = 0;

	for (char *rest = text[0] ? copy : NULL, *word; (word = strsep(&rest, ","));) {
		if (text_starts_with(word, "format:") || text_starts_with(word, "precision:"))
			word = strchr(word, ':') + 1;
		if (!find_word(clocks, word, &clock) && !find_word(precisions, word, &digits))
			return error_set(
				error, EINVAL,
				"cannot use --absolute-timestamps=%s: it takes time, unix or "
				"none, and s, ms, us or ns",
				text);
	}
	layout->times.clock = (enum clock_shown)clock;
	layout->times.clock_digits = (unsigned)digits;
	return 0;
}

int strace_plan_view(struct trace_options *view, const struct arguments *arguments,
		     struct error *error)
{
	const char *const *given = arguments->last;
	const char *relative = given[STRACE_RELATIVE], *order = given[STRACE_COUNTS_ORDER];
	uint64_t digits = MICROSECOND_DIGITS, key = COUNTS_BY_TIME;

	if (given[STRACE_CLOCK] && parse_clock(&view->layout, given[STRACE_CLOCK], error) < 0)
		return -EINVAL;
	if (relative && relative[0] && !find_word(precisions, relative, &digits))
		return refuse_word(precisions, "precision", relative, error);
	if (order && !find_word(orders, order, &key))
		return refuse_word(orders, "key", order, error);
	if (order && !given[STRACE_COUNTS])
		return error_set(error, EINVAL, "--summary-sort-by needs -c");
	if (given[STRACE_COUNTS] && given[TRACE_WITH_SUMMARY] && *arguments->rest &&
	    text_ends_with(arguments->rest[-1], "S") &&
	    find_word(orders, *arguments->rest, &(uint64_t){ 0 }))
		return error_set(
			error, EINVAL,
			"-S takes no key here: to sort the table, use --summary-sort-by %s (to "
			"run a program of that name, put -- before it)",
			*arguments->rest);
	view->layout.times.has_steps = relative;
	view->layout.times.step_digits = (unsigned)digits;
	view->layout.shows_time |= relative || view->layout.times.clock;
	view->layout.shows_duration |= given[STRACE_DURATIONS] != NULL;
	view->counts_order = given[STRACE_COUNTS] ? (enum counts_order)key : COUNTS_NONE;
	view->has_summary |= given[STRACE_COUNTS] != NULL;
	view->hides_events |= given[STRACE_COUNTS] && !given[TRACE_WITH_SUMMARY];
	if (given[STRACE_SEPARATELY] && given[TRACE_OUTPUT] &&
	    strcmp(given[TRACE_OUTPUT], "-") != 0)
		view->file_prefix = given[TRACE_OUTPUT];
	if (given[TRACE_OUTPUT] && given[TRACE_OUTPUT][0] == '|')
		return error_set(error, EINVAL,
				 "strace's -o '|COMMAND' is not supported (use -o - and a pipe)");
	if (view->file_prefix && view->has_summary)
		return error_set(error, EINVAL, "cannot use -ff -o with a summary");
	if (given[TRACE_SCHED] && (given[STRACE_COUNTS] || given[STRACE_PATH]))
		return error_set(error, EINVAL, "cannot use --sched with -c or -P");
	if (given[STRACE_COUNTS] && given[TRACE_ERRNO_SUMMARY])
		return error_set(error, EINVAL, "cannot use --errno-summary with -c (use -s)");
	return 0;
}
