#include "capture/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/headroom.h"

enum {
	/* It does not answer if SIGSTOP has stopped it. */
	PATIENCE_MS = 2000
};

/* `pkill weft` must not look like a signal for the whole group. */
static void change_name(void)
{
	static const char name[] = "job-witness";
	struct buffer line = { 0 };

	prctl(PR_SET_NAME, name);
	if (file_load(&line, "/proc/self/cmdline") == 0 && line.size) {
		memset(program_invocation_name, 0, line.size);
		memcpy(program_invocation_name, name, MIN(sizeof(name), line.size) - 1);
	}
	buffer_free(&line);
}

static _Noreturn void testify(int fd)
{
	for (int signal; read(fd, &signal, sizeof(signal)) == sizeof(signal);) {
		siginfo_t info;
		sigset_t set;

		sigemptyset(&set);
		sigaddset(&set, signal);

		const pid_t sender =
			sigtimedwait(&set, &info, &(struct timespec){ 0 }) > 0 ? info.si_pid : -1;

		send(fd, &sender, sizeof(sender), 0);
	}
	_exit(EXIT_SUCCESS);
}

int witness_start(void)
{
	sigset_t all, mask;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);

	/* An orphan, so that the program is still weft's only child. */
	const pid_t middle = fork();

	/* The middle one is waited for, so this is done before the program starts. */
	if (middle == 0) {
		change_name();
		headroom_be_first_victim();
		close_range(0, (unsigned)ends[1] - 1, 0);
		close_range((unsigned)ends[1] + 1, ~0U, 0);
	}
	if (middle == 0 && fork() == 0)
		testify(ends[1]);
	if (middle == 0)
		_exit(EXIT_SUCCESS);
	if (middle > 0)
		waitpid(middle, NULL, 0);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	close(ends[1]);
	return ends[0];
}

/* The kernel signals a group's newest member first, so the witness has it by now if at all. */
bool witness_got(int fd, int signal, pid_t sender)
{
	pid_t seen;

	while (recv(fd, &seen, sizeof(seen), MSG_DONTWAIT) > 0)
		continue;
	return send(fd, &signal, sizeof(signal), MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
	       poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS) > 0 &&
	       recv(fd, &seen, sizeof(seen), MSG_DONTWAIT) == sizeof(seen) && seen == sender;
}
