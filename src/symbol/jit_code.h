/* Names the addresses in one process's generated code, at once or when its JIT gets round to it. */
#pragma once

#include "symbol/place.h"

/* It is told the place of a jit_miss that has got its name. All zeroes is none. */
struct jit_listener {
	void (*tell)(void *context, const struct place *place);
	void *context;
};

struct jit_code;

/* The listener must last, and may change. */
struct jit_code *jit_code_create(uint32_t pid, const struct jit_listener *listener);
/* Reads the map for the last time, and frees it. */
void jit_code_finish(struct jit_code *code);

/* Replaces the place if the address has a name, and otherwise sets its jit_miss. */
void jit_code_find(struct jit_code *code, uint64_t address, struct place *place);
