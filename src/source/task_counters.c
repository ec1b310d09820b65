#include "source/task_counters.h"

#include "kernel/cpus.h"

static int open_on(struct counters *counters, struct perf_event_attr attributes,
		   struct counter_scope scope, int cpu)
{
	attributes.inherit = scope.threads && scope.inherits;
	for (size_t i = 0; i < (scope.threads ? scope.threads->pids.count : 1); i++) {
		const int fd = perf_event_open(
			attributes, scope.threads ? scope.threads->pids.items[i] : -1, cpu, -1);

		if (fd >= 0)
			ARRAY_PUSH(counters->opened, (struct counter){ fd, cpu });
		else if (fd != -ESRCH)
			return fd;
	}
	return 0;
}

int counters_open(struct counters *counters, struct perf_event_attr attributes,
		  struct counter_scope scope, bool has_ring)
{
	const struct cpus online = cpus_online();
	int result = 0;

	if (scope.threads && !has_ring)
		return open_on(counters, attributes, scope, -1);
	for (int cpu = 0; result == 0 && cpu < CPU_LIMIT; cpu++)
		if (cpus_hold(&online, cpu))
			result = open_on(counters, attributes, scope, cpu);
	return result;
}

void counters_close(struct counters *counters)
{
	ARRAY_EACH(counter, counters->opened)
		close(counter->fd);
	free(counters->opened.items);
	*counters = (struct counters){ 0 };
}
