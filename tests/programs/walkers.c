/* Reads its own stack in ways that no unwinder is part of. Build it with frame pointers. */
#include "case.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>

extern const char __executable_start[], etext[];

struct note {
	void *what, *caller;
};

static void show(const char *what, const void *address)
{
	printf("%s %tx\n", what, (const char *)address - __executable_start);
}

/* A compiler may load the address straight into a vector register. */
TRACED void remember(struct note *note, void *what)
{
	*note = (struct note){ what, __builtin_return_address(0) };
}

TRACED void follow_frame_pointers(void)
{
	void **frame = __builtin_frame_address(0);

	for (int depth = 0; depth < 3; depth++, frame = frame[0])
		show("frame", frame[1]);
}

/* As a collector does, which looks each return address up in a table. */
TRACED void scan(void *const *top)
{
	for (void **frame = __builtin_frame_address(0); (void *const *)frame < top;
	     frame = frame[0])
		CHECK((const char *)frame[1] > __executable_start &&
		      (const char *)frame[1] < etext);
}

TRACED void inner(void *const *top)
{
	struct note note;

	remember(&note, &note);
	show("noted", note.caller);
	show("second", __builtin_return_address(1));
	follow_frame_pointers();
	scan(top);
	BUSY();
}

TRACED void outer(void *const *top)
{
	inner(top);
	BUSY();
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	show("fault at", INTERRUPTED_AT(context));
	exit(0);
}

TRACED int load(const int *address)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the fault is the case under test */
	return *address;
}

TRACED int divide(int a, int b)
{
	return a / b;
}

int main(int argc, char **argv)
{
	const struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	outer(__builtin_frame_address(0));
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGFPE, &action, NULL);
	if (strcmp(argv[1], "load") == 0)
		return load(NULL);
	if (strcmp(argv[1], "divide") == 0)
		return divide(1, argc - 2);
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the fault is the case under test */
	return *getenv("NO_SUCH_VARIABLE");
}
