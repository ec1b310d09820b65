#include "source/sampler/cpu_timers.h"

#include <sys/ioctl.h>
#include <sys/sysinfo.h>

#include "base/duration.h"

#define JUDGED_NS (50 * NS_PER_MS)
#define CALM_NS NS_PER_S

/* Waits in each second, for each CPU. A CPU's timer costs about as much as the first of these. */
enum {
	BUSY_RATE = 1500,
	CALM_RATE = 500
};

static void set_enabled(const struct counters *counters, bool is_on)
{
	ARRAY_EACH(counter, counters->opened)
		ioctl(counter->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* They are opened switched off, so that none takes a sample before it has its filter. */
static bool open_timers(struct cpu_timers *timers, const struct task_timers *own, int filter_fd)
{
	struct perf_kind *kind = own->session->kinds.items[own->session->kinds.count - 1];
	struct perf_event_attr attributes = kind->attributes;
	uint64_t id;

	attributes.disabled = attributes.exclude_idle = true;
	ARRAY_EACH(ring, own->rings->mapped) {
		const struct counter timer = { perf_event_open(attributes, -1, ring->cpu, -1),
					       ring->cpu, -1 };

		if (timer.fd < 0)
			return false;
		ARRAY_PUSH(timers->counters.opened, timer);
		if (ioctl(timer.fd, PERF_EVENT_IOC_SET_BPF, filter_fd) < 0 ||
		    ioctl(timer.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ||
		    ioctl(timer.fd, PERF_EVENT_IOC_ID, &id) < 0)
			return false;
		pump_lock(own->pump);
		map_put(&own->session->kinds_by_id, id, kind);
		pump_unlock(own->pump);
	}
	return true;
}

void cpu_timers_tend(struct cpu_timers *timers, const struct task_timers *own,
		     const struct source_context *context, uint64_t now_ns)
{
	const uint64_t elapsed_ns = now_ns - timers->judged_ns,
		       waits = context->kernel_counts.waits;

	if (timers->is_over || elapsed_ns < JUDGED_NS)
		return;

	const uint64_t rate =
		(waits - timers->waits) * NS_PER_S / elapsed_ns / MAX(own->rings->mapped.count, 1);

	timers->judged_ns = now_ns;
	timers->waits = waits;
	timers->busy_ns = rate >= CALM_RATE ? now_ns : timers->busy_ns;

	const bool is_on = context->sample_filter_fd &&
			   (timers->is_on ? now_ns < timers->busy_ns + CALM_NS : rate >= BUSY_RATE);

	if (is_on == timers->is_on ||
	    (!timers->counters.opened.count &&
	     (timers->is_over = !open_timers(timers, own, context->sample_filter_fd))))
		return;
	set_enabled(is_on ? own->counters : &timers->counters, false);
	set_enabled(is_on ? &timers->counters : own->counters, true);
	timers->is_on = is_on;
}

void cpu_timers_halt(struct cpu_timers *timers)
{
	set_enabled(&timers->counters, false);
	timers->is_over = true;
}
