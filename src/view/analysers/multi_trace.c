/* Pairs each event with the pending one of its key, from the stage before. */

#include "decode/constants.h"
#include "view/analysers/outliers.h"
#include "view/analysers/pair_rows.h"

enum {
	ROLE_OPENS = 1,
	ROLE_CLOSES = 2
};

struct pending {
	struct kept_hit hit; /* it has its event only if that may be printed */
	uint64_t amount;     /* its bytes, or its syscall */
	uint32_t instance;
	const char *name; /* of its row; or NULL */
};

struct multi_trace {
	struct map pending;
	struct pending *spare;
	struct pair_rows rows;
	struct outliers outliers;
	ARRAY(int64_t) running; /* by CPU: one more than the task */
	uint64_t trusted_ns;	/* a loss reaches up to here */
};

/* For syscalls, num is the syscall and size is the result. */
static int complete(const struct analysis *analysis, struct selected *selected, struct error *error)
{
	const enum pairing pairing = analysis->options->pairing;
	const bool is_first = selected->selector->stage == 0;

	if (pairing == PAIRING_KMEMPROF) {
		selected_default(selected, ATTRIBUTE_PTR, "ptr", NULL, error);
		selected_default(selected, ATTRIBUTE_SIZE, "bytes_alloc", NULL, error);
		if ((!selected->of[ATTRIBUTE_PTR] && !selected->of[ATTRIBUTE_KEY]) ||
		    (is_first && !selected->of[ATTRIBUTE_SIZE]))
			return error_set(error, EINVAL, "%s needs ptr=%s", selected->schema->name,
					 is_first ? " and size=" : "");
	}
	if (pairing != PAIRING_SYSCALLS)
		return 0;
	selected_default(selected, ATTRIBUTE_KEY, "common_pid", NULL, error);
	selected_default(selected, ATTRIBUTE_NUM, "id", NULL, error);
	selected_default(selected, ATTRIBUTE_SIZE, "ret", NULL, error);
	if (analysis->options->selectors->stages == 1 ? selected->schema->class != EVENT_SYSCALL
						      : is_first && !selected->of[ATTRIBUTE_NUM])
		return error_set(error, EINVAL,
				 "--impl syscalls takes syscall: events, or raw_syscalls:sys_enter "
				 "and then sys_exit");
	return 0;
}

static struct pair_row *row_of(struct analysis *analysis, const struct pending *opener,
			       uint32_t closer)
{
	struct multi_trace *state = analysis->state;
	const enum pairing pairing = analysis->options->pairing;
	const bool is_by_number =
		pairing == PAIRING_SYSCALLS && analysis->options->selectors->stages > 1;

	return pair_rows_find(
		&state->rows, analysis,
		(struct pair_key){ is_by_number ? NO_KIND : opener->hit.selected->kind,
				   pairing == PAIRING_DELAY ? closer : NO_KIND, opener->instance,
				   is_by_number ? (int32_t)opener->amount : 0, opener->name },
		pairing == PAIRING_KMEMPROF && opener->hit.event ? opener->hit.event->stack
								 : (struct value){ 0 });
}

static void close_pair(struct analysis *analysis, struct pending *opener, const struct hit *hit)
{
	const struct analysis_options *options = analysis->options;
	struct multi_trace *state = analysis->state;

	if (options->key_is_task && !analysis_wants_cpu(analysis, hit->event->cpu))
		return;

	struct pair_row *row = row_of(analysis, opener, hit->selected->kind);
	const uint64_t delay_ns = outliers_judge(&state->outliers, analysis, &opener->hit, hit);

	if (row) {
		histogram_add(&row->delays, delay_ns);
		row->total_ns += delay_ns;
		row->outliers += (int64_t)delay_ns > options->than;
		row->closed_bytes += opener->amount;
		row->errors += options->pairing == PAIRING_SYSCALLS &&
			       errno_of_result(analysis_number(analysis, hit, ATTRIBUTE_SIZE, 0));
	}
}

static void count_unpaired(struct analysis *analysis, const struct pending *pending)
{
	struct pair_row *row = analysis->options->pairing == PAIRING_PAIR
				       ? row_of(analysis, pending, NO_KIND)
				       : NULL;

	if (row)
		row->unpaired++;
	if (!row || !pending->hit.event)
		return;
	buffer_put_text(&analysis->output->text, analysis->options->is_json
							 ? "{\"type\":\"unpaired\",\"event\":"
							 : "unpaired");
	analysis_put_event(analysis, pending->hit.selected, pending->hit.event);
	analysis_end_row(analysis);
}

/* Who runs where is known only from switches that nothing has filtered. */
static bool wakes_running_task(struct analysis *analysis, const struct hit *hit)
{
	struct multi_trace *state = analysis->state;
	const struct event_subjects subjects =
		event_subjects_of(&state->outliers.matchers, hit->event);
	const int64_t cpu = subjects.cpus[subjects.movement == MOVES_WOKEN];
	const struct selector *selector = hit->selected->selector;

	if (subjects.movement == MOVES_SWITCHED && analysis->options->is_by_cpu &&
	    !selector->of[ATTRIBUTE_FILTER].text && !selector->limit && cpu >= 0 && cpu < CPU_LIMIT)
		ARRAY_RESERVE(state->running, (size_t)cpu + 1)[cpu] = subjects.tasks[1] + 1;
	if (subjects.movement != MOVES_WOKEN && subjects.movement != MOVES_WAKING)
		return false;
	return subjects.tasks[0] == subjects.tasks[1] ||
	       (subjects.movement == MOVES_WOKEN && (uint64_t)cpu < state->running.capacity &&
		state->running.items[cpu] == subjects.tasks[1] + 1);
}

static const char *row_name(struct analysis *analysis, const struct hit *hit, uint64_t key)
{
	if (hit->selected->of[ATTRIBUTE_PRINTKEY] && analysis->options->per_instance)
		return analysis_keep_name(analysis, analysis_printed_key(analysis, hit, key));
	return hit->selected->of[ATTRIBUTE_COMM]
		       ? analysis_keep_name(analysis, analysis_value(analysis, hit, ATTRIBUTE_COMM))
		       : NULL;
}

static struct pending describe(struct analysis *analysis, const struct hit *hit, uint64_t key,
			       bool opens)
{
	const struct analysis_options *options = analysis->options;
	const bool keeps_event =
		opens &&
		(options->has_than || options->has_lower || options->pairing == PAIRING_PAIR ||
		 (options->pairing == PAIRING_KMEMPROF && hit->event->stack.number));
	const bool has_amount = opens && options->pairing >= PAIRING_KMEMPROF;

	return (struct pending){ keeps_event ? kept_hit_of(hit, key)
					     : (struct kept_hit){ NULL, hit->selected, hit->time_ns,
								  hit->serial, key },
				 has_amount ? analysis_number(analysis, hit,
							      options->pairing == PAIRING_KMEMPROF
								      ? ATTRIBUTE_SIZE
								      : ATTRIBUTE_NUM,
							      0)
					    : 0,
				 options->key_is_task && options->per_instance
					 ? (uint32_t)key
					 : analysis_instance(analysis, hit->event),
				 row_name(analysis, hit, key) };
}

static void open_pair(struct analysis *analysis, struct pending *pending, const struct hit *hit,
		      uint64_t key)
{
	struct multi_trace *state = analysis->state;

	if (!pending && !analysis_has_room(analysis, state->pending.count, "pending events"))
		return;
	if (!pending) {
		map_put(&state->pending, key,
			pending = state->spare ? state->spare : memory_zeroed(1, sizeof(*pending)));
		state->spare = NULL;
	}
	*pending = describe(analysis, hit, key, true);

	struct pair_row *row = analysis->options->pairing == PAIRING_KMEMPROF
				       ? row_of(analysis, pending, NO_KIND)
				       : NULL;

	if (row) {
		row->opened++;
		row->opened_bytes += pending->amount;
	}
}

static bool follows(const struct analysis_options *options, const struct pending *pending,
		    uint32_t stage)
{
	const uint32_t before = pending->hit.selected->selector->stage;

	return options->skips_stages ? before < stage
				     : before == (stage ? stage : options->selectors->stages) - 1;
}

/* Unless its key is a task, a chain of pairs belongs to the task and the CPU where it began. */
static bool is_wanted(const struct analysis *analysis, const struct hit *hit, uint64_t key,
		      bool closes)
{
	const struct analysis_options *options = analysis->options;

	if (LIKELY(!options->subjects && !options->cpus))
		return true;
	if (options->key_is_task)
		return analysis_wants_task(analysis, (uint32_t)key);
	return hit->selected->selector->stage
		       ? closes
		       : analysis_wants_task(analysis, hit->event->tid) &&
				 analysis_wants_cpu(analysis, hit->event->cpu);
}

static void take_in_stage(struct analysis *analysis, const struct hit *hit, uint64_t key,
			  uint64_t role)
{
	struct multi_trace *state = analysis->state;
	const uint32_t stage = hit->selected->selector->stage,
		       stages = analysis->options->selectors->stages;
	const bool cycles = analysis->options->cycles,
		   may_close = (role & ROLE_CLOSES) && (stage || cycles);
	struct pending *pending = map_get(&state->pending, key);
	const bool closes = may_close && pending && follows(analysis->options, pending, stage) &&
			    pending->hit.time_ns >= state->trusted_ns;
	const bool opens = (role & ROLE_OPENS) && (stage + 1 < stages || cycles) &&
			   is_wanted(analysis, hit, key, closes);

	if (closes) {
		close_pair(analysis, pending, hit);
	} else if (pending && opens) {
		count_unpaired(analysis, pending);
	} else if (may_close && !opens) {
		const struct pending alone = describe(analysis, hit, key, false);

		count_unpaired(analysis, &alone);
	}
	if (pending && (closes || opens))
		free(pending->hit.event);
	if (opens) {
		open_pair(analysis, pending, hit, key);
	} else if (closes) {
		free(state->spare);
		state->spare = map_remove(&state->pending, key);
	}
}

/* A syscall that is one event is both ends of its own pair. */
static void take_whole(struct analysis *analysis, const struct hit *hit, uint64_t key)
{
	struct pending start = describe(analysis, hit, key, true);

	start.hit.time_ns = hit->event->time_ns;
	start.hit.serial--;
	close_pair(analysis, &start, hit);
	free(start.hit.event);
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	const struct analysis_options *options = analysis->options;
	struct multi_trace *state = analysis->state;
	const bool is_by_pointer = options->pairing == PAIRING_KMEMPROF &&
				   !hit->selected->of[ATTRIBUTE_KEY] &&
				   hit->selected->of[ATTRIBUTE_PTR];
	const uint64_t pointer =
		is_by_pointer ? analysis_value(analysis, hit, ATTRIBUTE_PTR).number : 0;
	const uint64_t key = is_by_pointer ? analysis_pointer(analysis, hit->event, pointer)
					   : analysis_key(analysis, hit);
	const bool is_idle_wake =
		hit->event->schema->class == EVENT_TRACEPOINT &&
		event_movement_of(&state->outliers.matchers, hit->event) != MOVES_NOTHING &&
		wakes_running_task(analysis, hit);

	if (options->detail.is_on)
		outliers_note(&state->outliers, analysis, hit, key);
	if (hit->selected->selector->is_untraced || (is_by_pointer && !pointer))
		return;
	if (options->pairing == PAIRING_SYSCALLS && options->selectors->stages == 1)
		take_whole(analysis, hit, key);
	else
		take_in_stage(
			analysis, hit, key,
			analysis_number(analysis, hit, ATTRIBUTE_ROLE, ROLE_OPENS | ROLE_CLOSES) &
				~(uint64_t)is_idle_wake);
}

static void free_pending(void *pending)
{
	free(((struct pending *)pending)->hit.event);
	free(pending);
}

static void lose(struct analysis *analysis, const struct event *loss)
{
	struct multi_trace *state = analysis->state;

	state->trusted_ns = MAX(state->trusted_ns, analysis_end_of_loss(loss));
	map_free(&state->pending, free_pending);
	for (size_t cpu = 0; cpu < state->running.capacity; cpu++)
		state->running.items[cpu] = 0;
}

static int by_serial(const void *a, const void *b)
{
	return COMPARE((*(struct pending *const *)a)->hit.serial,
		       (*(struct pending *const *)b)->hit.serial);
}

static void print(struct analysis *analysis, bool is_last)
{
	struct multi_trace *state = analysis->state;
	SCOPED ARRAY(struct pending *) left = { 0 };
	const bool shows_rows = outliers_report(&state->outliers, analysis, is_last);

	if (is_last && analysis->options->pairing == PAIRING_PAIR)
		MAP_EACH(struct pending, pending, state->pending)
			ARRAY_PUSH(left, pending);
	ARRAY_SORT(left, by_serial);
	ARRAY_EACH(item, left)
		count_unpaired(analysis, *item);
	if (shows_rows)
		pair_rows_print(&state->rows, analysis);
	pair_rows_clear(&state->rows);
}

static void destroy(struct analysis *analysis)
{
	struct multi_trace *state = analysis->state;

	map_free(&state->pending, free_pending);
	pair_rows_clear(&state->rows);
	outliers_free(&state->outliers);
	free(state->running.items);
	free(state->spare);
}

const struct analyser multi_trace_analyser = {
	sizeof(struct multi_trace), complete, take, print, lose, destroy
};
