/* Each function named leak_ leaks what test_heap.py lists, and each named tidy_ leaks nothing. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noipa)) static void
#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static void *volatile sink;
static volatile size_t huge = SIZE_MAX / 2, zero;

SITE leak_malloc(void)
{
	sink = malloc(101);
}
SITE leak_nothing_sized(void)
{
	sink = malloc(zero);
}
SITE leak_calloc(void)
{
	sink = calloc(6, 17);
}
SITE leak_from_null(void)
{
	sink = NULL, sink = realloc(sink, 103);
}
SITE tidy_seed(void)
{
	sink = malloc(1000);
}

SITE leak_moved(void)
{
	const uintptr_t old = (uintptr_t)sink;

	sink = realloc(sink, 3000000);
	CHECK((uintptr_t)sink != old);
}

SITE leak_in_place(void)
{
	const uintptr_t old = (uintptr_t)sink;

	sink = realloc(sink, 999);
	CHECK((uintptr_t)sink == old);
}

SITE leak_not_grown(void)
{
	sink = malloc(104);
}

SITE tidy_failures(void)
{
	void *stale = sink;

	CHECK(!realloc(sink, huge));
	CHECK(!reallocarray(sink, huge + 1, 2));
	CHECK(!(sink = malloc(huge)) && !(sink = calloc(huge, 4)));
	CHECK(posix_memalign(&stale, 3, 50) == EINVAL);
}

/* musl gives an empty block for it, and the others free. */
SITE tidy_cut_to_nothing(void)
{
	sink = malloc(500);
	sink = realloc(sink, zero);
	free(sink);
}

SITE leak_array(void)
{
	sink = reallocarray(sink, 70, 30);
}

SITE leak_posix_memalign(void)
{
	void *block;

	CHECK(posix_memalign(&block, 256, 105) == 0);
	sink = block;
}

SITE leak_aligned_alloc(void)
{
	sink = aligned_alloc(128, 384);
}
SITE leak_memalign(void)
{
	sink = memalign(512, 107);
}
SITE leak_valloc(void)
{
	sink = valloc(108);
}
#ifdef HAS_PVALLOC
SITE leak_pvalloc(void)
{
	sink = pvalloc(109);
}
#endif

/* The allocator's callers in these three are inside libc. */
SITE leak_strdup(void)
{
	static const char *volatile text = "ten bytes";

	sink = strdup(text);
}

SITE leak_asprintf(void)
{
	char *text;

	CHECK(asprintf(&text, "%110d", 1) == 110);
}

__attribute__((noipa)) static int leak_comparing(const void *a, const void *b)
{
	sink = malloc(112);
	return a != b;
}

SITE sort(void)
{
	int two[] = { 1, 2 };

	qsort(two, 2, sizeof(*two), leak_comparing);
	sink = NULL;
}

SITE leak_in_handler(int number)
{
	sink = malloc(113);
}
SITE interrupt(void)
{
	raise(SIGUSR1), sink = NULL;
}

SITE leak_realigned(void)
{
	sink = malloc(114);
}

/* gcc finds this frame's caller by a DWARF expression. */
SITE realign(size_t size)
{
	_Alignas(64) char fixed[64];
	char sized[size];

	sink = fixed, sink = sized;
	leak_realigned();
	sink = NULL;
}

SITE leak_deep(void)
{
	sink = malloc(115);
}

SITE descend(int depth)
{
	volatile char room[1000];

	room[0] = 0;
	depth ? descend(depth - 1) : leak_deep();
	room[0]++;
}

SITE tidy_all(void)
{
	void *volatile blocks[] = {
		malloc(1),	 calloc(2, 3), aligned_alloc(64, 64), memalign(64, 5), valloc(6),
		strdup("seven"), NULL
	};
	void *aligned;

	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		free(blocks[i]);
	CHECK(posix_memalign(&aligned, 4096, 8) == 0);
	sink = aligned;
	free(sink);
}

int main(void)
{
	signal(SIGUSR1, leak_in_handler);
	for (int round = 0; round < 3; round++) {
		leak_malloc(), leak_nothing_sized(), leak_calloc(), leak_from_null();
		tidy_seed(), leak_moved();
		tidy_seed(), leak_in_place();
		tidy_seed(), leak_array();
		leak_not_grown(), tidy_failures();
		tidy_cut_to_nothing(), tidy_all();
		leak_posix_memalign(), leak_aligned_alloc(), leak_memalign(), leak_valloc();
#ifdef HAS_PVALLOC
		leak_pvalloc();
#endif
		leak_strdup(), leak_asprintf();
		sort(), interrupt(), realign(zero + 9), descend(300);
	}
	puts("done");
	return 0;
}
