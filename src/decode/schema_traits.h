/* What the name of an event says about it. */
#pragma once

#include "event/event.h"

/* Bits of enum schema_trait. */
uint32_t schema_find_traits(const struct schema *schema);
/* Whether events of this name, or glob, end what others began. Only a tracepoint's verb counts. */
bool event_name_is_exit(const char *name, bool is_tracepoint);
