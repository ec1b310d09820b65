#include "cli/command_table.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/help.h"

const struct command commands[] = {
	{ "live",
	  FOR_LIVE,
	  command_live,
	  " PROGRAM [ARGUMENT...]",
	  "record a program, then replay it (the default)",
	  { { "./prog", "show every call" },
	    { "-a -F main -t 1us ./prog",
	      "with values, for what main does that takes 1 us or more" } } },
	{ "record",
	  FOR_RECORD,
	  command_record,
	  " PROGRAM [ARGUMENT...]",
	  "run a program or attach to one, and write a recording",
	  { { "./prog", "record calls, syscalls and scheduling" },
	    { "-P . -P .@libsqlite3 sqlite3 test.db", "a library's functions too" },
	    { "-p 1234 --duration 5s", "attach for five seconds" },
	    { "--host receiver -d web1 ./server", "send the recording to `weft recv`" } } },
	{ "replay",
	  FOR_REPLAY,
	  command_replay,
	  "",
	  "show every call and event in time order",
	  { { "-t 1ms", "only what took 1 ms or more" },
	    { "-F handle -D 3 -r 1s~2s", "three levels of one function, in one second" } } },
	{ "report",
	  FOR_REPORT,
	  command_report,
	  "",
	  "show the time and calls of each function",
	  { { "-s self", "sort by the time in each function itself" },
	    { "-f call,p50,p99", "counts and percentiles" },
	    { "--html report.html", "a page with a flame graph" } } },
	{ "graph",
	  FOR_GRAPH,
	  command_graph,
	  " [FUNCTION]",
	  "show the call graph of the program, or of one function",
	  { { "-D 4", "the top four levels" }, { "handle", "who calls it, and what it calls" } } },
	{ "info",
	  FOR_INFO,
	  command_info,
	  " [PROGRAM]",
	  "show the machine, the process and what was patched",
	  { { "-d other.weft", "describe a recording" },
	    { "--patches", "why a function was not traced" } } },
	{ "dump",
	  FOR_DUMP,
	  command_dump,
	  "",
	  "print a recording raw, or export it",
	  { { "--perfetto -o weft.pftrace", "for https://ui.perfetto.dev" },
	    { "--svg -o flame.svg", "a flame graph" },
	    { "--clickhouse http://localhost:8123", "load the tables" } } },
	{ "why",
	  FOR_WHY,
	  command_why,
	  " [NAME]",
	  "explain where the time of the slowest calls or spans went",
	  { { "handle", "explain its slowest call" },
	    { "--at 1.5s handle", "explain the call that ran then" } } },
	{ "sql",
	  FOR_SQL,
	  command_sql,
	  " QUERY",
	  "query a recording",
	  { { "'select name, max(dur) from calls group by 1'",
	      "the slowest call of each function" },
	    { "--schema", "the tables and their columns" } } },
	{ "recv",
	  FOR_RECV,
	  command_recv,
	  "",
	  "take recordings from other machines",
	  { { "-d recordings", "listen on loopback" },
	    { "-d recordings --listen 0.0.0.0 --token-file token",
	      "listen for other machines" } } },
	{ "merge",
	  FOR_MERGE,
	  command_merge,
	  " RECORDING RECORDING...",
	  "put the recordings of several hosts on one timeline",
	  { { "client.weft server.weft -o both.weft", "on the client's clock" },
	    { "recordings/* -o all.weft", "all that `weft recv` took" } } },
	{ "trace",
	  FOR_TRACE,
	  command_trace,
	  " [record] [PROGRAM [ARGUMENT...]]",
	  "print syscalls, page faults and tracepoints as they happen",
	  { { "cat /etc/passwd", "every syscall" },
	    { "-e %file --failure -p 1234", "the files that a process fails to find" },
	    { "-s make", "only the sums" } } },
	{ "collect",
	  FOR_COLLECT,
	  command_collect,
	  " CONFIG [-- PROGRAM [ARGUMENT...]]",
	  "run the sources that a TOML file names, for Perfetto",
	  { { "--print-config", "a configuration to start from" },
	    { "cpu.toml -d 10s", "the whole machine, for ten seconds" } } },
	{ "profile",
	  FOR_PROFILE,
	  command_profile,
	  " [PROGRAM [ARGUMENT...]]",
	  "sample stacks, and write a recording",
	  { { "./prog", "where it computes; then run `weft report`" },
	    { "--off-cpu -p 1234 --duration 5s", "where a process waits" } } },
	{ "stat",
	  FOR_STAT,
	  command_stat,
	  " [PROGRAM [ARGUMENT...]]",
	  "count events of the CPU and the kernel",
	  { { "./prog", "the usual counters" },
	    { "-e cs,faults -I 1000 -p 1234", "two counters, each second" } } },
	{ "top",
	  FOR_TOP,
	  command_top,
	  " [PROGRAM [ARGUMENT...]]",
	  "count and sum events by key",
	  { { "-e 'sched:sched_stat_runtime//key=pid/top-by=runtime/'", "who has the CPUs" },
	    { "-e 'syscall:*' -p 1234", "a process's syscalls, by thread" } } },
	{ "kmemleak",
	  FOR_KMEMLEAK,
	  command_kmemleak,
	  " [PROGRAM [ARGUMENT...]]",
	  "list what was allocated and never freed",
	  { { "./prog", "in a program, by stack" },
	    { "-p PID --than 30s --svg leaks.svg", "in a running process, until Ctrl-C" },
	    { "--alloc kmem:kmalloc --free kmem:kfree -g", "in the kernel" } } },
	{ "num-dist",
	  FOR_NUM_DIST,
	  command_num_dist,
	  " [PROGRAM [ARGUMENT...]]",
	  "show how a number of some events is distributed",
	  { { "-e func:handle ./server", "how long a function takes" },
	    { "-e 'syscall:read//num=retval/' -p 1234", "how much each read returns" } } },
	{ "multi-trace",
	  FOR_MULTI_TRACE,
	  command_multi_trace,
	  " [PROGRAM [ARGUMENT...]]",
	  "measure from one event to another, and show what came between",
	  { { "-e irq:softirq_entry -e irq:softirq_exit -i 1000", "how long soft interrupts take" },
	    { "-e 'sched:sched_wakeup//key=pid/' -e 'sched:sched_switch//key=next_pid/' --than "
	      "10ms",
	      "long waits for a CPU" } } },
	{ "list",
	  FOR_LIST,
	  command_list,
	  " [PATTERN]",
	  "list the events that selectors can name, with their fields",
	  { { "'sched:*'", "the scheduler's events" },
	    { "-d weft.data", "those of a recording" } } },
	{ "doctor",
	  FOR_DOCTOR,
	  command_doctor,
	  "",
	  "check what this machine and user can trace",
	  { { "", "what works here, and what would fix the rest" } } },
	{ NULL },
};

/* Command names win over program names, so these must not run a program today. */
static const char *const reserved[] = { "script", "tui", NULL };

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
	const unsigned uftraces = FOR_RECORD | FOR_LIVE | FOR_REPLAY | FOR_REPORT | FOR_INFO |
				  FOR_DUMP | FOR_GRAPH | FOR_RECV;
	size_t count = 0;

	if (words[0][0] != '-')
		return words;
	while (words[count])
		count++;

	char **moved = memory_zeroed(count + 1, sizeof(*moved));

	ARRAY_PUSH(arguments->files, moved);
	for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
		const struct command *command = command_named(words[i]);

		if (command && (command->bit & uftraces) && are_options_of(command, moved + 1)) {
			moved[0] = words[i];
			memcpy(moved + i + 1, words + i + 1, (count - i - 1) * sizeof(*moved));
			return moved;
		}
		moved[i + 1] = words[i];
	}
	return words;
}

int command_dispatch(struct invocation *invocation, char *const *words)
{
	words = with_command_first(&invocation->arguments, words);

	const struct command *named = command_named(words[0]);

	invocation->is_usage_error = true;
	if (text_is_one_of(words[0], reserved))
		return error_set(&invocation->error, ENOTSUP,
				 "the command %s is not supported yet (to trace a program of that "
				 "name, use `weft -- %s`)",
				 words[0], words[0]);

	const struct command *command = named ? named : &commands[0];
	const int result = arguments_parse(&invocation->arguments, words + (named != NULL),
					   command->name, command->bit, &invocation->error);

	if (result < 0)
		return result;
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
		return open_log(invocation) < 0 ? -EIO : command->run(invocation);
	return 0;
}
