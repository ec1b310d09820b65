/* Changes to a process's code, gathered by page and then written at once. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "kernel/remote.h"

struct stage {
	const struct remote *remote;
	struct map pages;
};

/* Whether the process holds these bytes, leaving aside what is staged. */
bool stage_holds(struct stage *stage, uint64_t address, const uint8_t *bytes, size_t size);

/* Reads the code with the staged changes. Returns false if it cannot be read. */
bool stage_read(struct stage *stage, uint64_t address, uint8_t *bytes, size_t size);

void stage_write(struct stage *stage, uint64_t address, const uint8_t *bytes, size_t size);
int stage_commit(struct stage *stage);
void stage_free(struct stage *stage);
