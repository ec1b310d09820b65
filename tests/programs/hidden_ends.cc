// Calls whose ends are hard to see: an exception whose handler rejoins the loop, a longjmp that
// does, and a thread and a destructor that end in a jump to libc.
#include <csetjmp>
#include <thread>
#include <unistd.h>

static jmp_buf back;

extern "C" __attribute__((noipa)) int leaves(int how)
{
	if (how == 1)
		throw 1;
	if (how == 2)
		/* NOLINTNEXTLINE(cert-err52-cpp): the case under test */
		longjmp(back, 1);
	return 7;
}

static int (*volatile pointer)(int) = leaves;

extern "C" __attribute__((noipa)) int passes_on(int how)
{
	return pointer(how);
}

extern "C" void in_thread()
{
	usleep(30000);
}

extern "C" __attribute__((destructor)) void at_the_end()
{
	usleep(30000);
}

__attribute__((noipa)) static void catches(int count)
{
	for (int i = 0; i < count; i++) {
		try {
			passes_on(1);
		} catch (int) {
			continue;
		}
	}
}

__attribute__((noipa)) static void jumps()
{
	/* NOLINTNEXTLINE(cert-err52-cpp): the case under test */
	if (!setjmp(back))
		passes_on(2);
	pointer = leaves;
}

int main()
{
	catches(3);
	jumps();
	passes_on(0);
	std::thread(in_thread).join();
}
