/*
 * Suspends the machine while it calls beat() with a span inside. Before each call and after
 * the last, it prints CLOCK_MONOTONIC and CLOCK_BOOTTIME. Run it only in a guest.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <weft.h>

enum {
	BEAT_NS = 200000,
	BEATS_AWAKE = 1000
};

static atomic_long beats;
static atomic_bool is_done;

static long long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void set(const char *path, const char *text)
{
	const int fd = open(path, O_WRONLY);

	if (write(fd, text, strlen(text)) < 0) {
		perror(path);
		exit(1);
	}
	close(fd);
}

static void stay_awake(void)
{
	for (const long first = beats; beats < first + BEATS_AWAKE;)
		usleep(1000);
}

/* The kernel's own test of a suspend stops its clocks and waits, so it needs no alarm to wake. */
static void *suspend(void *unused)
{
	stay_awake();
	set("/sys/power/pm_test", "core");
	set("/sys/power/state", "mem");
	stay_awake();
	is_done = 1;
	return unused;
}

__attribute__((noinline)) void beat(void)
{
	WEFT_SPAN(WEFT_INFO, "test", "pulse");
	beats++;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, suspend, NULL);
	for (;;) {
		const long long start_ns = now_ns(CLOCK_MONOTONIC);

		printf("%lld %lld\n", start_ns, now_ns(CLOCK_BOOTTIME));
		if (is_done)
			return 0;
		beat();
		while (now_ns(CLOCK_MONOTONIC) < start_ns + BEAT_NS)
			continue;
	}
}
