/*
 * usage: stubs
 * Steps through calls that use the PLT. After each instruction, its handler calls getppid(), so a
 * trace of that syscall has a stack for every instruction of every stub.
 */
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <new>
#include <unistd.h>

static volatile long sink;
static long (*volatile address_taken)(long);

static int plain_choice(int value)
{
	return value + 1;
}

extern "C" {
static void *resolve_choice()
{
	return (void *)plain_choice;
}
int chosen(int value) __attribute__((ifunc("resolve_choice")));
}

static void on_step(int)
{
	long result = 110;

	__asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
}

extern "C" __attribute__((noinline)) void caller(const char *text)
{
	__asm__ volatile("pushf; orl $0x100, (%rsp); popf");
	sink += abs((int)sink);
	sink += labs(sink);
	sink += chosen(1);
	sink += (long)strlen(text);
	sink += std::get_new_handler() != nullptr;
	__asm__ volatile("pushf; andl $~0x100, (%rsp); popf");
}

int main(int, char **argv)
{
	address_taken = labs;
	signal(SIGTRAP, on_step);
	caller(argv[0]);
	return 0;
}
