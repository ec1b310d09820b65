/* Turns libweft's cells into frames, events and counters. See runtime/spans.h. */
#pragma once

#include "source/calls/read/nest_state.h"

void spans_open(struct nest_context *context, void *board, uint32_t board_bytes);
/* Returns NULL if its description makes no sense. */
const struct span_site *spans_site(struct nest_context *context, uint32_t note);
/* Returns the callee of a frame to begin or end, with its labels as the nester's values; or 0. */
uint32_t spans_take(struct nester *nester, const struct span_site *site, uint32_t note,
		    uint64_t value);
/* As nester_take(), but only for spans that have no labels and just nest. */
size_t spans_take_plain(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
			uint64_t until_ns);
/* Tells of the records that reached no ring. */
void spans_tell_unplaced(const struct nest_context *context, uint32_t tid, const char *reason);
