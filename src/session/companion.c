#include "session/companion.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

static void change_name(const char *name)
{
	struct buffer line = { 0 };

	prctl(PR_SET_NAME, name);
	if (file_load(&line, "/proc/self/cmdline") == 0 && line.size) {
		memset(program_invocation_name, 0, line.size);
		memcpy(program_invocation_name, name, MIN(strlen(name) + 1, line.size) - 1);
	}
	buffer_free(&line);
}

int companion_start(const struct companion_options *options, pid_t *child)
{
	sigset_t all, mask;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);

	const pid_t pid = fork();

	if (pid == 0) {
		change_name(options->name);
		close_range(0, (unsigned)ends[1] - 1, 0);
		close_range((unsigned)ends[1] + 1, ~0U, 0);
		if (child || fork() == 0)
			options->run(ends[1], options->context);
		_exit(EXIT_SUCCESS);
	}
	if (pid > 0 && child)
		*child = pid;
	else if (pid > 0)
		waitpid(pid, NULL, 0);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	close(ends[1]);
	return ends[0];
}
