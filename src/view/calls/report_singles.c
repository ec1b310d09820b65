#include "view/calls/report_singles.h"

#include "query/single_calls.h"

/* A task changes its CPU only while it is off one. */
struct stay {
	uint64_t until_ns;
	int32_t cpu;
};

struct extremes {
	struct spread total, self;
};

struct pass {
	struct reading *reading;
	struct report_row *rows;
	const struct name_groups *names;
	struct extremes *extremes; /* by name group */
	ARRAY(struct stay) stays;  /* of the task in hand */
	bool knows_cpus;
};

static void add_stay(struct pass *pass, uint64_t until_ns, int32_t cpu)
{
	struct stay *last = pass->stays.count ? &pass->stays.items[pass->stays.count - 1] : NULL;

	if (last && last->cpu == cpu)
		last->until_ns = until_ns;
	else if (cpu >= 0 && cpu < CPU_SETSIZE)
		ARRAY_PUSH(pass->stays, (struct stay){ until_ns, cpu });
}

/* The filters do not apply, since they may hide a move. */
static void find_stays(void *context, const struct task_chunks *chunks)
{
	const struct step_rules rules = { .hide_calls = true,
					  .hidden_classes =
						  ~(1U << EVENT_SCHED | 1U << EVENT_TASK) };
	struct pass *pass = context;
	struct loss_totals none = { 0 };
	struct track *track = track_open(pass->reading->reader, chunks, &rules, &none);
	int32_t cpu = EVENT_NO_CPU;

	pass->stays.count = 0;
	for (struct batch batch; track_next(track, &batch);) {
		const struct event *event = batch.event;

		if (batch.steps->kind == STEP_END)
			continue;
		if (!event_is_wait_for_weft(event))
			add_stay(pass, event->time_ns, event->cpu);
		cpu = event_is(event, &schema_schedule)
			      ? (int32_t)event->values[SCHED_CPU_AFTER].number
			      : event->cpu;
	}
	add_stay(pass, UINT64_MAX, cpu);
	pass->knows_cpus |= pass->stays.count > 0;
	track_close(track);
	loss_totals_free(&none);
}

/* `starts` are the fields for the least and the most. Of equal calls, the earliest counts. */
static void note_extremes(struct spread *spread, uint64_t ns, uint64_t start_ns, uint64_t *starts)
{
	if (ns < spread->least || (ns == spread->least && start_ns < starts[0]))
		starts[0] = start_ns;
	if (ns > spread->most || spread_is_empty(spread) ||
	    (ns == spread->most && start_ns < starts[1]))
		starts[1] = start_ns;
	spread_add(spread, ns);
}

static void take_call(void *context, const struct single_call *call)
{
	const struct pass *pass = context;
	const uint32_t group = pass->names->by_id[call->id];
	const uint64_t start_ns = shown_clock_ns(&pass->reading->clock, call->start_ns);
	struct report_row *row = &pass->rows[group];
	size_t at;

	note_extremes(&pass->extremes[group].total, call->total_ns, start_ns,
		      &row->values[REPORT_TOTAL_MIN_TS]);
	note_extremes(&pass->extremes[group].self, call->self_ns, start_ns,
		      &row->values[REPORT_SELF_MIN_TS]);
	ARRAY_FIND_AFTER(at, pass->stays, until_ns, call->start_ns - 1);
	for (; at < pass->stays.count; at++) {
		row->cpus = row->cpus ? row->cpus : memory_zeroed(1, sizeof(*row->cpus));
		CPU_SET((size_t)pass->stays.items[at].cpu, row->cpus);
		if (pass->stays.items[at].until_ns >= call->end_ns)
			break;
	}
}

static uint8_t last_of(const struct column_list *list)
{
	uint8_t last = 0;

	for (size_t i = 0; i < list->count; i++)
		last = list->items[i] == REPORT_NAME ? last : MAX(last, list->items[i]);
	return last;
}

void report_singles_add(struct report_row *rows, const struct name_groups *names,
			struct reading *reading, const struct report_options *options)
{
	const uint8_t last = MAX(last_of(&options->fields), last_of(&options->keys));

	if (last < REPORT_TOTAL_MIN_TS)
		return;

	struct pass pass = { reading, rows, names,
			     memory_zeroed(names->groups.count, sizeof(struct extremes)) };

	for (size_t i = 0; i < names->groups.count; i++)
		pass.extremes[i] = (struct extremes){ SPREAD_EMPTY, SPREAD_EMPTY };
	single_calls_visit(reading, &(struct single_call_visitor){
					    &pass, NULL, take_call,
					    last >= REPORT_CPU_COUNT ? find_stays : NULL });
	for (struct report_row *row = rows; row < rows + names->groups.count; row++)
		for (size_t field = REPORT_CPU_COUNT; row->cpus && field <= REPORT_CPU_MASK;
		     field++)
			row->values[field] = (uint64_t)CPU_COUNT(row->cpus);
	if (last >= REPORT_CPU_COUNT && !pass.knows_cpus)
		notice("the recording has no scheduling, so it does not say which CPUs were used");
	free(pass.extremes);
	free(pass.stays.items);
}
