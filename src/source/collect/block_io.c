/* The counters of each disk, from the sums in the kernel, and the timeline of its requests. */
#include <sys/mman.h>

#include "base/duration.h"
#include "kernel/bpf_ring.h"
#include "kernel/disks.h"
#include "source/collect/module.h"
#include "source/tasks/disk_event.h"
#include "source/tasks/task_names.h"

#define LEVEL_MASK ((UINT64_C(1) << BLOCK_LEVEL_BITS) - 1)

struct disk {
	char *name;
	struct block_disk told;
	uint64_t told_ns; /* or 0 */
};

struct block_io {
	struct polled *module;
	struct block_disk *kernels;
	struct disk **disks; /* by slot; each is made when it is first busy */
	struct block_disk now;
	size_t slots;
	/* The timeline has its own names, by slot, as it is drained on another thread. */
	struct bpf_ring timeline;
	struct pipeline *pipeline;
	char **timeline_names;
};

/* Between two readings. */
struct interval {
	struct polled *module;
	const char *disk;
	const struct block_disk *from, *to;
	uint64_t from_ns, to_ns;
};

static struct disk *disk_at(const struct block_io *state, size_t slot)
{
	if (!state->disks[slot]) {
		state->disks[slot] = memory_zeroed(1, sizeof(struct disk));
		state->disks[slot]->name = disk_describe(state->kernels[slot].device);
	}
	return state->disks[slot];
}

static void take_request(void *context, const void *data, size_t size)
{
	const struct block_io *state = context;
	const struct block_request *request = data;
	struct pipeline *pipeline = state->pipeline;
	char **disk = &state->timeline_names[request->slot];
	char name[TASKS_NAME_BYTES + 1] = { 0 };

	(void)size;
	if (!*disk)
		*disk = disk_describe(state->kernels[request->slot].device);

	const struct event event = disk_event(request, *disk, state->module->clock_offset_ns);

	memcpy(name, request->name, TASKS_NAME_BYTES);
	pipeline_task(pipeline, &(struct task){ request->tid, request->pid, 0, name });
	task_names_complete(pipeline, request->tid);
	pipeline_event(pipeline, &event);
}

static int start(struct polled *module, struct error *error)
{
	struct block_io *state = module->state = memory_zeroed(1, sizeof(*state));
	const size_t slots = module->config->block.max_devices;
	void *mapped = mmap(NULL, slots * sizeof(struct block_disk), PROT_READ | PROT_WRITE,
			    MAP_SHARED, bpf_programs_map(module->programs, "disks"), 0);
	size_t used = 0;

	if (mapped == MAP_FAILED)
		return error_system(error, errno, "cannot map the disks' sums");
	*state = (struct block_io){ module, mapped, memory_zeroed(slots, sizeof(struct disk *)),
				    .slots = slots,
				    .timeline_names = memory_zeroed(slots, sizeof(char *)) };

	const int result =
		bpf_ring_map(&state->timeline, bpf_programs_map(module->programs, "timeline"));

	if (result < 0)
		return error_system(error, -result, "cannot map the timeline's ring");
	ARRAY_EACH(name, module->config->block.devices.names) {
		const uint64_t device = disk_find(*name);
		size_t slot = 0;

		while (slot < used && state->kernels[slot].device != device)
			slot++;
		if (!device || slot == slots) {
			notice("block_io leaves out %s: %s", *name,
			       device ? "there are more than max_devices"
				      : "there is no such disk");
		} else if (slot == used) {
			state->kernels[used].device = device;
			disk_at(state, used++);
		}
	}
	return module->config->block.devices.names.count && !used
		       ? error_set(error, ENODEV, "none of its devices is there")
		       : 0;
}

static void put(const struct interval *interval, const char *first, const char *second,
		struct series_point point)
{
	SCOPED char *name = string_format("%s%s%s", first, second, point.name);

	point.name = name;
	readings_put_point(&interval->module->readings,
			   (struct series_owner){ "host", 0, interval->disk }, interval->to_ns,
			   point);
}

static bool has_metric(const struct interval *interval, enum block_metric metric)
{
	return interval->module->config->block.metrics >> metric & 1;
}

/* The middle of its bucket. */
static double percentile_ns(const uint32_t *from, const uint32_t *to, uint64_t percent)
{
	enum {
		STEPS = 1 << BLOCK_STEP_BITS
	};
	uint64_t count = 0, seen = 0;
	size_t bucket = 0;

	for (size_t i = 0; i < BLOCK_BUCKETS; i++)
		count += to[i] - from[i];
	while (bucket + 1 < BLOCK_BUCKETS &&
	       100 * (seen += to[bucket] - from[bucket]) < percent * count)
		bucket++;

	const size_t octave = bucket < 2UL * STEPS ? 0 : bucket / STEPS - 1;

	return ((double)(bucket - octave * STEPS) + 0.5) *
	       (double)(UINT64_C(1) << (octave + BLOCK_UNIT_BITS));
}

static void put_latency(const struct interval *interval, const char *operation, const char *part,
			double average_ns, const uint32_t *from, const uint32_t *to)
{
	static const struct {
		const char *name;
		uint64_t percent;
	} percentiles[] = { { "p50", 50 }, { "p95", 95 }, { "p99", 99 } };

	put(interval, operation, part,
	    (struct series_point){ "avg", "us", "level", average_ns / NS_PER_US });
	for (size_t i = 0; from && i < COUNT_OF(percentiles); i++)
		put(interval, operation, part,
		    (struct series_point){ percentiles[i].name, "us", "level",
					   percentile_ns(from, to, percentiles[i].percent) /
						   NS_PER_US });
}

static void put_operation(const struct interval *interval, size_t index)
{
	const struct block_sums *from = &interval->from->of[index], *to = &interval->to->of[index];
	const char *name = block_operation_names[index];
	const double seconds =
		(double)MAX(interval->to_ns - interval->from_ns, 1) / (double)NS_PER_S;
	const double requests = (double)(to->requests - from->requests),
		     service_ns = (double)(to->service_ns - from->service_ns),
		     total_ns = (double)(to->total_ns - from->total_ns);

	if (has_metric(interval, METRIC_THROUGHPUT))
		put(interval, name, "_",
		    (struct series_point){ "throughput", "bytes/s", "level",
					   (double)(to->bytes - from->bytes) / seconds });
	if (has_metric(interval, METRIC_IOPS))
		put(interval, name, "_",
		    (struct series_point){ "iops", "ops/s", "level", requests / seconds });
	if (has_metric(interval, METRIC_BLOCK_ERRORS))
		put(interval, name, "_",
		    (struct series_point){ "errors", "count", "total", (double)to->errors });
	if (!has_metric(interval, METRIC_LATENCY) || requests < 1)
		return;
	put_latency(interval, name, "_queue_latency_", MAX(total_ns - service_ns, 0) / requests,
		    NULL, NULL);
	put_latency(interval, name, "_service_latency_", service_ns / requests, from->service,
		    to->service);
	put_latency(interval, name, "_total_latency_", total_ns / requests, from->total, to->total);
}

/* See struct block_gauge. A change just after the clock was read can make it slightly negative. */
static double average_of(const struct interval *interval, uint64_t from, uint64_t to)
{
	const uint64_t offset_ns = (uint64_t)interval->module->clock_offset_ns;
	const uint64_t before = (from >> BLOCK_LEVEL_BITS) +
				(from & LEVEL_MASK) * (interval->from_ns - offset_ns),
		       after = (to >> BLOCK_LEVEL_BITS) +
			       (to & LEVEL_MASK) * (interval->to_ns - offset_ns);
	const int64_t area = (int64_t)((after - before) << BLOCK_LEVEL_BITS) >> BLOCK_LEVEL_BITS;

	return (double)MAX(area, 0) / (double)MAX(interval->to_ns - interval->from_ns, 1);
}

static void put_gauge(const struct interval *interval, const char *name, const char *share_name,
		      const struct block_gauge *from, const struct block_gauge *to)
{
	const double share = average_of(interval, from->is_above_zero, to->is_above_zero);
	const uint64_t level = to->level & LEVEL_MASK;

	put(interval, "", "",
	    (struct series_point){ share_name, "%", "level", 100 * MIN(share, 1) });
	put(interval, "", "", (struct series_point){ name, "requests", "level", (double)level });
	put(interval, "average", "_",
	    (struct series_point){ name, "requests", "level",
				   average_of(interval, from->level, to->level) });
	put(interval, "max", "_",
	    (struct series_point){ name, "requests", "level",
				   (double)MAX(to->most, from->level & LEVEL_MASK) });
}

static void put_interval(const struct interval *interval)
{
	const struct block_disk *from = interval->from, *to = interval->to;

	for (size_t i = 0; i < BLOCK_OPERATIONS; i++)
		if (interval->module->config->block.operations >> i & 1)
			put_operation(interval, i);
	if (has_metric(interval, METRIC_SATURATION)) {
		put_gauge(interval, "inflight", "busy_percent", &from->issued, &to->issued);
		put_gauge(interval, "queued", "saturated_percent", &from->queued, &to->queued);
	}
	if (has_metric(interval, METRIC_BLOCK_ERRORS)) {
		put(interval, "", "",
		    (struct series_point){ "requeues", "count", "total", (double)to->requeues });
		put(interval, "", "",
		    (struct series_point){ "lost_requests", "count", "total",
					   (double)to->lost_requests });
	}
	if (interval->module->config->block.timeline)
		put(interval, "", "",
		    (struct series_point){ "timeline_drops", "count", "total",
					   (double)to->timeline_drops });
}

static void tell_loss(const struct interval *interval, uint64_t count, const char *what,
		      const char *reason)
{
	if (count)
		readings_put_loss(&interval->module->readings, interval->from_ns,
				  interval->to_ns - interval->from_ns, count, what, reason);
}

static void read_disk(struct block_io *state, size_t slot, uint64_t now_ns)
{
	struct block_disk *kernels = &state->kernels[slot];

	if (!state->disks[slot] && !kernels->issued.level && !kernels->queued.level &&
	    !kernels->lost_requests)
		return;
	state->now = *kernels;
	kernels->issued.most = kernels->queued.most = 0;

	struct disk *disk = disk_at(state, slot);
	const uint64_t before_ns = state->module->read_ns;
	const struct interval interval = { state->module, disk->name, &disk->told,
					   &state->now,	  before_ns,  now_ns };

	if (!disk->told_ns)
		put_interval(&(struct interval){ state->module, disk->name, &disk->told,
						 &disk->told, before_ns, before_ns });
	put_interval(&interval);
	tell_loss(&interval, state->now.lost_requests - disk->told.lost_requests, "block requests",
		  "there were more than max_requests, or their ends were not seen");
	tell_loss(&interval, state->now.timeline_drops - disk->told.timeline_drops,
		  "slices of block requests", "the timeline's ring was full");
	disk->told = state->now;
	disk->told_ns = now_ns;
}

static void drain(struct polled *module, struct pipeline *pipeline)
{
	struct block_io *state = module->state;

	state->pipeline = pipeline;
	bpf_ring_read(&state->timeline, SIZE_MAX, take_request, state);
}

static void read_all(struct polled *module, uint64_t now_ns, bool is_last)
{
	struct block_io *state = module->state;

	(void)is_last;
	for (size_t slot = 0; slot < state->slots && state->kernels[slot].device; slot++)
		read_disk(state, slot, now_ns);
}

static void destroy(struct polled *module)
{
	struct block_io *state = module->state;

	for (size_t slot = 0; slot < state->slots; slot++) {
		if (state->disks[slot])
			free(state->disks[slot]->name);
		free(state->disks[slot]);
		free(state->timeline_names[slot]);
	}
	if (state->kernels)
		munmap(state->kernels, state->slots * sizeof(struct block_disk));
	bpf_ring_unmap(&state->timeline);
	free(state->disks);
	free(state->timeline_names);
}

const struct module_type block_io_module = { MODULE_BLOCK, start, read_all, drain, destroy };
