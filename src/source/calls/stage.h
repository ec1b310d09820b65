/* Changes to a process's code, gathered by page and then written at once. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "kernel/remote.h"

/* Bytes that a patch replaced. The log is kept in the process, so forked children have it too. */
struct undo_record {
	uint64_t address;
	uint8_t size : 7, serves_unwinder : 1;
	uint8_t bytes[7];
};

struct stage {
	const struct remote *remote;
	struct map pages;
	ARRAY(struct undo_record) undo;
};

/* Whether the process holds these bytes, leaving aside what is staged. */
bool stage_holds(struct stage *stage, uint64_t address, const uint8_t *bytes, size_t size);

/* Reads the code with the staged changes. */
void stage_read(struct stage *stage, uint64_t address, uint8_t *bytes, size_t size);

/* At most seven bytes. */
void stage_write(struct stage *stage, uint64_t address, const uint8_t *bytes, size_t size);
int stage_commit(struct stage *stage);
void stage_free(struct stage *stage);
