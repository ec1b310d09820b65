#include "source/perf/counters.h"

#include <sys/ioctl.h>

#include "source/return_probes.h"

enum {
	SMALLEST_RING_BYTES = 128 << 10
};

int counters_settle(struct perf_spec *spec, bool is_for_machine, struct error *error)
{
	const int result = spec->attributes.type == PERF_TYPE_TRACEPOINT
				   ? return_probes_check_tracepoint(spec->attributes.config, error)
				   : 0;

	return result < 0 ? result : perf_spec_settle(spec, is_for_machine, error);
}

static int leader_of(const struct counters *leaders, pid_t tid, int cpu)
{
	ARRAY_EACH(leader, leaders->opened)
		if (leader->tid == tid && leader->cpu == cpu)
			return leader->fd;
	return -ESRCH;
}

static int open_on(struct counters *counters, struct perf_event_attr attributes,
		   struct counter_scope scope, int cpu, const struct counters *leaders)
{
	attributes.inherit = scope.threads && scope.inherits;
	attributes.disabled = attributes.enable_on_exec =
		scope.threads && scope.waits_for_exec && !leaders;
	for (size_t i = 0; i < (scope.threads ? scope.threads->pids.count : 1); i++) {
		const pid_t tid = scope.threads ? scope.threads->pids.items[i] : -1;
		const int leader = leaders ? leader_of(leaders, tid, cpu) : -1;
		const int fd =
			leader == -ESRCH ? leader : perf_event_open(attributes, tid, cpu, leader);

		if (fd >= 0)
			ARRAY_PUSH(counters->opened, (struct counter){ fd, cpu, tid });
		else if (fd != -ESRCH)
			return fd;
	}
	return 0;
}

int counters_open(struct counters *counters, struct perf_event_attr attributes,
		  struct counter_scope scope, bool is_per_cpu, const struct counters *leaders)
{
	const struct cpus online = cpus_online();
	int result = 0;

	if (scope.threads && !is_per_cpu && !scope.cpus)
		return open_on(counters, attributes, scope, -1, leaders);
	for (int cpu = 0; result == 0 && cpu < CPU_LIMIT; cpu++)
		if (cpus_hold(&online, cpu) && (!scope.cpus || cpus_hold(scope.cpus, cpu)))
			result = open_on(counters, attributes, scope, cpu, leaders);
	return result;
}

void counters_close(struct counters *counters)
{
	ARRAY_EACH(counter, counters->opened)
		close(counter->fd);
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
