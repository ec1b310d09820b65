/* The names of a number's values or bits, such as an enum's or the flags of open(). */
#pragma once

#include "base/buffer.h"

struct constant {
	const char *name;
	uint64_t value;
};

struct constant_set {
	const char *name;
	uint64_t field; /* the bits that together hold one value; each of the others is a flag */
	const struct constant *items;
	size_t count;
	const char *prefix; /* what most of the names start with; or NULL */
};

enum constant_order {
	CONSTANTS_AS_LISTED,	 /* O_RDONLY|O_CREAT|0x4, as in strace */
	CONSTANTS_SHORT,	 /* RDONLY|CREAT|0x4, as in perf trace */
	CONSTANTS_HIGHEST_FIRST, /* O_CREAT+0x4, as in uftrace */
};

/* Returns false, and writes nothing, if no part of the value has a name. */
bool constant_set_text(struct buffer *out, const struct constant_set *set, uint64_t value,
		       enum constant_order order);
/* By its whole name or its short one, in either case; or NULL. */
const struct constant *constant_set_find(const struct constant_set *set, const char *name);
