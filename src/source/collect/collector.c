/* The source that runs the modules which a configuration names. */
#include <bpf/bpf.h>
#include <inttypes.h>
#include <sched.h>

#include "base/duration.h"
#include "event/clock.h"
#include "kernel/bpf_ring.h"
#include "source/collect/apps.h"
#include "source/collect/programs.h"
#include "source/collect/ticker.h"
#include "source/languages/languages.h"
#include "source/sampler/sampler.h"
#include "source/source.h"
#include "source/tasks/ring_losses.h"

#define POLL_NS (20 * NS_PER_MS)
#define BIT(module) (1U << (module))

enum {
	DRAIN_RECORDS = 16384,
	SAMPLE_UNIT_BYTES = 256,
	SMALLEST_SAMPLE_RING_BYTES = 128 << 10,
	LARGEST_SAMPLE_RING_BYTES = 1 << 30
};

static const struct module_type *const types[] = { &cpu_util_module, &nettrack_module,
						   &block_io_module, &perfcounter_module };

struct collector {
	struct source_context *context;
	struct collect_config *config;
	uint64_t due_ns;
	uint32_t modules; /* those that are on */
	struct event_sink sink;
	struct tasks_options task_options;
	struct task_records records;
	struct ring_losses losses;
	struct bpf_programs programs;
	struct bpf_ring ring;
	struct perf_specs sampled;
	struct sampler *sampler;
	struct apps *apps; /* or NULL */
	struct ticker *ticker;
	bool is_running;
};

/* For `weft record`, every module must run. Otherwise one that cannot is a notice. */
static int drop(struct collector *collector, uint32_t modules, int result, struct error *error)
{
	const struct error cause = *error;
	SCOPED struct buffer names = { 0 };

	for (unsigned module = 0; module < MODULE_COUNT; module++)
		if (modules & collector->modules & BIT(module))
			buffer_printf(&names, "%s%s", names.size ? ", " : "", module_names[module]);
	collector->modules &= ~modules;
	error_set(error, -result, "cannot run %s: %s", buffer_string(&names), cause.text);
	if (collector->context->holds_programs ||
	    (!collector->modules && !collector->config->users.count))
		return result;
	notice("%s", error->text);
	return 0;
}

static bool has_scope(const struct collector *collector)
{
	return !collector->context->targets->is_machine;
}

/* With pids alone, the profiler follows those processes itself. */
static bool profiler_needs_filter(const struct collector *collector)
{
	const struct collect_config *config = collector->config;

	return collect_config_names(config, MODULE_PROFILER)->names.count ||
	       (has_scope(collector) && collect_is_filtered(config, MODULE_PROFILER));
}

static uint32_t modules_of_bpf(const struct collector *collector)
{
	return collector->modules & ~BIT(MODULE_COUNTERS) &
	       ~(profiler_needs_filter(collector) ? 0 : BIT(MODULE_PROFILER));
}

static void take_record(void *context, const void *data, size_t size)
{
	struct collector *collector = context;
	const struct tasks_head *head = data;
	struct tasks_life life;

	if (head->kind == TASKS_LOSS) {
		ring_losses_tell(&collector->losses, data);
	} else if (head->kind != TASKS_OFF_CPU && collector->context->has_tasks) {
		life = *(const struct tasks_life *)data;
		life.head.kind = TASKS_NAME;
		task_records_write(&collector->records, &life, sizeof(life));
	} else {
		task_records_write(&collector->records, data, size);
	}
	collector->losses.latest_ns =
		MAX(collector->losses.latest_ns, MAX(head->start_ns, head->end_ns));
}

static int load(struct collector *collector, uint32_t modules)
{
	const int result = collect_programs_load(&collector->programs, collector->config, modules,
						 has_scope(collector));

	return result < 0 ? result : bpf_programs_attach(&collector->programs);
}

/* If the kernel refuses them together, each is tried alone to find which it refuses. */
static int start_programs(struct collector *collector, struct error *error)
{
	int result = load(collector, modules_of_bpf(collector)), alone;

	for (unsigned module = 0; result < 0 && result != -EPERM && module < MODULE_COUNT; module++)
		if ((modules_of_bpf(collector) & BIT(module)) &&
		    (alone = load(collector, BIT(module))) < 0 &&
		    drop(collector, BIT(module),
			 collect_programs_explain(alone, BIT(module), error), error) < 0)
			return alone;
	if (result < 0 && result != -EPERM && modules_of_bpf(collector))
		result = load(collector, modules_of_bpf(collector));
	if (result == 0)
		result = bpf_ring_map(&collector->ring,
				      bpf_programs_map(&collector->programs, "records"));
	if (result == 0)
		return 0;
	bpf_programs_free(&collector->programs);
	return modules_of_bpf(collector)
		       ? drop(collector, modules_of_bpf(collector),
			      bpf_programs_explain(result, "BPF failed", error), error)
		       : 0;
}

static int start_profiler(struct collector *collector, struct error *error)
{
	const struct collect_config *config = collector->config;
	const struct module_config *own = &config->modules[MODULE_PROFILER];
	struct counter_scope scope = collector->context->scope;
	SCOPED struct pid_list threads = { 0 };
	struct sampler_options options = { &collector->sampled,
					   own->frequency,
					   .clock = CLOCK_MONOTONIC,
					   .stacks = STACKS_DWARF,
					   .stack_bytes = SAMPLER_STACK_LIMIT,
					   .ring_bytes = SMALLEST_SAMPLE_RING_BYTES,
					   .skips_kernel_frames = !config->profiler.kernel_samples,
					   .skips_user_frames = !config->profiler.user_samples,
					   .skips_debug_files = !config->profiler.debug_syms,
					   .skips_proc_files = !config->profiler.map_files,
					   .reads_jit_maps = config->profiler.perf_map,
					   .languages = languages_of(collector->context) };

	while (options.ring_bytes <
	       MIN(own->ringbuf * SAMPLE_UNIT_BYTES, LARGEST_SAMPLE_RING_BYTES))
		options.ring_bytes *= 2;
	if (profiler_needs_filter(collector)) {
		options.filter_fd = bpf_program__fd(
			bpf_object__find_program_by_name(collector->programs.object, "on_sample"));
		languages_serve(options.languages,
				bpf_programs_map(&collector->programs, "sample_walker"));
	} else if (own->pids.pids.count) {
		ARRAY_EACH(pid, own->pids.pids)
			proc_list_tasks(*pid, &threads);
		scope = (struct counter_scope){ &threads, true };
	}
	perf_specs_add(&collector->sampled, "cpu-clock", error);
	collector->sampled.events.items[0].attributes.exclude_idle = true;

	const int result = sampler_start(&options, scope, collector->sink.pipeline,
					 &collector->sampler, error);

	if (result == 0)
		return 0;
	sampler_destroy(collector->sampler);
	collector->sampler = NULL;
	return drop(collector, BIT(MODULE_PROFILER), result, error);
}

static int start_polled(struct collector *collector, const struct module_type *type,
			struct error *error)
{
	const struct polled given = { collector->config, &collector->programs,
				      collector->context->scope,
				      collector->records.clock_offset_ns };
	const int result = ticker_add(collector->ticker, type, given, error);

	return result < 0 ? drop(collector, BIT(type->id), result, error) : 0;
}

/*
 * At first each CPU has one spare entry for the map, and it gets more only after it has used that.
 * A context switch may need two, and cannot wait.
 */
static void stock_waits(const struct collector *collector)
{
	const int waits = bpf_programs_map(&collector->programs, "waits");
	const uint32_t no_task = UINT32_MAX;

	if (bpf_map_update_elem(waits, &no_task, &(struct collect_wait){ 0 }, BPF_ANY) == 0)
		bpf_map_delete_elem(waits, &no_task);
}

/* `visit` may be NULL. */
static void visit_cpus(const struct collector *collector, void (*visit)(const struct collector *))
{
	cpu_set_t own, one;

	if (sched_getaffinity(0, sizeof(own), &own) < 0)
		return;
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (CPU_ISSET(cpu, &own) && sched_setaffinity(0, sizeof(one), &one) == 0 && visit)
			visit(collector);
	}
	sched_setaffinity(0, sizeof(own), &own);
}

static void warn_of_config(const struct collect_config *config)
{
	struct proc_task task;

	for (unsigned module = 0; module < MODULE_COUNT; module++)
		ARRAY_EACH(pid, config->modules[module].pids.pids)
			if (proc_task_read(*pid, &task) < 0 || task.pid != *pid)
				notice("%s: there is no process %d", module_names[module], *pid);
}

static int begin(struct collector *collector, struct error *error)
{
	const bool finds_running = !collector->context->scope.waits_for_exec;

	if ((collector->modules & BIT(MODULE_SCHED)) && finds_running)
		visit_cpus(collector, stock_waits);

	const uint64_t now_ns = clock_now_ns();
	SCOPED struct buffer names = { 0 };

	for (unsigned module = 0; module < MODULE_COUNT; module++)
		if (collector->modules & BIT(module))
			buffer_printf(&names, "%s%s", names.size ? "," : "", module_names[module]);
	pipeline_property(collector->sink.pipeline, "collect.modules", "%s", buffer_string(&names));
	collector->losses.latest_ns = now_ns - (uint64_t)collector->records.clock_offset_ns;
	if (collector->programs.control)
		collector->programs.control->start_ns = collector->losses.latest_ns;
	/* A thread is first seen at a context switch, so weft causes one on each CPU. */
	if ((collector->modules & (BIT(MODULE_CPU) | BIT(MODULE_SCHED))) && finds_running)
		visit_cpus(collector, NULL);
	collector->is_running = true;
	return ticker_start(collector->ticker, now_ns, error);
}

static void select_process(const struct collector *collector, pid_t pid)
{
	if (collector->ring.read)
		collect_programs_select(
			&collector->programs, collector->config, pid,
			collector->modules & BIT(MODULE_TRACKER) ? collector->sink.pipeline : NULL);
}

static int enter(void *source, const struct source_process *process, struct error *error)
{
	(void)error;
	if (process->way == PROCESS_ATTACHED)
		select_process(source, process->pid);
	return 0;
}

static int open_collector(struct source_context *context, void **source, struct error *error)
{
	struct collect_config *config = context->options->collector;
	struct pipeline *pipeline = context->sink.pipeline;
	const struct pid_list *processes = context->processes;

	if (!config)
		return 0;

	struct collector *collector = *source = memory_zeroed(1, sizeof(*collector));
	int result = 0;

	collector->context = context;
	collector->config = config;
	collector->sink.pipeline = pipeline;
	collector->ticker = ticker_create(pipeline);
	task_records_init(&collector->records, &collector->task_options, &collector->sink);
	collector->losses = (struct ring_losses){
		&collector->records, processes->pids.count ? (uint32_t)processes->pids.items[0] : 0
	};
	for (unsigned module = 0; module < MODULE_COUNT; module++)
		collector->modules |= config->modules[module].is_on ? BIT(module) : 0;
	warn_of_config(config);
	if (!collector->modules && !config->users.count)
		return error_set(
			error, EINVAL,
			"the configuration turns no module on (see `weft collect --print-config`)");
	if (modules_of_bpf(collector))
		result = start_programs(collector, error);
	if (!has_scope(collector))
		select_process(collector, 0);
	ARRAY_EACH(pid, processes->pids)
		select_process(collector, *pid);
	if (result == 0 && (collector->modules & BIT(MODULE_PROFILER)))
		result = start_profiler(collector, error);
	for (size_t i = 0; result == 0 && i < COUNT_OF(types); i++)
		if (collector->modules & BIT(types[i]->id))
			result = start_polled(collector, types[i], error);
	if (result == 0 && config->users.count)
		collector->apps = apps_start(config, pipeline);
	if (collector->apps && !collector->modules && !context->holds_programs &&
	    apps_all_refuse(collector->apps))
		return error_set(error, ECONNREFUSED, "there is nothing to collect");
	return result < 0 ? result : begin(collector, error);
}

/* Returns whether more is likely to be waiting. */
static bool drain_records(struct collector *collector)
{
	struct tasks_loss loss = ring_losses_now(&collector->losses, &collector->programs);

	if (bpf_ring_read(&collector->ring, DRAIN_RECORDS, take_record, collector))
		return true;
	take_record(collector, &loss, sizeof(loss));
	return false;
}

static uint64_t drain(void *source, uint64_t now_ns)
{
	struct collector *collector = source;

	if (now_ns < collector->due_ns)
		return collector->due_ns;

	const uint64_t apps_ns = collector->apps ? apps_step(collector->apps, now_ns) : UINT64_MAX;

	ticker_drain(collector->ticker);

	const bool has_records = collector->ring.read && drain_records(collector),
		   has_samples = collector->sampler && sampler_drain(collector->sampler);

	return collector->due_ns =
		       has_records || has_samples ? now_ns : MIN(apps_ns, now_ns + POLL_NS);
}

static bool write_unfinished(void *context, const void *key, const void *value)
{
	struct collector *collector = context;
	struct collect_wait wait = *(const struct collect_wait *)value;

	(void)key;
	wait.off_cpu.head.end_ns = collector->losses.latest_ns;
	if (wait.off_cpu.head.start_ns && !wait.off_cpu.head.flags) {
		wait.off_cpu.head.flags = TASKS_UNFINISHED;
		task_records_write(&collector->records, &wait, sizeof(wait));
	}
	return false;
}

static void take_last(struct collector *collector)
{
	apps_destroy(collector->apps);
	collector->apps = NULL;
	ticker_stop(collector->ticker);
	pipeline_property(collector->sink.pipeline, "collect.end_ns", "%" PRIu64, clock_now_ns());
	bpf_programs_detach(&collector->programs);
	sampler_stop(collector->sampler);
	if (!collector->ring.read)
		return;
	while (drain_records(collector))
		continue;
	bpf_programs_each(&collector->programs, "waits", write_unfinished, collector);
	ring_losses_tell_skipped(&collector->losses, &collector->programs);
}

static void stop(void *source, enum source_ending ending)
{
	struct collector *collector = source;

	(void)ending;
	if (collector->is_running)
		take_last(collector);
	apps_destroy(collector->apps);
	sampler_destroy(collector->sampler);
	ticker_destroy(collector->ticker);
	bpf_ring_unmap(&collector->ring);
	bpf_programs_free(&collector->programs);
	task_records_free(&collector->records);
	perf_specs_free(&collector->sampled);
	free(collector);
}

const struct source_type collector_source = { open_collector, enter, .drain = drain, .stop = stop };
