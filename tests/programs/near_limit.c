/*
 * usage: near_limit CGROUP SPARE_MB [alone [FILE]]
 * Says "ready" and waits for a line. Then it fills its cgroup until only so much is spare, and
 * makes enough calls in each of its threads to fill their rings. With "alone", it takes what it
 * would take if nothing else were in the cgroup. It first maps all of FILE.
 */
#include "case.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	THREADS = 8,
	CALLS = 150000
};

static const char *cgroup;
static pthread_barrier_t barrier;

static long number_in(const char *name, const char *key)
{
	char path[256], text[4096] = "";

	snprintf(path, sizeof(path), "%s/%s", cgroup, name);

	FILE *file = fopen(path, "r");

	CHECK(file && fread(text, 1, sizeof(text) - 1, file) > 0);
	fclose(file);
	return strtol(strstr(text, key) + strlen(key), NULL, 10);
}

static TRACED void step(volatile long *count)
{
	++*count;
}

static void *run(void *unused)
{
	for (long count = 0; count < CALLS;)
		step(&count);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void map_file(const char *path)
{
	const int fd = open(path, O_RDONLY);

	CHECK(mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0) !=
	      MAP_FAILED);
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	cgroup = argv[1];
	if (argc > 4)
		map_file(argv[4]);
	puts("ready");
	fflush(stdout);
	getchar();

	const long used = argc > 3 ? 0
				   : number_in("memory.current", "") -
					     number_in("memory.stat", "\ninactive_file ") -
					     number_in("memory.stat", "\nactive_file ");
	const long bytes =
		number_in("memory.max", "") - used - strtol(argv[2], NULL, 10) * (1 << 20);

	CHECK(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		   -1, 0) != MAP_FAILED);
	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, run, NULL) == 0);
	pthread_barrier_wait(&barrier);
	printf("done\n");
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
