/*
 * Makes short syscalls in known numbers, in four threads and in a child. Then a thread other than
 * the first runs the program again, and that makes more.
 *
 * usage: short_syscalls COUNT [again]
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	THREADS = 4,
	SLEEPS = 3
};

static char **words;

/* COUNT getppid, a tenth as many fchdir that fail, and some sleeps. */
static void *work(void *unused)
{
	const long count = strtol(words[1], NULL, 10);

	for (long i = 0; i < count; i++) {
		syscall(SYS_getppid);
		if (i % 10 == 0)
			syscall(SYS_fchdir, -1);
	}
	for (int i = 0; i < SLEEPS; i++)
		syscall(SYS_nanosleep, &(struct timespec){ 0, 1000000 }, NULL);
	return unused;
}

static void *run_again(void *unused)
{
	work(NULL);
	execl(words[0], words[0], words[1], "again", NULL);
	return unused;
}

int main(int count, char **given)
{
	pthread_t threads[THREADS];

	words = given;
	work(NULL);
	if (count > 2)
		return 0;
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	if (fork() == 0) {
		work(NULL);
		_exit(0);
	}
	wait(NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	pthread_create(&threads[0], NULL, run_again, NULL);
	pthread_join(threads[0], NULL);
	return 1;
}
