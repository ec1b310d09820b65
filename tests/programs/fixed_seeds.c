/* Duktape seeds its hashes and its sort from the time and its first allocation. This fixes both. */
#include "case.h"

#include <sys/time.h>

void *real_malloc(size_t size) __asm__("__real_malloc");
void real_free(void *pointer) __asm__("__real_free");
void *fixed_malloc(size_t size) __asm__("__wrap_malloc");
void fixed_free(void *pointer) __asm__("__wrap_free");
int fixed_time(struct timeval *time, void *zone) __asm__("__wrap_gettimeofday");

static char first[65536] __attribute__((aligned(16)));

UNTRACED void *fixed_malloc(size_t size)
{
	static int calls;

	return calls++ ? real_malloc(size) : first;
}

UNTRACED void fixed_free(void *pointer)
{
	if (pointer != first)
		real_free(pointer);
}

UNTRACED int fixed_time(struct timeval *time, void *zone)
{
	*time = (struct timeval){ 1, 0 };
	return zone != NULL;
}
