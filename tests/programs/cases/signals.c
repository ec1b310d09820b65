/* A timer interrupts a loop that spends nearly all its time in hooks. */
#include "../case.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

enum {
	SIGNALS = 150
};

static volatile long handled, leaves;
static volatile int jumps_out;
static sigjmp_buf place;

/* It must be longer than a traced handler takes, which in an emulator is far longer. */
#ifndef PERIOD_US
#define PERIOD_US 30
#endif

static UNTRACED inline __attribute__((always_inline)) void set_timer(long microseconds)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = microseconds }, NULL);
}

TRACED void in_handler(void)
{
	handled++;
}

TRACED void handler(int signal)
{
	in_handler();
	if (jumps_out)
		siglongjmp(place, signal);
	if (handled % SIGNALS)
		set_timer(PERIOD_US);
	BUSY();
}

TRACED void leaf(void)
{
	leaves++;
}

TRACED void spin(void)
{
	BUSY();
}

TRACED void after(void)
{
	BUSY();
}

TRACED void storm(int flags)
{
	const long goal = handled + SIGNALS;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	set_timer(PERIOD_US);
	while (handled < goal)
		leaf();
}

TRACED void escape(void)
{
	if (!sigsetjmp(place, 1)) {
		set_timer(PERIOD_US);
		for (;;)
			spin();
	}
	after();
	BUSY();
}

int main(void)
{
	/* Above the frames that the handler will interrupt. */
	char alternate[65536];

	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) }, NULL);
	storm(0);
	storm(SA_ONSTACK);
	jumps_out = 1;
	for (int i = 0; i < SIGNALS; i++)
		escape();
	printf("%ld\n", handled);
	EXPECT("main/storm/leaf", leaves);
	EXPECT("main/escape/after", SIGNALS);
	EXPECT_TOTAL("in_handler", 3 * SIGNALS);
	return 0;
}
