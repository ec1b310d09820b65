/* Turns libweft's cells into frames, events and counters. See runtime/spans.h. */
#pragma once

#include "source/calls/read/nester.h"

void spans_open(struct nest_context *context, void *board, uint32_t board_bytes);
/* Takes the number and the value of a note. */
void spans_take(struct nester *nester, uint32_t number, uint64_t value);
/* As nester_take(), but only for spans that have no labels and just nest. */
size_t spans_take_plain(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
			uint64_t until_ns);
/* Tells of the records that reached no ring. */
void spans_tell_unplaced(const struct nest_context *context, uint32_t tid, const char *reason);
