/* Each thread's time on the CPU, and inside syscalls, as a share of each interval. */
#include "base/duration.h"
#include "source/collect/module.h"
#include "source/collect/programs.h"

/*
 * A new thread's timer always starts with a whole period, so its first few samples find the same
 * places in every thread that does the same job. They are no fair draw.
 */
#define FEWEST_SAMPLES 10
/* A thread that runs this long with no sample has lost its timer, as a setuid program does. */
#define MAX_UNSAMPLED_NS (20 * NS_PER_MS)
/* What is left of a thread's time at its end is no loss up to this: the two clocks differ a little.
 */
#define MAX_UNTOLD_NS (20 * NS_PER_MS)

struct thread {
	uint64_t base_ns, cpu_ns, kernel_ns; /* the last two have been told */
	uint64_t samples, kernel_samples;    /* and so have these */
	uint64_t unsampled_ns;
	uint64_t cpu_point_ns, kernel_point_ns; /* when each track had its last point */
	bool was_busy;
};

struct cpu_util {
	struct map threads;
	struct polled *module;
	uint64_t now_ns;
	uint64_t cpu_ns, unsplit_ns; /* of all threads; the second has no kernel_time */
	bool is_sampled, is_last;
};

static int start(struct polled *module, struct error *error)
{
	const int result = collect_programs_sample_usage(module->programs, module->scope);
	const struct cpu_util state = { .module = module, .is_sampled = result > 0 };

	module->state = memory_copy(&state, sizeof(state));
	return result < 0 ? error_system(error, -result, "cannot start its timer") : 0;
}

/* A track that was idle gets a zero first, to mark where the interval starts. */
static void put_share(struct cpu_util *state, uint32_t tid, const char *name, uint64_t *point_ns,
		      uint64_t busy_ns)
{
	struct polled *module = state->module;
	const struct series_owner owner = { "thread", tid, "" };
	struct series_point point = { name, "%", "level", 0 };

	if (*point_ns != module->read_ns)
		readings_put_point(&module->readings, owner, module->read_ns, point);
	point.value = 100 * (double)busy_ns / (double)MAX(state->now_ns - module->read_ns, 1);
	readings_put_point(&module->readings, owner, *point_ns = state->now_ns, point);
}

/* A running thread's time is an estimate, and what was too much or too little goes to the next
 * interval. */
static uint64_t take(uint64_t *told_ns, uint64_t total_ns, uint64_t since_ns, uint64_t now_ns,
		     uint64_t most_ns)
{
	total_ns += since_ns && since_ns < now_ns ? now_ns - since_ns : 0;

	const uint64_t taken_ns = MIN(total_ns - MIN(total_ns, *told_ns), most_ns);

	*told_ns += taken_ns;
	return taken_ns;
}

/*
 * An interval with no sample takes the share of the thread's life so far. Returns false if there is
 * nothing to go by.
 */
static bool estimate_kernel_ns(struct thread *thread, const struct collect_usage *usage,
			       uint64_t cpu_ns, uint64_t *kernel_ns)
{
	const uint64_t samples = usage->samples - thread->samples,
		       kernel_samples = usage->kernel_samples - thread->kernel_samples;

	thread->samples = usage->samples;
	thread->kernel_samples = usage->kernel_samples;
	thread->unsampled_ns = samples ? 0 : thread->unsampled_ns + cpu_ns;
	if (usage->samples < FEWEST_SAMPLES || thread->unsampled_ns > MAX_UNSAMPLED_NS)
		return false;

	const double share = samples ? (double)kernel_samples / (double)samples
				     : (double)usage->kernel_samples / (double)usage->samples;

	*kernel_ns = (uint64_t)(MIN(share, 1) * (double)cpu_ns);
	return true;
}

static bool visit(void *context, const void *key, const void *value)
{
	struct cpu_util *state = context;
	struct polled *module = state->module;
	const struct collect_usage *usage = value;
	const uint64_t id = *(const uint32_t *)key,
		       span_ns = MAX(state->now_ns - module->read_ns, 1);
	const uint64_t kernel_now_ns = state->now_ns - (uint64_t)module->clock_offset_ns;
	struct thread *thread = map_ensure(&state->threads, id, sizeof(*thread));
	char name[TASKS_NAME_BYTES + 1] = { 0 };

	if (thread->base_ns != usage->base_ns)
		*thread = (struct thread){ usage->base_ns };

	const uint64_t cpu_ns =
		take(&thread->cpu_ns, usage->runtime_ns, usage->running_ns, kernel_now_ns, span_ns);
	uint64_t kernel_ns = take(&thread->kernel_ns, usage->kernel_ns, usage->in_kernel_ns,
				  kernel_now_ns, cpu_ns);
	const bool has_kernel_ns =
		!state->is_sampled || estimate_kernel_ns(thread, usage, cpu_ns, &kernel_ns);

	state->cpu_ns += cpu_ns;
	state->unsplit_ns += has_kernel_ns ? 0 : cpu_ns;
	if (cpu_ns) {
		memcpy(name, usage->name, TASKS_NAME_BYTES);
		readings_put_task(&module->readings,
				  &(struct task){ usage->tid, usage->pid, 0, name });
	}
	if (cpu_ns || thread->was_busy) {
		put_share(state, usage->tid, "cpu_time", &thread->cpu_point_ns, cpu_ns);
		if (has_kernel_ns)
			put_share(state, usage->tid, "kernel_time", &thread->kernel_point_ns,
				  kernel_ns);
	}
	thread->was_busy = cpu_ns;
	if (state->is_last && usage->runtime_ns > thread->cpu_ns + MAX_UNTOLD_NS)
		readings_put_loss(&module->readings, state->now_ns, 0,
				  (usage->runtime_ns - thread->cpu_ns) / NS_PER_MS,
				  "ms of cpu_time", "the kernel told of it too late to show");
	if (!usage->has_ended || cpu_ns)
		return false;
	free(map_remove(&state->threads, id));
	return true;
}

static void read_all(struct polled *module, uint64_t now_ns, bool is_last)
{
	struct cpu_util *state = module->state;

	state->now_ns = now_ns;
	state->is_last = is_last;
	bpf_programs_each(module->programs, "usages", visit, state);
	if (is_last && state->unsplit_ns > MAX(state->cpu_ns / 10, NS_PER_S / 10))
		notice("cpu_util has no kernel_time for %.0f%% of the CPU time, whose threads had "
		       "too few samples; set exact_kernel_time = true to get it",
		       100 * (double)state->unsplit_ns / (double)state->cpu_ns);
}

static void destroy(struct polled *module)
{
	map_free(&((struct cpu_util *)module->state)->threads, free);
}

const struct module_type cpu_util_module = { MODULE_CPU, start, read_all, NULL, destroy };
