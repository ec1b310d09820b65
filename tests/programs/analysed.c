/* usage: analysed [leak|handoff|starve|pipes COUNT|labels TEXT|wait]. With none, it serves
 * requests. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <weft.h>

#define KEPT __attribute__((noipa))

static void *volatile pointer;
static const char *volatile greeting = "eleven char";
static sem_t posted, done;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

KEPT void forget(size_t size)
{
	pointer = malloc(size);
}

KEPT void forget_in_library(void)
{
	pointer = strdup(greeting);
}

KEPT long handle(long id, const char *path)
{
	WEFT_SPAN(WEFT_INFO, "app", "request", WEFT_INT("id", id));
	forget(1234);
	pointer = malloc(77);
	free(pointer);
	if (id % 5 == 0)
		forget_in_library();
	if (id == 7)
		usleep(20000);
	return access(path, F_OK) + id * 2;
}

/* It takes the jobs in another order than they came, so only their keys can pair them. */
static void *work(void *unused)
{
	for (int id = 5; id > 0; id--) {
		usleep(10000);
		const long before_ns = now_ns();

		close(1000 + id);
		printf("closed %d %ld %ld\n", id, before_ns, now_ns());
	}
	return unused;
}

static void hand_off(void)
{
	pthread_t thread;

	for (int id = 1; id <= 5; id++) {
		const long before_ns = now_ns();

		{
			WEFT_SPAN(WEFT_INFO, "app", "submit", WEFT_INT("id", id));
		}
		printf("submitted %d %ld %ld\n", id, before_ns, now_ns());
	}
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
}

static void *hog(void *unused)
{
	pthread_setname_np(pthread_self(), "hog");
	usleep(50000);
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 2 }))
		abort();
	sem_post(&posted);
	for (const long end_ns = now_ns() + 80000000; now_ns() < end_ns;)
		continue;
	sem_wait(&done);
	return unused;
}

static void starve(void)
{
	pthread_t thread;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	pthread_create(&thread, NULL, hog, NULL);
	sem_wait(&posted);
	sem_post(&done);
	pthread_join(thread, NULL);
	printf("%d\n", getpid());
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	sem_init(&posted, 0, 0);
	sem_init(&done, 0, 0);
	if (strcmp(mode, "handoff") == 0) {
		hand_off();
	} else if (strcmp(mode, "starve") == 0) {
		starve();
	} else if (strcmp(mode, "pipes") == 0) {
		/* Every other one stays open. */
		for (int i = 0, fds[2]; i < 2 * strtol(argv[2], NULL, 10) && pipe(fds) == 0; i++)
			if (i % 2 && (close(fds[0]) || close(fds[1])))
				abort();
		puts("made");
		fflush(stdout);
		getchar();
	} else if (strcmp(mode, "labels") == 0) {
		WEFT_SPAN(WEFT_INFO, "app", "labels", WEFT_INT("a", -7), WEFT_INT("b", 5000000123),
			  WEFT_UINT("c", 3), WEFT_STRING("s", argv[2]));
	} else {
		if (strcmp(mode, "wait") == 0) {
			puts("ready");
			fflush(stdout);
			getchar();
		}
		for (int id = 1; id <= 20; id++)
			handle(id, id == 3 ? "/no/such" : "/");
	}
	return 0;
}
