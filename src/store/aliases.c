#include "store/aliases.h"

#include <inttypes.h>

#include "base/text.h"

void aliases_load(struct catalog *catalog)
{
	const size_t count = catalog->tasks.count;

	ARRAY_EACH(property, catalog->properties) {
		const uint32_t alias = (uint32_t)strtoul(property->value, NULL, 10);

		if (text_starts_with(property->key, ALIAS_PREFIX) && alias)
			map_put(&catalog->aliases,
				strtoul(property->key + strlen(ALIAS_PREFIX), NULL, 10),
				(void *)(uintptr_t)alias);
	}
	for (size_t i = 0; catalog->aliases.count && i < count; i++) {
		struct task *task = catalog->tasks.items[i];
		const uint32_t tid = alias_of(catalog, task->tid);

		if (tid != task->tid && !map_get(&catalog->tasks_by_tid, tid)) {
			map_put(&catalog->tasks_by_tid, tid,
				map_remove(&catalog->tasks_by_tid, task->tid));
			task->tid = tid;
		}
		task->pid = alias_of(catalog, task->pid);
		task->parent_pid = alias_of(catalog, task->parent_pid);
	}
	ARRAY_EACH(property, catalog->properties)
		if (catalog->aliases.count && strcmp(property->key, "process.pid") == 0)
			property->value = catalog_keep(
				catalog,
				string_format("%" PRIu32,
					      alias_of(catalog, (uint32_t)strtoul(property->value,
										  NULL, 10))));
}

void aliases_apply(const struct catalog *catalog, struct event *event)
{
	for (uint32_t i = 0; i < event->schema->field_count; i++) {
		uint64_t *number = &event->values[i].number;

		if (*number <= UINT32_MAX && field_names_task(&event->schema->fields[i]))
			*number = alias_of(catalog, (uint32_t)*number);
	}
}
