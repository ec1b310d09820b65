/*
 * For test programs. Standard output must be the same traced and untraced. On standard error, a
 * program says which calls it made: EXPECT("main/a/b", 3) means that b was called three times by a,
 * itself called by main. Functions that no expectation names are left out of the paths.
 */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>

#ifdef __clang__
#define TRACED __attribute__((noinline, used))
#else
#define TRACED __attribute__((noipa))
#endif

#define UNTRACED __attribute__((no_instrument_function))

/* Keeps a call from being removed, and one before it from becoming a jump. */
#define BUSY() __asm__ volatile("" ::: "memory")

/* From the third argument of a signal's handler. */
#ifdef __aarch64__
#define INTERRUPTED_AT(context) ((const char *)((ucontext_t *)(context))->uc_mcontext.pc)
#else
#define INTERRUPTED_AT(context)                                                                    \
	((const char *)((ucontext_t *)(context))->uc_mcontext.gregs[REG_RIP])
#endif

#define EXPECT(path, count) fprintf(stderr, "expect %s %ld\n", path, (long)(count))

/* The calls of a function, wherever they were made. */
#define EXPECT_TOTAL(name, count) fprintf(stderr, "total %s %ld\n", name, (long)(count))

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition);           \
			abort();                                                                   \
		}                                                                                  \
	} while (0)
