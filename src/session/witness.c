#include "session/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/machine.h"
#include "session/headroom.h"

enum {
	/* It does not answer if SIGSTOP has stopped it. */
	PATIENCE_MS = 2000,
	OUTLIVING_MS = 1000,
	/* In place of a signal's number. */
	DISMISSAL = 0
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

/*
 * Once weft has been killed, the witness alone holds the pages that the two shared. The OOM killer
 * does not wait for an exiting process to free its last pages, and would choose the program
 * meanwhile. So the witness frees them while it is alive, and stays for a moment, in case the OOM
 * killer wants another victim. It keeps only its stack, so it cannot call libc.
 */
static _Noreturn void outlive_weft(void)
{
	const uintptr_t kept = ((uintptr_t)__builtin_frame_address(0) & PAGE_MASK) - PAGE_SIZE;

	machine_syscall(0, SYS_madvise, (const uint64_t[6]){ 0, kept, MADV_DONTNEED });
	machine_syscall(0, SYS_poll, (const uint64_t[6]){ 0, 0, OUTLIVING_MS });
	for (;;)
		machine_syscall(0, SYS_exit_group, (const uint64_t[6]){ EXIT_SUCCESS, 0, 0 });
}

static _Noreturn void testify(int fd, bool is_limited)
{
	for (int signal; read(fd, &signal, sizeof(signal)) == sizeof(signal);) {
		siginfo_t info;
		sigset_t set;

		if (signal == DISMISSAL)
			_exit(EXIT_SUCCESS);
		sigemptyset(&set);
		sigaddset(&set, signal);

		const pid_t sender =
			sigtimedwait(&set, &info, &(struct timespec){ 0 }) > 0 ? info.si_pid : -1;

		send(fd, &sender, sizeof(sender), 0);
	}
	if (is_limited)
		outlive_weft();
	_exit(EXIT_SUCCESS);
}

int witness_start(void)
{
	const bool is_limited = memory_shared_limit_bytes(getpid()) != 0;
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
		testify(ends[1], is_limited);
	if (middle == 0)
		_exit(EXIT_SUCCESS);
	if (middle > 0)
		waitpid(middle, NULL, 0);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	close(ends[1]);
	return ends[0];
}

void witness_stop(int fd)
{
	if (fd >= 0)
		send(fd, &(int){ DISMISSAL }, sizeof(int), MSG_NOSIGNAL | MSG_DONTWAIT);
	file_close(fd);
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
