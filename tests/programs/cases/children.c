#include "../case.h"

#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char *no_environment[] = { NULL };

#define MARKER(name)                                                                               \
	TRACED void name(void)                                                                     \
	{                                                                                          \
		BUSY();                                                                            \
	}

MARKER(in_fork)
MARKER(in_vfork)
MARKER(in_raw_fork)
MARKER(in_clone)
MARKER(in_exec)
MARKER(in_daemon)
MARKER(in_parent)

TRACED int cloned(void *unused)
{
	for (int i = 0; i < 1000; i++)
		in_clone();
	return unused != NULL;
}

TRACED void reap(pid_t pid)
{
	int status;

	for (int i = 0; i < 1000; i++)
		in_parent();
	CHECK(waitpid(pid, &status, 0) == pid && status == 0);
}

TRACED void daemonise(void)
{
	int ends[2];
	char byte;

	CHECK(pipe(ends) == 0);

	const pid_t pid = fork();

	if (pid == 0) {
		close(ends[1]);
		setsid();
		/* It goes on only when the first process has ended. */
		if (fork() == 0 && read(ends[0], &byte, 1) == 0)
			in_daemon();
		_exit(0);
	}
	reap(pid);
	BUSY();
}

int main(int argc, char **argv)
{
	static char stack[65536] __attribute__((aligned(16)));
	char *again[] = { argv[0], "again", NULL };
	pid_t pid;

	if (argc > 1) {
		in_exec();
		printf("environment: %s\n", environ[0] ? environ[0] : "empty");
		return 0;
	}
	if ((pid = fork()) == 0) {
		in_fork();
		execve("/", again, no_environment);
		execve(argv[0], again, no_environment);
	}
	reap(pid);
	if ((pid = vfork()) == 0) {
		in_vfork(); /* NOLINT(clang-analyzer-unix.Vfork): programs do it */
		execve(argv[0], again, no_environment);
		_exit(1);
	}
	reap(pid);
	if ((pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) {
		in_raw_fork();
		syscall(SYS_execve, argv[0], again, no_environment);
	}
	reap(pid);
	reap(clone(cloned, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL));
	CHECK(posix_spawn(&pid, argv[0], NULL, NULL, again, no_environment) == 0);
	reap(pid);
	daemonise();
	EXPECT("main/in_fork", 1);
	EXPECT("main/in_vfork", 1);
	EXPECT("main/in_raw_fork", 1);
	EXPECT("cloned/in_clone", 1000);
	EXPECT("main/in_exec", 4);
	EXPECT("main/reap/in_parent", 5000);
	EXPECT("main/daemonise/reap/in_parent", 1000);
	EXPECT("main/daemonise/in_daemon", 1);
	return 0;
}
