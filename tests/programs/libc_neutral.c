/* Threads, children, signals and libraries, as any libc makes them. */
#include "case.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARK(name)                                                                                 \
	TRACED void name(void)                                                                     \
	{                                                                                          \
		BUSY();                                                                            \
		getppid();                                                                         \
		BUSY();                                                                            \
	}

MARK(in_thread)
MARK(in_fork)
MARK(in_vfork)
MARK(in_handler)
MARK(after_spawn)
MARK(after_exec)

static void *run(void *unused)
{
	in_thread();
	return NULL;
}

static void on_signal(int signal)
{
	in_handler();
	BUSY();
}

int main(int argc, char **argv)
{
	pid_t child;

	if (argc > 1 && argv[1][0] != '.') {
		(argv[1][0] == 's' ? after_spawn : after_exec)();
		return 0;
	}
	for (int i = 0; i < 3; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, run, NULL);
		pthread_join(thread, NULL);
	}
	if (!fork()) {
		in_fork();
		_exit(0);
	}
	wait(NULL);
	if (!vfork()) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): programs do it */
		in_vfork();
		_exit(0);
	}
	wait(NULL);
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	if (argc > 1)
		printf("%d\n", ((int (*)(int))dlsym(dlopen(argv[1], RTLD_NOW), "plugged"))(1));
	fflush(stdout);
	posix_spawn(&child, argv[0], NULL, NULL, (char *[]){ argv[0], "spawn", NULL }, environ);
	wait(NULL);
	return execl(argv[0], argv[0], "exec", NULL);
}
