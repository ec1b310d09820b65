/* Takes 1000 page faults in on_core(), on CORE_CPU, and then 3000 in on_atom(), on ATOM_CPU. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

static inline __attribute__((always_inline)) void fault_on(const char *variable, size_t pages)
{
	volatile char *memory =
		mmap(NULL, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *cpu = getenv(variable);
	cpu_set_t cpus;

	madvise((void *)memory, pages * 4096, MADV_NOHUGEPAGE);
	CPU_ZERO(&cpus);
	CPU_SET(cpu ? strtol(cpu, NULL, 10) : 0, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		abort();
	for (size_t i = 0; i < pages; i++)
		memory[i * 4096] = 1;
}

__attribute__((noinline)) void on_core(void)
{
	fault_on("CORE_CPU", 1000);
}

__attribute__((noinline)) void on_atom(void)
{
	fault_on("ATOM_CPU", 3000);
}

__attribute__((noinline)) void on_both(void)
{
	on_core();
	on_atom();
}

int main(void)
{
	on_both();
}
