/* A library whose function is named by -DNAME. */
#include "case.h"

#include <dlfcn.h>

TRACED int NAME(void)
{
	BUSY();
	return NUMBER;
}

TRACED int entry(void)
{
	return NAME() + 100;
}

/* Both end in a tail call, so dlopen and dlsym take this library's caller for theirs. */
TRACED void *open_by_tail_call(const char *path)
{
	return dlopen(path, RTLD_NOW);
}

TRACED void *next_by_tail_call(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}

TRACED int next_entry(void)
{
	int (*next)(void) = (int (*)(void))dlsym(RTLD_NEXT, "entry");

	return next ? next() : -1;
}

TRACED int has_sibling(void)
{
	return dlopen("$ORIGIN/libsecond.so", RTLD_NOW) != NULL;
}

/* The name of the file that called it. */
TRACED const char *caller_file(void)
{
	Dl_info info;

	return dladdr(__builtin_return_address(0), &info) ? info.dli_fname : "nowhere";
}
