/* Bytes that no one can guess. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

/* At most 256 bytes, which the kernel gives whole. */
static inline void random_fill(void *bytes, size_t size)
{
	while (getrandom(bytes, size, 0) < 0)
		if (errno != EINTR)
			abort();
}
