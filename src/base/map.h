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

/* Adds a value of `size` zeroes if the key has none. */
void *map_ensure(struct map *map, uint64_t key, size_t size);
/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/* Returns each value once, then NULL. Start with *position at 0, and do not change the map. */
void *map_next(const struct map *map, size_t *position);

/* Calls `release`, if given, on each value. */
void map_free(struct map *map, void (*release)(void *));

/* Declares `item` as a pointer to each value in turn. Do not change the map meanwhile. */
#define MAP_EACH(type, item, map)                                                                  \
	for (size_t at_##item = 0; at_##item != SIZE_MAX; at_##item = SIZE_MAX)                    \
		for (__typeof__(type) *(item); ((item) = map_next(&(map), &at_##item));)
