#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/progress.h"
#include "cli/help.h"
#include "kernel/cut_files.h"
#include "symbol/debug_server.h"

enum {
	EXIT_USAGE = 2,
	EXIT_SIGNAL_BASE = 128
};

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

static int exit_status_of(const struct invocation *invocation, int result)
{
	const int status = invocation->ending.wait_status;

	if (WIFSIGNALED(status))
		return EXIT_SIGNAL_BASE + WTERMSIG(status);
	if (result < 0 && !WEXITSTATUS(status))
		return invocation->is_usage_error ? EXIT_USAGE : EXIT_FAILURE;
	return WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
	struct invocation invocation = { .arguments.all = argv };

	if (argc < 2) {
		help_print(stderr, NULL);
		return EXIT_USAGE;
	}
	reserve_standard_descriptors();
	cut_files_guard();

	const int result = command_dispatch(&invocation, argv + 1),
		  status = invocation.ending.wait_status;

	arguments_free(&invocation.arguments);
	progress_end();
	notice_redirect(STDERR_FILENO);
	if (result < 0)
		notice("%s", invocation.error.text);

	const bool is_downloading = !debug_server_finish();

	if (WIFSIGNALED(status))
		die_as_program_did(WTERMSIG(status));
	/* The destructors of libraries must not run under a thread that still uses them. */
	if (is_downloading) {
		fflush(NULL);
		_exit(exit_status_of(&invocation, result));
	}
	return exit_status_of(&invocation, result);
}
