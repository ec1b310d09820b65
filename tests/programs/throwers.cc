/*
 * usage: throwers always|later|parked|fiber
 * Answers each byte of input, as busy.c does. With the first, threads throw and take backtraces all
 * the time, but for SIGUSR1, which holds one on another stack. With the others, every second byte
 * throws through the frames that the one before it opened: on the thread's stack, on that stack
 * while the thread waits on a fiber, or on a fiber's.
 */
#include "case.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <execinfo.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

static std::atomic<bool> is_over;
static std::atomic<int> started;
static ucontext_t home, fiber;
static const char *mode;

TRACED void answer_and_wait()
{
	char byte;

	CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
	is_over = read(STDIN_FILENO, &byte, 1) != 1;
}

static void switch_to_fiber(void (*body)())
{
	static char stack[1 << 17];

	getcontext(&fiber);
	fiber.uc_stack = { stack, 0, sizeof(stack) };
	fiber.uc_link = &home;
	makecontext(&fiber, body, 0);
	swapcontext(&home, &fiber);
}

TRACED void inner()
{
	void *frames[64];

	if (strcmp(mode, "later") == 0)
		answer_and_wait();
	else if (strcmp(mode, "parked") == 0)
		switch_to_fiber(answer_and_wait);
	else if (strcmp(mode, "fiber") == 0)
		swapcontext(&fiber, &home);
	throw backtrace(frames, 64);
}

TRACED void outer()
{
	inner();
	BUSY();
}

TRACED int depth_thrown()
{
	try {
		outer();
	} catch (int depth) {
		return depth;
	}
	return 0;
}

static void hold_until_over(int)
{
	CHECK(write(STDOUT_FILENO, "held\n", 5) == 5);
	while (!is_over)
		usleep(1000);
}

static void throw_always()
{
	static char other_stacks[3][1 << 16];
	static std::atomic<int> taken;
	const stack_t stack = { other_stacks[taken++], 0, sizeof(other_stacks[0]) };
	struct sigaction action = {};

	action.sa_handler = hold_until_over;
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&stack, nullptr);
	sigaction(SIGUSR1, &action, nullptr);
	started++;
	for (const int first = depth_thrown(); !is_over;)
		CHECK(depth_thrown() == first);
}

static void throw_once()
{
	CHECK(depth_thrown() >= 4);
}

static void throw_on_fiber()
{
	switch_to_fiber(throw_once);
	answer_and_wait();
	swapcontext(&home, &fiber);
}

int main(int argc, char **argv)
{
	std::thread threads[3];
	char byte;

	mode = argv[argc - 1];
	for (auto &thread : threads)
		thread = std::thread(mode[0] == 'a' ? throw_always : [] {});
	while (mode[0] == 'a' && started < 3)
		usleep(1000);
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	for (is_over = read(STDIN_FILENO, &byte, 1) != 1; !is_over;) {
		if (mode[0] != 'a')
			(mode[0] == 'f' ? throw_on_fiber : throw_once)();
		answer_and_wait();
	}
	for (auto &thread : threads)
		thread.join();
	return 0;
}
