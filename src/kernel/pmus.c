#include "kernel/pmus.h"

#include <dirent.h>
#include <stdio.h>

#include "base/file.h"

static bool is_generic(uint32_t type)
{
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

/* Returns whether it is limited to some CPUs. Its list is empty if those are all offline. */
static bool read_pmu(struct pmu *pmu, const char *name)
{
	SCOPED struct buffer text = { 0 };

	*pmu = (struct pmu){ .is_core_kind =
				     file_load(&text, PMUS_DIRECTORY "/%s/cpus", name) == 0 };

	bool is_limited =
		pmu->is_core_kind || file_load(&text, PMUS_DIRECTORY "/%s/cpumask", name) == 0;

	cpus_parse(&pmu->cpus, buffer_string(&text));
	is_limited = is_limited && file_load(&text, PMUS_DIRECTORY "/%s/type", name) == 0;
	pmu->type = (uint32_t)strtoul(buffer_string(&text), NULL, 10);
	snprintf(pmu->name, sizeof(pmu->name), "%.*s", PMU_NAME_BYTES - 1, name);
	return is_limited;
}

DEFINE_ORDER(by_type, struct pmu, type)

void pmus_find(struct pmus *pmus, const struct perf_event_attr *attributes, bool is_named)
{
	const uint32_t type = is_generic(attributes->type)
				      ? (uint32_t)(attributes->config >> PERF_PMU_TYPE_SHIFT)
				      : attributes->type;
	const bool is_for_all_cores = !type || (attributes->type == PERF_TYPE_RAW && !is_named);
	DIR *directory = type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT
				 ? NULL
				 : opendir(PMUS_DIRECTORY);
	size_t core_kinds = 0;
	struct pmu pmu;

	*pmus = (struct pmus){ 0 };
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (!read_pmu(&pmu, entry->d_name))
			continue;

		const bool is_online = cpus_first(&pmu.cpus) >= 0;

		core_kinds += pmu.is_core_kind && is_online;
		if (pmus->count < PMU_LIMIT &&
		    (is_for_all_cores ? pmu.is_core_kind && is_online : pmu.type == type))
			pmus->items[pmus->count++] = pmu;
	}
	if (directory)
		closedir(directory);
	qsort(pmus->items, pmus->count, sizeof(pmu), by_type);
	pmus->is_partial = pmus->items[0].is_core_kind && pmus->count < core_kinds;
	pmus->count = MAX(pmus->count, 1);
}

void pmus_remove(struct pmus *pmus, size_t index)
{
	pmus->count--;
	memmove(&pmus->items[index], &pmus->items[index + 1],
		(pmus->count - index) * sizeof(pmus->items[0]));
	pmus->is_partial = true;
}

const struct pmu *pmus_on_cpu(const struct pmus *pmus, int cpu)
{
	for (const struct pmu *pmu = pmus->items; pmu < pmus->items + pmus->count; pmu++)
		if (!pmu->name[0] || cpus_hold(&pmu->cpus, cpu))
			return pmu;
	return NULL;
}

struct perf_event_attr pmu_attributes(const struct pmu *pmu, struct perf_event_attr attributes)
{
	if (pmu->is_core_kind && is_generic(attributes.type))
		attributes.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	else if (pmu->is_core_kind)
		attributes.type = pmu->type;
	return attributes;
}
