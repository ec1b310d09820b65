/* usage: touches COUNT. It makes that many page faults in touch_pages(). */
#include <stdlib.h>
#include <sys/mman.h>

__attribute__((noinline, aligned(256))) static void touch_pages(volatile char *pages, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pages[i * 4096] = 1;
}

int main(int argc, char **argv)
{
	const size_t count = strtoul(argv[argc - 1], NULL, 10);
	char *pages = mmap(NULL, count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	madvise(pages, count * 4096, MADV_NOHUGEPAGE);
	/* This call takes the faults of its code and its stack. */
	touch_pages(pages, 0);
	touch_pages(pages, count);
}
