/*
 * Loads the library that it is given, and calls jemalloc's or tcmalloc's own functions there. With
 * PREFIX, it calls those of a jemalloc that is linked in.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noipa)) static void
#define JOIN(a, b) a##b
#define PREFIXED(prefix, name) JOIN(prefix, name)

typedef void *function();

#ifdef PREFIX
#define CALL(name) PREFIXED(PREFIX, name)
function CALL(malloc), CALL(mallocx), CALL(rallocx), CALL(xallocx), CALL(dallocx), CALL(sdallocx);
#else
#define CALL(name) ((function *)dlsym(library, #name))
#endif

static void *library, *volatile sink;

SITE leak_malloc(void)
{
	sink = CALL(malloc)(300L);
}
SITE leak_mallocx(void)
{
	sink = CALL(mallocx)(301L, 0);
}
SITE tidy_seed(void)
{
	sink = CALL(mallocx)(290L, 0);
}
SITE leak_rallocx(void)
{
	sink = CALL(rallocx)(sink, 30200L, 0);
}
SITE leak_xallocx(void)
{
	sink = CALL(xallocx)(sink, 303L, 0L, 0);
}
SITE leak_not_grown(void)
{
	sink = CALL(mallocx)(304L, 0);
}
SITE tidy_failure(void)
{
	sink = CALL(xallocx)(sink, 100000L, 0L, 0);
}

SITE tidy_jemalloc(void)
{
	CALL(dallocx)(CALL(mallocx)(3000L, 0), 0);
	CALL(sdallocx)(CALL(mallocx)(5000L, 0), 5000L, 0);
}

#ifndef PREFIX
SITE leak_tc_malloc(void)
{
	sink = CALL(tc_malloc)(401L);
}
SITE leak_tc_new(void)
{
	sink = CALL(tc_new)(402L);
}
SITE leak_tc_realloc(void)
{
	sink = CALL(tc_realloc)(CALL(tc_calloc)(2L, 3L), 403L);
}
SITE leak_tc_skip(void)
{
	sink = CALL(tc_malloc_skip_new_handler)(404L);
}

SITE tidy_tcmalloc(void)
{
	CALL(tc_free)(CALL(tc_malloc)(3000L));
	CALL(tc_free_sized)(CALL(tc_malloc)(5000L), 5000L);
	CALL(tc_deletearray)(CALL(tc_newarray)(7000L));
}
#endif

int main(int count, char **words)
{
#ifndef PREFIX
	if (!(library = dlopen(words[1], RTLD_NOW)))
		return puts(dlerror());
	if (strstr(words[1], "tcmalloc")) {
		leak_tc_malloc(), leak_tc_new(), leak_tc_realloc(), leak_tc_skip(), tidy_tcmalloc();
		return 0;
	}
#endif
	leak_malloc(), leak_mallocx(), tidy_seed(), leak_rallocx(), tidy_seed(), leak_xallocx();
	leak_not_grown(), tidy_failure(), tidy_jemalloc();
	return 0;
}
