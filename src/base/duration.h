/* Durations as users type and read them. */
#pragma once

#include "base/buffer.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

enum {
	DURATION_WIDTH = 10
};

/* Parses "1.5ms" and the like, in the first `size` bytes. A bare number counts `bare_unit_ns`. */
bool duration_parse(const char *text, uint64_t size, uint64_t bare_unit_ns, uint64_t *ns);

/* Such as "2.069 ms". */
void duration_put(struct buffer *out, uint64_t ns);
/* Writes DURATION_WIDTH characters, such as "  2.069 ms", and returns their end. */
uint8_t *duration_write(uint8_t *at, uint64_t ns);
