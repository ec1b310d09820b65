/* What a recording covers: its hosts, windows, suspends and dropped functions. Properties hold
 * them.
 */
#pragma once

#include "store/writer.h"

#define ALIGNED_AS_BASE "base"
#define ALIGNED_BY_LINK "link"
#define ALIGNED_BY_WALL "wall"
#define ALIGNED_NOT "none"

/* Each counts from 0. */
void extent_write_host(struct store_writer *writer, size_t index, const struct host *host);
void extent_write_window(struct store_writer *writer, size_t index, const struct kept_span *window);
void extent_write_dropped(struct store_writer *writer, uint32_t function, uint64_t time_ns);
void extent_write_suspend(struct store_writer *writer, struct clock_step suspend);

/* Fills in the catalog from its properties. */
void extent_load(struct catalog *catalog);
/* Whether a property is one of these. */
bool extent_owns(const char *key);
/* Whether time that was not kept begins between these two, with a saved window after it. */
bool extent_has_gap(const struct catalog *catalog, uint64_t from_ns, uint64_t to_ns);
/* Whether its uncertainty is known. */
bool host_is_measured(const struct host *host);
/* How its clock was aligned, and how well. */
void host_put_alignment(struct buffer *out, const struct host *host);
