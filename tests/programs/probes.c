/* SDT probes side by side, at an entry and behind a semaphore; and signals for --signal. */
#define _SDT_HAS_SEMAPHORES 1
#include "case.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sdt.h>

#define SEMAPHORE(name)                                                                            \
	volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(open);
SEMAPHORE(sale);
SEMAPHORE(audit);

TRACED int serve(int price)
{
	DTRACE_PROBE(shop, open);
	DTRACE_PROBE1(shop, sale, price);
	if (shop_audit_semaphore)
		DTRACE_PROBE(shop, audit);
	return price + 1;
}

TRACED void touch(size_t pages)
{
	char *memory = mmap(NULL, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		memory[i * 4096] = 1;
}

int main(int argc, char **argv)
{
	int total = serve(0);

	touch(256);
	for (int i = 1; i < argc; i++) {
		raise((int)strtol(argv[i], NULL, 10));
		total += serve(i);
	}
	printf("%d\n", total);
	return 0;
}
