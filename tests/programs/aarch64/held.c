/*
 * usage: held MODE. Prints "ready", does one thing that borrowing its thread could spoil, and
 * prints how that ended.
 */
#include "../case.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile int is_told;

static void on_signal(int number)
{
	is_told = number;
}

#define EACH ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,30\n"

/* Keeps values in the general registers, the flags, a whole SVE vector and a predicate. */
TRACED long spin(void)
{
	long is_whole, scratch;

	__asm__ volatile(".arch armv8-a+sve\n" EACH "mov x\\n, 100 + \\n\n.endr\n"
			 "index z3.d, 1, 1; ptrue p2.d; cmp x0, x0\n"
			 "1: ldr %w1, [%2]; cbz %w1, 1b\n"
			 "mov %0, 0; b.ne 2f\n" EACH "cmp x\\n, 100 + \\n; b.ne 2f\n.endr\n"
			 "cntd x0; lastb x1, p2, z3.d; ptrue p0.d; cntp x2, p0, p2.d\n"
			 "cmp x0, x1; ccmp x0, x2, 0, eq; cset %0, eq\n"
			 "2:"
			 : "=&r"(is_whole), "=&r"(scratch)
			 : "r"(&is_told)
			 : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
			   "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x30", "v3", "cc",
			   "memory");
	return is_whole;
}

TRACED long nap(const struct timespec *time)
{
	return nanosleep(time, NULL);
}

/* The kernel keeps x17 across a syscall, and this relies on that. */
static long wait_with_x17(const struct timespec *time)
{
	register long x0 __asm__("x0") = (long)&(long){ 0 }, x1 __asm__("x1") = 0,
			 x2 __asm__("x2") = (long)time, x3 __asm__("x3") = 8,
			 x8 __asm__("x8") = SYS_rt_sigtimedwait;

	__asm__ volatile("mov x17, 100; svc 0; add x0, x0, x17"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x8)
			 : "x17", "memory");
	return x0;
}

/* A syscall would end the mode. It runs only where the processor has SME. */
TRACED long stream(void)
{
#ifdef STREAMING
	if (getauxval(AT_HWCAP2) & 1 << 23)
		__asm__ volatile(".inst 0xd503437f, 0xd503427f"); /* smstart sm; smstop sm */
#endif
	return is_told;
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long run(const char *mode)
{
	const struct timespec time = { 2 };

	if (strcmp(mode, "spin") == 0)
		return getauxval(AT_HWCAP) & HWCAP_SVE ? spin() : 2;
	if (strcmp(mode, "nanosleep") == 0)
		return nap(&time);
	if (strcmp(mode, "x17") == 0)
		return wait_with_x17(&(struct timespec){ 10 });
	if (strcmp(mode, "stream") == 0)
		return stream();
	if (strcmp(mode, "futex") == 0)
		return syscall(SYS_futex, &(int){ 0 }, FUTEX_WAIT, 0, &time);
	if (strcmp(mode, "epoll") == 0)
		return epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1);
	return strcmp(mode, "pause") == 0 ? pause() : read(STDIN_FILENO, &(char){ 0 }, 1);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");

	const long start_ms = now_ms(), result = run(argv[1]);

	printf("%ld %ld\n", result < 0 ? -errno : result, now_ms() - start_ms);
	return 0;
}
