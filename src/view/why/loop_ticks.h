/*
 * An event loop with a periodic timer wakes many times while another thread does a job for it.
 * Those ticks are parts of one wait for that thread.
 */
#pragma once

#include "store/reader.h"
#include "view/why/explanation.h"

/* All zeroes is empty. */
struct loop_ticks {
	ARRAY(struct evidence) list; /* the polls that have timed out since one did not */
};

/* Returns whether it has taken the wait. Otherwise it may have joined ticks to it. */
bool loop_ticks_take(struct loop_ticks *ticks, struct store_reader *reader, struct explanation *out,
		     struct evidence *wait);
/* Adds the rest as they are, and frees. */
void loop_ticks_finish(struct loop_ticks *ticks, struct explanation *out);
