/* cmocka, and a recording in a file that has no name. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/file.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

struct scratch_file {
	int fd;
	char path[32];
};

static inline struct scratch_file scratch_file(void)
{
	struct scratch_file file = { .fd = file_create_temporary() };

	assert_true(file.fd >= 0);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

/* Seeded, so that a failure repeats. */
static inline uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return *seed >> 33;
}
