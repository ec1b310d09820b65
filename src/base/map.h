/* A hash table from 64-bit keys to pointers that are not NULL. All zeroes is an empty map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
	uint64_t key;
	void *value;
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);

/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/* Returns each value once, then NULL. Start with *position at 0, and do not change the map. */
void *map_next(const struct map *map, size_t *position);

/* Calls `release`, if given, on each value. */
void map_free(struct map *map, void (*release)(void *));
