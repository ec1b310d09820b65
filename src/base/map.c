#include "base/map.h"

#include "base/memory.h"

static size_t home_of(const struct map *map, uint64_t key)
{
	return (size_t)((key * 0x9e3779b97f4a7c15ULL) >> 32) & (map->capacity - 1);
}

static struct map_entry *find(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->entries[at].value && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static void grow(struct map *map)
{
	const struct map old = *map;

	map->capacity = MAX(16, old.capacity * 2);
	map->entries = memory_zeroed(map->capacity, sizeof(*map->entries));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].value)
			*find(map, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? find(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count >= map->capacity / 2)
		grow(map);

	struct map_entry *entry = find(map, key);

	map->count += !entry->value;
	*entry = (struct map_entry){ key, value };
}

void *map_ensure(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	if (!value)
		map_put(map, key, value = memory_zeroed(1, size));
	return value;
}

void *map_remove(struct map *map, uint64_t key)
{
	struct map_entry *entry = map->count ? find(map, key) : NULL;
	void *value = entry ? entry->value : NULL;

	if (!value)
		return NULL;

	const size_t mask = map->capacity - 1;
	size_t hole = (size_t)(entry - map->entries);

	/* Pull later entries back, so that no probe stops early at the hole. */
	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].value = NULL;
	map->count--;
	return value;
}

void *map_next(const struct map *map, size_t *position)
{
	while (*position < map->capacity) {
		void *value = map->entries[(*position)++].value;

		if (value)
			return value;
	}
	return NULL;
}

void map_free(struct map *map, void (*release)(void *))
{
	for (size_t i = 0; release && i < map->capacity; i++)
		if (map->entries[i].value)
			release(map->entries[i].value);
	free(map->entries);
	*map = (struct map){ 0 };
}
