/* What perf-prof's users type that the tables of commands and options do not cover. */
#include <ctype.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/profilers/profilers.h"
#include "session/launch.h"

static const struct {
	const char *name, *nearest;
} lacking_profilers[] = {
	{ "bpf:kvm_exit", "weft kvm-exit" },
	{ "cpu-util", "weft oncpu" },
	{ "event-care", "weft top -e EVENT" },
	{ "expr", "weft trace -e 'EVENT//exec=EXPRESSION/'" },
	{ "hrcount", "weft stat -a -e EVENT -I MS" },
	{ "hwstat", "weft stat -a -e cycles,instructions -I 1000" },
	{ "kcore", "weft breakpoint ADDRESS" },
	{ "kmemprof", "weft multi-trace --impl kmemprof" },
	{ "kvmmmu", "weft trace -e 'kvmmmu:*'" },
	{ "ldlat-loads", "weft profile -a -e cpu/mem-loads,ldlat=30/P" },
	{ "ldlat-stores", "weft profile -a -e cpu/mem-stores/P" },
	{ "llcstat", "weft stat -a -e LLC-loads,LLC-load-misses -I 1000" },
	{ "misc", "weft trace -e 'module:*,cgroup:*'" },
	{ "mpdelay", "weft multi-trace" },
	{ "python", "weft trace --json -e EVENT" },
	{ "signal", "weft trace -e signal:signal_generate -g" },
	{ "split-lock", "weft profile -a -e r10f4 -c 1000" },
	{ "tlbstat", "weft stat -a -e dTLB-loads,dTLB-load-misses -I 1000" },
	{ "usdt", "weft record -E PROVIDER:NAME" },
	{ "watchdog", "weft irq-off" },
};

static const struct {
	command_set commands;
	const char *options, *reason;
} lacking_options[] = {
	{ PERF_LIKE, "--tsc --kvmclock", "its times are always CLOCK_MONOTONIC" },
	{ PERF_LIKE, "--overwrite", "to keep only the latest events, record with --flight" },
	{ PERF_LIKE, "--usage-self", "`weft oncpu -p` shows what weft uses" },
	{ PERF_LIKE, "--order-mem", "it holds events for 30 ms, whatever memory that takes" },
	{ PERF_LIKE, "--python-callchain", "samples and syscalls have Python's frames anyway" },
	{ PERF_LIKE, "--exclude-host", "to sample only guests, use `weft profile -e cycles:G`" },
	{ FOR_PROFILE | TIMERS,
	  "--irqs_disabled --tif_need_resched --nr_running_min --nr_running_max --sched_policy "
	  "--prio "
	  "--exclude_pid",
	  "it cannot choose samples by the scheduler's state; see `weft irq-off`, `weft rundelay` "
	  "and `weft oncpu --prio`" },
	{ FOR_PROFILE, "--than -i --interval",
	  "it writes a recording, which `weft report` and `weft graph` can cut by share and by "
	  "time" },
	{ FOR_STAT, "--period --perins", "it follows perf stat: use -I, or `weft top --perins`" },
	{ FOR_SQL, "-e --event --query",
	  "record with `weft trace record -e EVENT`, and then query the table events" },
};

static const struct {
	enum option_id row, read_as;
} synonyms[] = { { PERF_PROF_PIDS, TRACE_PID },
		 { PERF_PROF_TIDS, TRACE_TID },
		 { PERF_PROF_CPUS, TRACE_CPU },
		 { PERF_PROF_CGROUPS, OPTION_CGROUP },
		 { PERF_PROF_COUNT, ANALYSE_COUNT },
		 { PERF_PROF_INTERVAL, STAT_INTERVAL },
		 { PROFILER_SLOW_STEPS, ANALYSE_THAN },
		 { PROFILER_LATE, ANALYSE_THAN },
		 { PROFILER_FLAME_GRAPH, ANALYSE_FLAME_GRAPH } };

/* Python is often the program to trace, and has most of these options but not -e. */
static bool means_profiler(char *const *words)
{
	static const char flags[] =
		"-e -p -t -C -i -m -g -F -N -o --event --pids --tids --cpus --cgroups --interval "
		"--mmap-pages --call-graph --freq --exit-N --output --order --period --perins "
		"--than";
	SCOPED char *flag =
		words[1] ? string_format("%.*s", (int)strcspn(words[1], "="), words[1]) : NULL;
	struct error ignored;

	if (strcmp(words[0], "python") == 0)
		return flag && strcmp(flag, "-e") == 0;
	return (flag && flag[0] == '-' && text_is_word_of(flag, flags)) ||
	       launch_find_program(words, &ignored) == -ENOENT;
}

int perf_prof_refuse_profiler(char *const *words, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(lacking_profilers); i++)
		if (strcmp(words[0], lacking_profilers[i].name) == 0 && means_profiler(words))
			return error_set(error, EINVAL,
					 "perf-prof's %s is not provided; the nearest is `%s` (to "
					 "run a program of that name, use `weft -- %s`)",
					 words[0], lacking_profilers[i].nearest, words[0]);
	return 0;
}

int perf_prof_explain_option(command_set command, struct error *error)
{
	const char *named = strstr(error->text, "option -");

	if (!named)
		return -EINVAL;
	named += strlen("option ");

	SCOPED char *option = string_format("%.*s", (int)strcspn(named, " "), named);

	for (size_t i = 0; i < COUNT_OF(lacking_options); i++)
		if ((lacking_options[i].commands & command) &&
		    text_is_word_of(option, lacking_options[i].options))
			return error_set(error, EINVAL,
					 "this command does not support perf-prof's option %s (%s)",
					 option, lacking_options[i].reason);
	return -EINVAL;
}

/* After --, any word is a program. */
static bool has_loose_word(const struct arguments *arguments)
{
	return *arguments->rest && strcmp(arguments->rest[-1], "--") != 0;
}

/* As /proc/kallsyms prints one, it may start with a letter. */
static bool is_address(const char *word)
{
	return isdigit((unsigned char)word[0]) || strspn(word, "0123456789abcdefABCDEF") == 16;
}

char *const *perf_prof_take_operand(struct arguments *arguments, command_set command)
{
	const char *word = *arguments->rest;

	if (!has_loose_word(arguments) || perf_prof_asks_for_fields(arguments, command) ||
	    !(command == FOR_BREAKPOINT ? is_address(word)
					: command == FOR_HRTIMER && !arguments->operands.count))
		return NULL;
	ARRAY_PUSH(arguments->operands, word);
	return arguments->rest + 1;
}

/* In perf-prof, trace's -i says only how often a flame graph is written. */
static int drop_trace_interval(struct arguments *arguments, struct error *error)
{
	const char *input = arguments->last[TRACE_INPUT];

	if (!input || !arguments->last[TRACE_EVENT] || !text_is_digits(input) ||
	    access(input, F_OK) == 0)
		return 0;
	if (arguments->last[TRACE_FLAME_GRAPH])
		return error_set(error, EINVAL,
				 "cannot use -i %s: there is no such file to read, and weft writes "
				 "a flame graph only once, at the end",
				 input);
	notice("there is no file %s to read, so -i is taken for perf-prof's interval, which has no "
	       "effect",
	       input);
	arguments->last[TRACE_INPUT] = NULL;
	return 0;
}

int perf_prof_unify_options(struct arguments *arguments, struct error *error)
{
	ARRAY_EACH(given, arguments->given) {
		for (size_t i = 0; i < COUNT_OF(synonyms); i++)
			if (given->id == synonyms[i].row)
				given->id = synonyms[i].read_as;
		arguments->last[given->id] = given->value;
	}
	if (arguments->last[OPTION_CGROUP] && arguments->last[OPTION_CGROUP][0] == '-')
		return error_set(error, EINVAL,
				 "the option -G needs the name of a cgroup (to sample only guests, "
				 "use `weft profile -e cycles:G`)");
	return drop_trace_interval(arguments, error);
}

static bool names_events(enum option_id id)
{
	return id == ANALYSE_EVENT || id == ANALYSE_ALLOC || id == ANALYSE_FREE ||
	       id == TRACE_EVENT;
}

bool perf_prof_asks_for_fields(const struct arguments *arguments, command_set command)
{
	bool has_events = false;

	ARRAY_EACH(given, arguments->given)
		has_events |= names_events(given->id);
	return has_events && (command & (ANALYSERS | FOR_TRACE)) && has_loose_word(arguments) &&
	       strcmp(arguments->rest[0], "help") == 0 && !arguments->rest[1];
}

int perf_prof_list_fields(struct invocation *invocation)
{
	struct arguments *arguments = &invocation->arguments;
	struct selector_list list = { 0 };
	int result = 0;

	ARRAY_EACH(given, arguments->given)
		if (result == 0 && names_events(given->id))
			result = selector_list_add(&list, "-e", given->value, &invocation->error);
	ARRAY_EACH(selector, list.items) {
		/* Events of these kinds all have the same fields. */
		const bool is_generic = selector->kind >= SELECT_PROBE;
		SCOPED char *pattern =
			is_generic ? string_format("%.*s*", (int)strcspn(selector->pattern, ":"),
						   selector->pattern)
				   : string_copy(selector->pattern);

		arguments->operand = pattern;
		if (result == 0)
			result = command_list(invocation);
	}
	arguments->operand = NULL;
	selector_list_free(&list);
	return result;
}
