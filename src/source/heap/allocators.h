/* The functions that allocate and free memory, and what their arguments mean. */
#pragma once

#include "base/buffer.h"

enum {
	ALLOCATOR_ARGUMENT_LIMIT = 3
};

enum allocator_kind {
	ALLOCATOR_RETURNS, /* a new block, or NULL */
	ALLOCATOR_THROWS,  /* the same, but an exception may leave it */
	ALLOCATOR_STORES,  /* the block through its first argument */
	/* The first argument of these is a block. */
	ALLOCATOR_MOVES,   /* as realloc does */
	ALLOCATOR_RESIZES, /* in place, by up to a third argument more. It returns the real size. */
	ALLOCATOR_FREES,
};

struct allocator {
	const char *name;    /* to show */
	const char *symbols; /* with spaces between them */
	enum allocator_kind kind;
	uint8_t size_argument, count_argument; /* from 1; or 0 if it has none */
};

/* Returns NULL for any other symbol, and for NULL. */
const struct allocator *allocator_find(const char *symbol);
/* How many of its arguments are taken. Unless it only frees, the stack follows them. */
uint8_t allocator_argument_count(const struct allocator *allocator);
/* Appends a struct rt_argument for each value of the entry. Returns the enum rt_exit_probe. */
uint16_t allocator_plan_probe(const struct allocator *allocator, struct buffer *probe);
