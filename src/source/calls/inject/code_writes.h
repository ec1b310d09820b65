/* Changes to a process's code, gathered by page and then written at once. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "kernel/remote.h"

struct code_writes {
	const struct remote *remote;
	struct map pages;
};

/* Whether the process holds these bytes, leaving aside what is staged. */
bool code_writes_holds(struct code_writes *writes, uint64_t address, const uint8_t *bytes,
		       size_t size);

/* Reads the code with the staged changes. Returns false if it cannot be read. */
bool code_writes_read(struct code_writes *writes, uint64_t address, uint8_t *bytes, size_t size);

void code_writes_write(struct code_writes *writes, uint64_t address, const uint8_t *bytes,
		       size_t size);
int code_writes_commit(struct code_writes *writes);
void code_writes_free(struct code_writes *writes);
