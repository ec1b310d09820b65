/* What a recording covers: its hosts, windows, suspends and dropped functions. Properties hold
 * them.
 */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"

#define HOST_PREFIX "host."
#define NO_CALLS_PREFIX "no_calls."
#define SUSPEND_PREFIX "suspend."
#define WINDOW_PREFIX "window."
#define DROPPED_PREFIX "dropped."

#define ALIGNED_AS_BASE "base"
#define ALIGNED_BY_LINK "link"
#define ALIGNED_BY_WALL "wall"
#define ALIGNED_NOT "none"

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
