/* The size of a page of memory, which differs between the kernels for one processor. */
#pragma once

#include <stdint.h>
#include <unistd.h>

enum {
	/* Bytes that lie within one of these lie within one page. */
	SMALLEST_PAGE_BYTES = 4096
};

static inline uint64_t page_bytes(void)
{
	return (uint64_t)getpagesize();
}

static inline uint64_t page_start(uint64_t address)
{
	return address & -page_bytes();
}
