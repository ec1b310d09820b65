// A handler throws from the first instructions of a function, and through frames that clean up.
#include "case.h"

#include <csignal>

struct guard {
	~guard()
	{
		puts("cleaned up");
	}
};

TRACED int divide(int a, int b)
{
	return a / b;
}

TRACED int load(const int *address)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the fault is the case under test */
	return *address;
}

TRACED int forward(int (**function)(int, int))
{
	return (*function)(1, 2);
}

TRACED int guarded(int which, int zero)
{
	const guard guard;

	return which == 0 ? divide(1, zero) : which == 1 ? load(nullptr) : forward(nullptr);
}

int main(int argc, char **)
{
	struct sigaction action = {};

	action.sa_handler = [](int signal) { throw signal; };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGFPE, &action, nullptr);
	sigaction(SIGSEGV, &action, nullptr);
	for (int which = 0; which < 3; which++) {
		try {
			guarded(which, argc - 1);
		} catch (int signal) {
			printf("caught %d\n", signal);
		}
	}
	return 0;
}
