#include "source/collect/app_rings.h"

#include <errno.h>
#include <signal.h>

#include "base/duration.h"
#include "source/calls/read/ring.h"
#include "source/calls/read/step_output.h"
#include "source/spans/spans.h"
#include "source/tasks/task_names.h"

#define SWEEP_NS (200 * NS_PER_MS)

enum {
	FEWEST_BYTES = 256 << 10,
	FEWEST_RINGS = 24,
	SMALLEST_RING_SHIFT = 14,
	DEPTH_LIMIT = 1024,
	MADE_UP_IDS = 1 << 23, /* for tasks that cannot be found; above every pid and alias */
};

struct app_rings {
	struct span_layout layout;
	struct rt_ring *headers;
	struct ring *rings; /* one with no nester is not in use */
	struct nest_context nesting;
	struct tick_clock clock;
	struct family *family;
	uint64_t start_ns, swept_ns;
	uint32_t pid;
	bool is_foreign;
};

struct span_layout app_rings_layout(uint64_t bytes, size_t threads)
{
	const uint64_t total = MAX(bytes, FEWEST_BYTES), wanted = MAX(FEWEST_RINGS, 2 * threads);
	struct span_layout layout = { (uint32_t)MIN(total / 8 / RT_PAGE_BYTES * RT_PAGE_BYTES,
						    SPAN_BOARD_BYTES),
				      0, SMALLEST_RING_SHIFT, clock_tsc_is_reliable() };
	const uint64_t rest = total - layout.board_bytes;

	while (((UINT64_C(2) << layout.ring_shift) + sizeof(struct rt_ring)) * wanted <= rest)
		layout.ring_shift++;
	layout.ring_count =
		(uint32_t)(rest / ((UINT64_C(1) << layout.ring_shift) + sizeof(struct rt_ring)));
	return layout;
}

static uint32_t made_up_id(struct pipeline *pipeline)
{
	return MADE_UP_IDS + pipeline_serial(pipeline) % (HOST_ID_STEP - MADE_UP_IDS);
}

struct app_rings *app_rings_create(struct library *library, void *memory, struct span_layout layout,
				   pid_t pid)
{
	struct app_rings *app = memory_zeroed(1, sizeof(*app));

	*app = (struct app_rings){ layout,
				   (struct rt_ring *)((char *)memory + layout.board_bytes),
				   memory_zeroed(layout.ring_count, sizeof(struct ring)),
				   { .library = library,
				     .clock = &app->clock,
				     .max_depth = DEPTH_LIMIT,
				     .has_only_spans = true },
				   .family = memory_zeroed(1, sizeof(struct family)),
				   .start_ns = clock_now_ns(),
				   .pid = pid ? (uint32_t)pid : made_up_id(library->pipeline),
				   .is_foreign = !pid || proc_is_in_other_pid_namespace(pid) };
	tick_clock_init(&app->clock, layout.uses_tsc);
	if (!layout.uses_tsc && pid)
		app->nesting.clock_offset_ns =
			clock_namespace_offset_ns(pid) - clock_namespace_offset_ns(0);
	spans_open(&app->nesting, memory, layout.board_bytes);
	task_names_complete(library->pipeline, app->pid);
	return app;
}

static uint32_t translate(const struct app_rings *app, uint32_t inner_tid)
{
	SCOPED struct pid_list threads = { 0 };
	struct proc_task task;

	proc_list_tasks((pid_t)app->pid, &threads);
	ARRAY_EACH(tid, threads.pids)
		if (proc_task_read(*tid, &task) == 0 && (uint32_t)task.inner_tid == inner_tid)
			return (uint32_t)*tid;
	return 0;
}

/* An application cannot put anything on the timeline of another's thread. */
static uint32_t identify(const struct app_rings *app, uint32_t claimed)
{
	struct pipeline *pipeline = app->nesting.library->pipeline;
	const uint32_t tid = app->is_foreign ? translate(app, claimed) : claimed;
	const struct task *known = map_get(&pipeline_catalog(pipeline)->tasks_by_tid, tid);
	struct proc_task task;
	bool is_own = tid && tid < MADE_UP_IDS &&
		      (proc_task_read((pid_t)tid, &task) == 0 ? (uint32_t)task.pid == app->pid
							      : !known || known->pid == app->pid);

	ARRAY_EACH(nester, app->family->nesters)
		is_own &= (*nester)->out.encoder.tid != tid;
	return is_own ? tid : made_up_id(pipeline);
}

static void adopt(struct app_rings *app, uint32_t index)
{
	struct rt_ring *header = &app->headers[index];
	const uint32_t tid = identify(app, __atomic_load_n(&header->tid, __ATOMIC_RELAXED));
	char name[sizeof(header->name) + 1] = { 0 };
	struct nester *nester = memory_zeroed(1, sizeof(*nester));

	memcpy(name, header->name, sizeof(header->name));
	pipeline_task(app->nesting.library->pipeline, &(struct task){ tid, app->pid, 0, name });
	nester_init(nester, &app->nesting, app->family, tid, 0);
	nester->now_ns = app->start_ns;
	app->rings[index] = (struct ring){ header,
					   (struct cell *)((char *)app->nesting.board +
							   span_ring_offset(&app->layout, index)),
					   index,
					   app->layout.ring_shift,
					   -1,
					   .pid = (pid_t)app->pid,
					   .tid = (pid_t)tid,
					   .position = UINT64_C(1) << app->layout.ring_shift,
					   .nester = nester };
}

/* No true cell is from the future. */
static uint64_t drain(struct app_rings *app, struct ring *ring, bool is_final)
{
	return ring_drain(ring, app->clock.latest.ns + NS_PER_MS, is_final);
}

static void finish(struct app_rings *app, struct ring *ring)
{
	tick_clock_update(&app->clock);
	drain(app, ring, true);

	const uint64_t next_ns = ring_next_ns(ring);

	if (next_ns != UINT64_MAX && next_ns > clock_now_ns() + NS_PER_S)
		step_output_put_loss(ring->nester, 0, ring->nester->now_ns, app->clock.latest.ns,
				     "spans", "the program overwrote its ring");
	nester_finish(ring->nester);
	free(ring->nester);
	ring->nester = NULL;
}

static void sweep(struct app_rings *app, struct ring *ring, bool flushes)
{
	if (app->pid < MADE_UP_IDS && tgkill(ring->pid, ring->tid, 0) < 0 && errno != EPERM) {
		finish(app, ring);
		memset(ring->cells, 0,
		       MIN(ring->position - (UINT64_C(1) << ring->shift) + RT_PAGE_BYTES,
			   UINT64_C(1) << ring->shift));
		/* Release: the zeroes cannot land on the next owner's cells. */
		__atomic_store_n(&ring->shared->state, RT_RING_FREE, __ATOMIC_RELEASE);
	} else if (flushes) {
		nester_flush(ring->nester);
	}
}

bool app_rings_drain(struct app_rings *app)
{
	bool has_any = false;

	tick_clock_update(&app->clock);

	const bool is_due = app->clock.latest.ns >= app->swept_ns + SWEEP_NS,
		   is_crowded = 2 * app->family->nesters.count > app->layout.ring_count;

	for (uint32_t i = 0; i < app->layout.ring_count; i++) {
		struct ring *ring = &app->rings[i];

		if (!ring->nester &&
		    __atomic_load_n(&app->headers[i].state, __ATOMIC_ACQUIRE) == RT_RING_LIVE)
			adopt(app, i);
		if (ring->nester && drain(app, ring, false) && !is_due)
			has_any = true;
		else if (ring->nester && (is_due || is_crowded))
			sweep(app, ring, is_due);
	}
	app->swept_ns = is_due ? app->clock.latest.ns : app->swept_ns;
	spans_tell_unplaced(&app->nesting, app->pid,
			    "buffer_size has no room for their thread or their name");
	return has_any;
}

void app_rings_destroy(struct app_rings *app)
{
	if (!app)
		return;
	app_rings_drain(app);
	for (uint32_t i = 0; i < app->layout.ring_count; i++)
		if (app->rings[i].nester)
			finish(app, &app->rings[i]);
	family_free(app->family);
	free(app->nesting.sites.items);
	free(app->rings);
	free(app);
}
