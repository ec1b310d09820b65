/*
 * usage: split CPU_MS [naps|kernel|mixed|faults|jit]
 * Gives 70% of that much CPU time to one function and 30% to another. Prints its pid, the CPU time
 * that the kernel counted, and the monotonic clock at its start and its end.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

static volatile long sink;
static char zeroes[1 << 20];
/* Reading the clock is a syscall too, and on some hosts takes a quarter as long as one read. */
static int reads_per_look = 1;

static long now_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline __attribute__((always_inline)) void inlined_spin(long until_ns)
{
	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		for (int i = 0; i < 20000; i++)
			sink++;
}

SEPARATE void seventy(long ns)
{
	inlined_spin(now_ns(CLOCK_THREAD_CPUTIME_ID) + ns * 7 / 10);
}

SEPARATE void thirty(long ns)
{
	inlined_spin(now_ns(CLOCK_THREAD_CPUTIME_ID) + ns * 3 / 10);
}

SEPARATE void long_nap(void)
{
	sink += usleep(300000);
}

SEPARATE void short_nap(void)
{
	sink += usleep(100000);
}

SEPARATE void read_zeroes(long until_ns)
{
	const int fd = open("/dev/zero", O_RDONLY);

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		for (int i = 0; i < reads_per_look; i++)
			sink += read(fd, zeroes, sizeof(zeroes));
	sink += close(fd);
}

/* Gives 30% of every 5 ms to syscalls. */
SEPARATE void mix(long until_ns)
{
	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns) {
		seventy(5000000);
		read_zeroes(now_ns(CLOCK_THREAD_CPUTIME_ID) + 1500000);
	}
}

/* Its time is the kernel's, but hardly any is inside a syscall. */
SEPARATE void touch_pages(long until_ns)
{
	const long size = 1L << 36;
	volatile char *pages =
		mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	madvise((void *)pages, size, MADV_NOHUGEPAGE);
	for (long at = 0;
	     at < size && (at % (1 << 20) || now_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns);
	     at += 4096)
		sink += pages[at];
}

SEPARATE void run_generated(long until_ns)
{
	/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
	void *place = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	fprintf(map, "%lx %zx JS:generated loop\n", (long)memcpy(place, code, sizeof(code)),
		sizeof(code));
	fclose(map);
	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		((void (*)(long))place)(1000000);
}

int main(int argc, char **argv)
{
	const long ns = strtol(argv[1], NULL, 10) * 1000000, start_ns = now_ns(CLOCK_MONOTONIC);
	const char *mode = argc > 2 ? argv[2] : "";

	if (strcmp(mode, "kernel") == 0) {
		reads_per_look = 16;
		read_zeroes(ns);
	} else if (strcmp(mode, "mixed") == 0) {
		mix(ns);
	} else if (strcmp(mode, "faults") == 0) {
		touch_pages(ns);
	} else if (strcmp(mode, "jit") == 0) {
		run_generated(ns);
	} else {
		seventy(ns);
		thirty(ns);
	}
	if (strcmp(mode, "naps") == 0) {
		long_nap();
		short_nap();
	}
	printf("%d %ld %ld %ld\n", getpid(), now_ns(CLOCK_PROCESS_CPUTIME_ID), start_ns,
	       now_ns(CLOCK_MONOTONIC));
	return 0;
}
