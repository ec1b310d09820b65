/* Turns what the runtime took at an entry or a return into a call's values. See runtime/probe.c. */
#pragma once

#include "runtime/abi.h"
#include "source/calls/read/placements.h"

/* The data cells that wait for their entry or exit. A signal handler's lie on top. */
struct data_cells {
	struct buffer bytes;
	ARRAY(uint32_t) places;
};

struct value_source {
	struct cursor taken;
	const struct placements *placements;
	pid_t pid;
	uint64_t time_ns;
	bool is_tail_call; /* so its return address is that of an earlier call */
};

void data_cells_push(struct data_cells *cells, uint32_t place, uint64_t low, uint32_t high);
/* The latest run, until the next push. A failed cursor if a cell of it is missing. */
struct cursor data_cells_pop(struct data_cells *cells);
void data_cells_free(struct data_cells *cells);

/* These return false if a value is lost. It is then written as unknown. */
bool values_put_arguments(struct buffer *out, const struct signature *signature,
			  struct value_source *source);
bool values_put_result(struct buffer *out, const struct value_spec *result, uint32_t exit,
		       struct value_source *source);
