#include "source/counters/counters.h"

#include <sys/ioctl.h>

#include "base/text.h"
#include "kernel/perf_breakpoint.h"
#include "source/tasks/return_probes.h"

enum {
	SMALLEST_RING_BYTES = 128 << 10,
	OPENING_TRIES = 4
};

int counters_settle(struct perf_spec *spec, bool is_for_machine, struct pmus *pmus,
		    struct error *error)
{
	const int result = spec->attributes.type == PERF_TYPE_TRACEPOINT
				   ? return_probes_check_tracepoint(spec->attributes.config, error)
				   : 0;

	return result < 0 ? result : perf_spec_settle(spec, is_for_machine, pmus, error);
}

/* What is being opened. */
struct opening {
	struct counters *counters;
	struct perf_event_attr attributes;
	const struct counters *leaders;
	int cgroup_fd;
};

static int open_one(const struct opening *opening, const struct pmu *pmu, struct counter counter,
		    int leader_fd)
{
	counter.fd = perf_event_open_as(pmu_attributes(pmu, opening->attributes),
					opening->cgroup_fd ? opening->cgroup_fd : counter.tid,
					counter.cpu, leader_fd,
					opening->cgroup_fd ? PERF_FLAG_PID_CGROUP : 0);
	if (counter.fd >= 0)
		ARRAY_PUSH(opening->counters->opened, counter);
	return counter.fd == -ESRCH ? 0 : MIN(counter.fd, 0);
}

/* A software event joins the group of each kind of core, and counts only while that one does. */
static int open_on(const struct opening *opening, const struct pmu *pmu, pid_t tid, int cpu)
{
	const uint32_t kind = pmu->is_core_kind ? pmu->type : 0;
	bool has_thread = false, has_joined = false;
	int result = 0;

	if (!opening->leaders)
		return open_one(opening, pmu, (struct counter){ -1, cpu, tid, kind }, -1);
	ARRAY_EACH(leader, opening->leaders->opened) {
		has_thread |= leader->tid == tid;
		if (result < 0 || leader->tid != tid || leader->cpu != cpu ||
		    (kind && cpu < 0 && leader->core_kind != kind))
			continue;
		result = open_one(opening, pmu, *leader, leader->fd);
		has_joined = true;
	}
	return kind && has_thread && !has_joined ? -EXDEV : result;
}

static int open_for_task(const struct opening *opening, const struct pmus *pmus, pid_t tid,
			 const struct cpus *cpus)
{
	int result = 0;

	for (size_t i = 0; !cpus && result == 0 && i < pmus->count; i++)
		result = open_on(opening, &pmus->items[i], tid, -1);
	for (int cpu = 0; cpus && result == 0 && cpu < CPU_LIMIT; cpu++)
		if (cpus_hold(cpus, cpu))
			result = open_on(opening, pmus_on_cpu(pmus, cpu), tid, cpu);
	return result;
}

static void close_from(struct counters *counters, size_t first)
{
	while (counters->opened.count > first)
		close(counters->opened.items[--counters->opened.count].fd);
}

static int open_for_scope(const struct opening *opening, const struct pmus *pmus,
			  const struct pid_list *threads, const struct cpus *cpus)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < (threads ? threads->pids.count : 1); i++)
		result = open_for_task(opening, pmus, threads ? threads->pids.items[i] : -1, cpus);
	return result;
}

/*
 * A thread's counters are next to each other. Nothing tells whether a thread that began during the
 * opening has inherited them, so all are then opened again.
 */
int counters_open_on(struct counters *counters, struct perf_event_attr attributes,
		     const struct pmus *pmus, struct counter_scope scope, bool is_per_cpu,
		     const struct counters *leaders)
{
	const struct cpus online = cpus_online();
	const size_t before = counters->opened.count;
	const bool may_grow = scope.threads && scope.finds_new_threads && !leaders;
	struct cpus cpus = { 0 };

	attributes.inherit = scope.threads && scope.inherits;
	attributes.disabled = attributes.enable_on_exec =
		scope.threads && scope.waits_for_exec && !leaders;
	counters->is_partial = pmus->is_partial || (leaders && leaders->is_partial);
	is_per_cpu |= !scope.threads || scope.cpus;
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpus_hold(&online, cpu) && (!scope.cpus || cpus_hold(scope.cpus, cpu)) &&
		    pmus_on_cpu(pmus, cpu))
			cpus_add(&cpus, cpu);
	if (pmus->items[0].name[0] && cpus_first(&cpus) < 0)
		return -ENXIO;
	if (may_grow)
		scope.finds_new_threads(scope.targets);
	for (int try = 1;; try++) {
		const int result = open_for_scope(
			&(struct opening){ counters, attributes, leaders, scope.cgroup_fd }, pmus,
			scope.threads, is_per_cpu ? &cpus : NULL);

		if (result < 0 || !may_grow || try == OPENING_TRIES ||
		    !scope.finds_new_threads(scope.targets))
			return result;
		close_from(counters, before);
	}
}

int counters_open(struct counters *counters, struct perf_event_attr attributes,
		  struct counter_scope scope, bool is_per_cpu, const struct counters *leaders)
{
	struct pmus pmus;

	pmus_find(&pmus, &attributes, false);
	return counters_open_on(counters, attributes, &pmus, scope, is_per_cpu, leaders);
}

int counters_explain(int result, const char *verb, const char *name, const struct pmus *pmus,
		     struct error *error)
{
	if (result == -ENXIO)
		return error_set(
			error, ENXIO,
			"cannot %s %s: the PMU %s is on none of the chosen CPUs (its first "
			"is CPU %d)",
			verb, name, pmus->items[0].name, cpus_first(&pmus->items[0].cpus));
	if (result == -EXDEV)
		return error_set(
			error, EXDEV,
			"cannot %s %s in its group: the first event does not count on all of "
			"its kinds of core (give them all one PMU)",
			verb, name);
	if (result == -ENOSPC && text_starts_with(name, PERF_BREAKPOINT_PREFIX))
		return error_set(error, ENOSPC, "cannot %s %s: no debug register is free", verb,
				 name);
	return error_system(error, -result, "cannot %s %s", verb, name);
}

void counters_close(struct counters *counters)
{
	close_from(counters, 0);
	free(counters->opened.items);
	*counters = (struct counters){ 0 };
}

static int map_rings(struct counter_rings *rings, const struct counters *counters, size_t bytes)
{
	ARRAY_EACH(counter, counters->opened) {
		struct counter_ring added = { .fd = counter->fd, .cpu = counter->cpu };
		bool has_one = false;

		ARRAY_EACH(ring, rings->mapped)
			has_one |= ring->cpu == counter->cpu;

		const int result = has_one ? 0 : perf_ring_map(&added.ring, counter->fd, bytes);

		if (result < 0)
			return result;
		if (!has_one)
			ARRAY_PUSH(rings->mapped, added);
	}
	return 0;
}

/* All shrink together, since the limit is on their sum. */
int counter_rings_add(struct counter_rings *rings, const struct counters *counters, size_t bytes)
{
	const size_t before = rings->mapped.count;
	int result;

	for (; (result = map_rings(rings, counters, bytes)) < 0 && bytes > SMALLEST_RING_BYTES;
	     bytes /= 2)
		while (rings->mapped.count > before)
			perf_ring_unmap(&rings->mapped.items[--rings->mapped.count].ring);
	ARRAY_EACH(counter, counters->opened)
		ARRAY_EACH(ring, rings->mapped)
			if (ring->cpu == counter->cpu && ring->fd != counter->fd &&
			    ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
				return -errno;
	return result;
}

void counter_rings_free(struct counter_rings *rings)
{
	ARRAY_EACH(ring, rings->mapped)
		perf_ring_unmap(&ring->ring);
	free(rings->mapped.items);
}
