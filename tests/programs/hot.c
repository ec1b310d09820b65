/* usage: hot ROUNDS [busy]. Short functions that are hot, in rounds that are not. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static int rounds;
static const char *volatile word = "four";

APART unsigned mix(unsigned state)
{
	return state * 1664525U + 1013904223U;
}

APART unsigned measure(unsigned state)
{
	return state ^ (unsigned)strlen(word);
}

APART unsigned one_round(unsigned state)
{
	for (int i = 0; i < 100000; i++)
		state = measure(mix(state));
	return state;
}

APART void *work(void *result)
{
	for (int i = 0; i < rounds; i++)
		*(unsigned *)result = one_round(*(unsigned *)result);
	return result;
}

int main(int count, char **words)
{
	unsigned results[] = { 1, 2 };
	pthread_t thread;
	int status = 0;

	rounds = (int)strtol(words[1], NULL, 10);
	if (count > 2) {
		if (fork() == 0)
			_exit(*(unsigned *)work(results) % 200);
		pthread_create(&thread, NULL, work, &results[1]);
		/* The parent of a vfork cannot be stopped until its child has gone on. */
		for (int i = 0; i < 10; i++) {
			const pid_t child = vfork(); // NOLINT

			if (child == 0) {
				usleep(20000); // NOLINT
				execl("/bin/true", "true", NULL);
				_exit(1);
			}
			waitpid(child, NULL, 0);
		}
		pthread_join(thread, NULL);
		wait(&status);
	}
	work(results);
	printf("%u %u %d\n", results[0], results[1], status);
	return 3;
}
