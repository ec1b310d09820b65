#include "event/catalog.h"
#include "base/duration.h"

#include <string.h>
#include <time.h>

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){ 0 };
	ARRAY_PUSH(catalog->modules, (struct module){ "<unknown>", "" });
	ARRAY_PUSH(catalog->functions,
		   (struct function){ .name = "<unknown>", .library = "", .file = "" });
	ARRAY_PUSH(catalog->schemas, (struct schema){ 0 });
}

void catalog_free(struct catalog *catalog)
{
	ARRAY_EACH(text, catalog->strings)
		free(*text);
	map_free(&catalog->tasks_by_tid, free);
	map_free(&catalog->aliases, NULL);
	free(catalog->modules.items);
	free(catalog->hosts.items);
	free(catalog->windows.items);
	free(catalog->suspends.items);
	free(catalog->functions.items);
	free(catalog->schemas.items);
	free(catalog->tasks.items);
	free(catalog->changes.items);
	free(catalog->tallies.items);
	free(catalog->skips.items);
	free(catalog->properties.items);
	free(catalog->strings.items);
}

const char *catalog_keep(struct catalog *catalog, char *text)
{
	ARRAY_PUSH(catalog->strings, text);
	return text;
}

struct task *catalog_task(struct catalog *catalog, uint32_t tid)
{
	struct task *task = map_get(&catalog->tasks_by_tid, tid);

	if (!task) {
		task = memory_copy(&(struct task){ .tid = tid, .pid = tid, .name = "" },
				   sizeof(*task));
		map_put(&catalog->tasks_by_tid, tid, task);
		ARRAY_PUSH(catalog->tasks, task);
	}
	return task;
}

const struct module *catalog_module(const struct catalog *catalog, uint64_t id)
{
	const bool known = id < catalog->modules.count && catalog->modules.items[id].path;

	return &catalog->modules.items[known ? id : 0];
}

const char *catalog_property(const struct catalog *catalog, const char *key)
{
	for (size_t i = catalog->properties.count; i-- > 0;)
		if (strcmp(catalog->properties.items[i].key, key) == 0)
			return catalog->properties.items[i].value;
	return NULL;
}

int64_t catalog_number(const struct catalog *catalog, const char *key, int64_t otherwise)
{
	const char *value = catalog_property(catalog, key);

	return value ? strtoll(value, NULL, 10) : otherwise;
}

const struct host *catalog_merged_host(const struct catalog *catalog, uint32_t tid)
{
	return tid / HOST_ID_STEP < catalog->hosts.count ? &catalog->hosts.items[tid / HOST_ID_STEP]
							 : NULL;
}

uint64_t catalog_cpu(const struct catalog *catalog, uint32_t tid, uint64_t cpu)
{
	const struct host *host = catalog_merged_host(catalog, tid);

	return host ? host->first_cpu + cpu : cpu;
}

struct kept_spans catalog_windows(const struct catalog *catalog, uint32_t tid)
{
	const struct host *host = catalog_merged_host(catalog, tid),
			  *next = host ? catalog_merged_host(catalog, tid + HOST_ID_STEP) : NULL;
	const size_t end = MIN(next ? next->first_window : SIZE_MAX, catalog->windows.count),
		     first = MIN(host ? host->first_window : 0, end);

	return (struct kept_spans){ end ? catalog->windows.items + first : NULL, end - first };
}

const char *catalog_host(const struct catalog *catalog, uint32_t tid)
{
	const struct host *host = catalog_merged_host(catalog, tid);
	const char *name = host ? host->name : catalog_property(catalog, "hostname");

	return name ? name : "";
}

uint64_t catalog_wall_ns(const struct catalog *catalog, uint64_t time_ns)
{
	return time_ns + (uint64_t)catalog_number(catalog, "clock.wall_offset_ns", 0) +
	       clock_steps_gain_ns(&catalog->suspends, time_ns);
}

char *catalog_date(const struct catalog *catalog)
{
	const char *imported = catalog_property(catalog, "uftrace.date");
	const uint64_t wall_ns =
		catalog_wall_ns(catalog, (uint64_t)catalog_number(catalog, "start_ns", 0));
	char date[64] = "?";
	struct tm parts;

	if (localtime_r(&(time_t){ (time_t)(wall_ns / NS_PER_S) }, &parts))
		strftime(date, sizeof(date), "%a %b %e %H:%M:%S %Y", &parts);
	return string_copy(imported ? imported : date);
}
