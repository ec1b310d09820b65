/*
 * The change of each counter on each CPU. A point is a change and no rate, so a late one would look
 * like a burst. The recorder can be busy with debug information for many ticks, so a thread keeps
 * the time, and its points wait in a queue.
 */
#include "base/duration.h"
#include "base/thread.h"
#include "event/clock.h"
#include "kernel/futex.h"
#include "source/collect/module.h"
#include "source/perf/tallies.h"

struct point {
	uint64_t time_ns;
	double value;
	int cpu;
	uint32_t event; /* its index; the first that is not shown stands for the ipc */
};

struct queue {
	ARRAY(struct point) points;
	uint64_t missed_ticks, first_missed_ns, last_missed_ns;
};

struct perfcounter {
	struct tallies tallies;
	size_t shown; /* the two after these are for the ipc */
	struct cpus cpus;
	size_t tick_points, limit_points;
	uint64_t start_ns, interval_ns;
	pthread_t thread;
	pthread_mutex_t lock;
	struct queue queue;
	uint32_t is_running;
};

static void queue_cpu(struct perfcounter *state, int cpu, uint64_t now_ns)
{
	const struct tallied_event *events = state->tallies.events.items;

	for (uint32_t i = 0; i < state->shown; i++) {
		const struct tally change = tallies_sum(&events[i], cpu);

		/* One that never had the hardware has no value, which is not a zero. */
		if (events[i].counters.opened.count && (change.running_ns || !change.enabled_ns))
			ARRAY_PUSH(state->queue.points,
				   (struct point){ now_ns, change.value, cpu, i });
	}
	if (state->tallies.events.count == state->shown ||
	    !events[state->shown + 1].counters.opened.count)
		return;

	const double cycles = tallies_sum(&events[state->shown], cpu).value,
		     instructions = tallies_sum(&events[state->shown + 1], cpu).value;

	if (cycles > 0)
		ARRAY_PUSH(state->queue.points, (struct point){ now_ns, instructions / cycles, cpu,
								(uint32_t)state->shown });
}

static void queue_reading(struct perfcounter *state, uint64_t now_ns)
{
	const size_t before = state->queue.points.count;

	tallies_read(&state->tallies);
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpus_hold(&state->cpus, cpu))
			queue_cpu(state, cpu, now_ns);
	state->tick_points = state->queue.points.count - before;
}

/* A tick that finds no room reads nothing, so its counts go to the next. One always fits. */
static void tick(struct perfcounter *state, uint64_t now_ns)
{
	struct queue *queue = &state->queue;

	pthread_mutex_lock(&state->lock);
	if (!queue->points.count ||
	    queue->points.count + state->tick_points <= state->limit_points) {
		queue_reading(state, now_ns);
	} else {
		queue->first_missed_ns = queue->missed_ticks++ ? queue->first_missed_ns : now_ns;
		queue->last_missed_ns = now_ns;
	}
	pthread_mutex_unlock(&state->lock);
}

static void *run(void *context)
{
	struct perfcounter *state = context;
	uint64_t due_ns = state->start_ns + state->interval_ns;

	while (__atomic_load_n(&state->is_running, __ATOMIC_ACQUIRE)) {
		const uint64_t now_ns = clock_now_ns();

		if (now_ns < due_ns) {
			futex_wait_any(&(struct futex_watch){ &state->is_running, true }, 1,
				       due_ns - now_ns);
			continue;
		}
		tick(state, now_ns);
		due_ns = now_ns - (now_ns - due_ns) % state->interval_ns + state->interval_ns;
	}
	return NULL;
}

static int open_counters(struct polled *module, struct error *error)
{
	struct perfcounter *state = module->state;
	struct counter_list *list = &module->config->counters;
	size_t working = 0;

	state->shown = list->specs.events.count;
	if (list->has_ipc)
		perf_specs_add(&list->specs, "{cycles,instructions}", error);

	const int result = tallies_open(&state->tallies, &list->specs, module->scope, true, error);

	for (size_t i = 0; result == 0 && i < state->tallies.events.count; i++) {
		const struct tallied_event *event = &state->tallies.events.items[i];

		working += !event->problem.text[0];
		if (event->problem.text[0] && i <= state->shown)
			notice("%s: %s",
			       i < state->shown ? "perfcounter" : "perfcounter has no ipc",
			       event->problem.text);
		ARRAY_EACH(counter, event->counters.opened)
			cpus_add(&state->cpus, counter->cpu);
	}
	return result == 0 && !working
		       ? error_set(error, ENOTSUP, "this machine has none of its counters")
		       : result;
}

static int start(struct polled *module, struct error *error)
{
	const struct module_config *own = &module->config->modules[MODULE_COUNTERS];
	struct perfcounter *state = module->state = memory_copy(
		&(struct perfcounter){ .limit_points = own->ringbuf / sizeof(struct point),
				       .interval_ns = NS_PER_S / own->frequency,
				       .lock = PTHREAD_MUTEX_INITIALIZER },
		sizeof(*state));
	int result = open_counters(module, error);

	if (result < 0)
		return result;
	state->start_ns = clock_now_ns();
	tallies_read(&state->tallies);
	state->is_running = true;
	if ((result = thread_start(&state->thread, run, state)) == 0)
		return 0;
	state->is_running = false;
	return error_system(error, -result, "cannot start a thread");
}

static void put(struct polled *module, const struct point *point)
{
	const struct perfcounter *state = module->state;
	const struct perf_spec *spec = state->tallies.events.items[point->event].spec;
	const bool is_ipc = point->event == state->shown;
	char *name = string_format("%s #%d", is_ipc ? "ipc" : spec->name, point->cpu);

	series_put(
		&module->series, (struct series_owner){ "host", 0, "CPU counters" }, point->time_ns,
		is_ipc ? (struct series_point){ name, "instructions/cycle", "level", point->value }
		       : (struct series_point){ name, perf_spec_is_clock(spec) ? "ns" : "count",
						"change", point->value });
	free(name);
}

static void drain(struct polled *module)
{
	struct perfcounter *state = module->state;

	pthread_mutex_lock(&state->lock);

	const struct queue taken = state->queue;

	state->queue = (struct queue){ 0 };
	pthread_mutex_unlock(&state->lock);

	const struct event loss =
		event_loss(0, taken.first_missed_ns, taken.last_missed_ns - taken.first_missed_ns,
			   taken.missed_ticks, "ticks of perfcounter",
			   "its ringbuf was full; the next point has their counts");

	ARRAY_EACH(point, taken.points)
		put(module, point);
	if (taken.missed_ticks)
		store_writer_event(module->series.writer, &loss);
	free(taken.points.items);
}

static void stop_thread(struct perfcounter *state)
{
	if (!__atomic_exchange_n(&state->is_running, false, __ATOMIC_RELEASE))
		return;
	futex_wake(&state->is_running);
	pthread_join(state->thread, NULL);
}

static void read_last(struct polled *module, uint64_t now_ns, bool is_last)
{
	(void)now_ns; /* the thread may have read since */
	if (!is_last)
		return;
	stop_thread(module->state);
	drain(module);
	queue_reading(module->state, clock_now_ns());
	drain(module);
}

static void destroy(struct polled *module)
{
	struct perfcounter *state = module->state;

	stop_thread(state);
	tallies_close(&state->tallies);
	free(state->queue.points.items);
}

const struct module_type perfcounter_module = { MODULE_COUNTERS, start, read_last, drain, destroy };
