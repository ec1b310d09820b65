/* The properties "alias.PID" give the numbers that stand for pids wherever a recording is read. */
#pragma once

#include "event/catalog.h"

#define ALIAS_PREFIX "alias."

/* Reads them into the catalog, and applies them to its tasks and properties. */
void aliases_load(struct catalog *catalog);
void aliases_apply(const struct catalog *catalog, struct event *event);

static inline uint32_t alias_of(const struct catalog *catalog, uint32_t id)
{
	const uintptr_t alias = (uintptr_t)map_get(&catalog->aliases, id);

	return alias ? (uint32_t)alias : id;
}
