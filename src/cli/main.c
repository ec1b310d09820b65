#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"

enum {
	EXIT_USAGE = 2,
	EXIT_SIGNAL_BASE = 128
};

static const struct command {
	const char *name;
	enum command_bit bit;
	int (*run)(struct invocation *invocation);
	const char *operands, *summary;
} commands[] = {
	{ "live", FOR_LIVE, command_live, " PROGRAM [ARGUMENT...]",
	  "record a program, then replay it (the default)" },
	{ "record", FOR_RECORD, command_record, " PROGRAM [ARGUMENT...]",
	  "run a program or attach to one, and write a recording" },
	{ "replay", FOR_REPLAY, command_replay, "", "show every call and event in time order" },
	{ "report", FOR_REPORT, command_report, "", "show the time and calls of each function" },
	{ "graph", FOR_GRAPH, command_graph, " [FUNCTION]",
	  "show the call graph of the program, or of one function" },
	{ "info", FOR_INFO, command_info, " [PROGRAM]",
	  "show the machine, the process and what was patched" },
	{ "dump", FOR_DUMP, command_dump, "", "print a recording raw, or export it" },
	{ "why", FOR_WHY, command_why, " [NAME]",
	  "explain where the time of the slowest calls or spans went" },
	{ "sql", FOR_SQL, command_sql, " QUERY", "query a recording" },
	{ "recv", FOR_RECV, command_recv, "", "take recordings from other machines" },
	{ "merge", FOR_MERGE, command_merge, " RECORDING RECORDING...",
	  "put the recordings of several hosts on one timeline" },
	{ "trace", FOR_TRACE, command_trace, " [record] [PROGRAM [ARGUMENT...]]",
	  "print syscalls, page faults and tracepoints as they happen" },
	{ "collect", FOR_COLLECT, command_collect, " CONFIG [-- PROGRAM [ARGUMENT...]]",
	  "run the sources that a TOML file names, for Perfetto" },
	{ "profile", FOR_PROFILE, command_profile, " [PROGRAM [ARGUMENT...]]",
	  "sample stacks, and write a recording" },
	{ "stat", FOR_STAT, command_stat, " [PROGRAM [ARGUMENT...]]",
	  "count events of the CPU and the kernel" },
	{ "top", FOR_TOP, command_top, " [PROGRAM [ARGUMENT...]]", "count and sum events by key" },
	{ "kmemleak", FOR_KMEMLEAK, command_kmemleak, " [PROGRAM [ARGUMENT...]]",
	  "list what was allocated and never freed" },
	{ "num-dist", FOR_NUM_DIST, command_num_dist, " [PROGRAM [ARGUMENT...]]",
	  "show how a number of some events is distributed" },
	{ "multi-trace", FOR_MULTI_TRACE, command_multi_trace, " [PROGRAM [ARGUMENT...]]",
	  "measure from one event to another, and show what came between" },
	{ "list", FOR_LIST, command_list, " [PATTERN]",
	  "list the events that selectors can name, with their fields" },
	{ "doctor", FOR_DOCTOR, command_doctor, "", "check what this machine and user can trace" },
};

/* Command names win over program names, so these must not run a program today. */
static const char *const reserved[] = { "script", "tui", NULL };

static void print_help(FILE *file, const struct command *named)
{
	if (named) {
		fprintf(file, "usage: weft %s [OPTION...]%s\n\n%c%s.\n\n", named->name,
			named->operands, named->summary[0] - 'a' + 'A', named->summary + 1);
		options_print_help(file, named->bit);
		return;
	}
	fputs("usage: weft COMMAND [OPTION...]\n       weft [OPTION...] [--] PROGRAM "
	      "[ARGUMENT...]\n\n"
	      "Records a program's calls, syscalls and scheduling on one timeline.\n\n",
	      file);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(file, "  %-12s %s\n", commands[i].name, commands[i].summary);
	fputs("\n`weft COMMAND --help` lists a command's options.\n", file);
}

static void print_manual(FILE *file)
{
	fputs(".TH WEFT 1 \"\" \"weft " WEFT_VERSION
	      "\"\n.SH NAME\nweft \\- record a program's calls, syscalls and scheduling on one "
	      "timeline\n"
	      ".SH DESCRIPTION\nThe commands and options follow\n.BR uftrace (1),\nand those of "
	      "trace follow\n.BR perf\\-trace (1).\n"
	      "Those that only tune uftrace's internals are accepted, and have no effect.\n"
	      "With no command, weft records a program and then replays it.\n.SH COMMANDS\n",
	      file);
	for (const struct command *command = commands; command < commands + COUNT_OF(commands);
	     command++) {
		fprintf(file, ".SS weft %s [OPTION...]%s\n%c%s.\n", command->name,
			command->operands, command->summary[0] - 'a' + 'A', command->summary + 1);
		options_print_roff(file, command->bit);
	}
}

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

static int dispatch(struct invocation *invocation, char *const *words)
{
	const struct command *named = NULL;

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcmp(words[0], commands[i].name) == 0)
			named = &commands[i];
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
		print_help(stdout, named);
	else if (invocation->arguments.last[OPTION_VERSION])
		puts("weft " WEFT_VERSION);
	else if (invocation->arguments.last[OPTION_MAN])
		print_manual(stdout);
	else
		return open_log(invocation) < 0 ? -EIO : command->run(invocation);
	return 0;
}

/* So that no file of weft's takes one of these numbers. The program still finds them closed. */
static void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
}

/* The caller sees the same death that it would have seen without weft, but no second core file. */
static void die_as_program_did(int number)
{
	sigset_t set;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	kill(getpid(), number);
}

int main(int argc, char **argv)
{
	struct invocation invocation = { .arguments.all = argv };

	if (argc < 2) {
		print_help(stderr, NULL);
		return EXIT_USAGE;
	}
	reserve_standard_descriptors();

	const int result = dispatch(&invocation, argv + 1), status = invocation.wait_status;

	arguments_free(&invocation.arguments);
	notice_redirect(STDERR_FILENO);
	if (result < 0)
		notice("%s", invocation.error.text);
	if (WIFSIGNALED(status)) {
		die_as_program_did(WTERMSIG(status));
		return EXIT_SIGNAL_BASE + WTERMSIG(status);
	}
	if (result < 0 && !WEXITSTATUS(status))
		return invocation.is_usage_error ? EXIT_USAGE : EXIT_FAILURE;
	return WEXITSTATUS(status);
}
