#include "view/script/steps.h"

#include "base/text.h"
#include "decode/field_text.h"
#include "query/timeline.h"
#include "select/function_names.h"
#include "view/script/values.h"

struct lane {
	struct carried_frames carried;
	bool has_left; /* a frame with no return, so a frame that resumes has had its exit */
};

struct stepping {
	struct script *script;
	struct reading *reading;
	const struct step_choice *choice;
	struct error *error;
	bool *is_chosen; /* by function; or NULL for all */
	struct script_values values;
	struct buffer text;
};

static int choose_functions(struct stepping *stepping)
{
	const struct labels *labels = &stepping->reading->labels;
	const struct catalog *catalog = labels->catalog;
	ARRAY(struct name_pattern) patterns = { 0 };
	struct error cause;
	int result = 0;

	ARRAY_RESERVE(patterns, stepping->script->patterns.count);
	ARRAY_EACH(text, stepping->script->patterns)
		if (result == 0 &&
		    (result = name_pattern_init(&patterns.items[patterns.count], *text,
						stepping->choice->is_glob, &cause)) == 0)
			patterns.count++;
	if (patterns.count)
		stepping->is_chosen = memory_zeroed(catalog->functions.count, sizeof(bool));
	for (size_t id = 0; patterns.count && id < catalog->functions.count; id++) {
		const struct function *function = &catalog->functions.items[id];
		struct function_names names = { function,
						catalog_module(catalog, function->module)->path,
						labels->style };

		ARRAY_EACH(pattern, patterns)
			stepping->is_chosen[id] |= function_names_match(&names, pattern) != NULL;
		function_names_free(&names);
	}
	ARRAY_EACH(pattern, patterns)
		name_pattern_free(pattern);
	free(patterns.items);
	return result < 0 ? error_set(stepping->error, EINVAL, "in the UFTRACE_FUNCS of %s: %s",
				      stepping->script->path, cause.text)
			  : 0;
}

/* Returns SCRIPT_CALLBACKS for none. */
static enum script_callback callback_of_frame(struct lane *lane, const struct step *step)
{
	if (step_opens_frame(step)) {
		carried_frames_open(&lane->carried, step);
		return step->kind == STEP_ENTER || (step->kind == STEP_RESUME && lane->has_left)
			       ? SCRIPT_ENTRY
			       : SCRIPT_CALLBACKS;
	}
	lane->has_left |= step->kind == STEP_LEAVE;
	return carried_frames_close(&lane->carried, step) == CLOSED_NO_CALL ||
			       step->kind == STEP_STILL_OPEN
		       ? SCRIPT_CALLBACKS
		       : SCRIPT_EXIT;
}

static int take_frame(struct stepping *stepping, struct lane *lane, const struct run *run,
		      const struct step *step)
{
	const enum script_callback callback = callback_of_frame(lane, step);
	struct reading *reading = stepping->reading;

	if (callback == SCRIPT_CALLBACKS || !stepping->script->has_callback[callback] ||
	    (stepping->is_chosen && !stepping->is_chosen[step->function]))
		return 0;
	script_values_read(&stepping->values, batch_values(run->batch, step));

	const struct script_step told = {
		.callback = callback,
		.tid = run->task->tid,
		.depth = step->depth,
		.time_ns = shown_clock_ns(&reading->clock, step->time_ns),
		.duration_ns = callback == SCRIPT_EXIT ? step->time_ns - step->start_ns : 0,
		.address = reading->labels.catalog->functions.items[step->function].address,
		.name = labels_function(&reading->labels, step->function)->text,
		.values = stepping->values.list.items,
		.value_count = stepping->values.list.count,
	};

	return stepping->script->interpreter->step(stepping->script, &told, stepping->error);
}

static bool is_event_chosen(const struct step_choice *choice, const struct step *step,
			    const struct event *event)
{
	const uint32_t class = event->schema->class;

	if (choice->events == EVENTS_NONE || event_is_wait_for_weft(event) ||
	    (step->kind == STEP_END && class != EVENT_SCHED))
		return false;
	if (choice->events == EVENTS_ALL)
		return true;
	if (class == EVENT_SCHED || class == EVENT_TASK)
		return !(event->flags & EVENT_FOR_WEFT) &&
		       (step->depth || choice->events == EVENTS_OUTER);
	return class == EVENT_PROGRAM || class == EVENT_TRACEPOINT || class == EVENT_MARK ||
	       class == EVENT_ASYNC;
}

/* "KEY=VALUE KEY=VALUE". uftrace gives a script a change with no plus sign. */
static void put_fields(struct buffer *text, const struct event *event)
{
	for (uint32_t i = 0; i < event->schema->field_count; i++) {
		const struct field *field = &event->schema->fields[i];
		struct field_style style = field_style_of(field);

		if (style.look != LOOK_REFERENT)
			buffer_printf(text, "%s%s%s", i ? " " : "", field->name,
				      field->name[0] ? "=" : "");
		style.look = style.look == LOOK_CHANGE	     ? LOOK_DECIMAL
			     : style.look == LOOK_CHANGE_KIB ? LOOK_KIB
							     : style.look;
		field_style_text(text, &style, &event->values[i]);
	}
}

static const char *name_of_switch(const struct step *step, const struct event *event)
{
	return step->kind == STEP_END ? "linux:sched-in"
	       : event_is(event, &schema_preempted) &&
			       event->values[SCHED_STATE].number == SCHED_STATE_RUNNABLE
		       ? "linux:sched-out (pre-empted)"
		       : "linux:sched-out";
}

static int take_event(struct stepping *stepping, const struct run *run)
{
	const struct event *event = run->batch->event;
	const struct step *step = run->first;
	const bool is_switch = event->schema->class == EVENT_SCHED;

	if (!stepping->script->has_callback[SCRIPT_EVENT] ||
	    !is_event_chosen(stepping->choice, step, event))
		return 0;
	stepping->text.size = 0;
	if (!is_switch)
		put_fields(&stepping->text, event);

	SCOPED char *name =
		text_escaped(is_switch ? name_of_switch(step, event) : event->schema->name);
	const struct script_value fields = { .type = SCRIPT_TEXT,
					     .text = buffer_string(&stepping->text),
					     .text_size = stepping->text.size };
	const struct script_step told = {
		.callback = SCRIPT_EVENT,
		.tid = run->task->tid,
		.time_ns = shown_clock_ns(&stepping->reading->clock, step->time_ns),
		.name = name,
		.values = &fields,
		.value_count = 1,
	};

	return stepping->script->interpreter->step(stepping->script, &told, stepping->error);
}

/* Other views mark these where they show them, which a script cannot. */
static void tell_of_dropped(const struct stepping *stepping)
{
	const struct catalog *catalog = stepping->reading->labels.catalog;
	size_t count = 0;

	for (size_t id = 0; id < catalog->functions.count; id++)
		count += catalog->functions.items[id].dropped_ns &&
			 (!stepping->is_chosen || stepping->is_chosen[id]);
	if (count)
		notice("the script missed the later calls of %zu function%s that --overhead "
		       "dropped (record with --overhead none to keep them)",
		       count, count == 1 ? "" : "s");
}

int script_take_steps(struct script *script, struct reading *reading,
		      const struct step_choice *choice, struct error *error)
{
	struct stepping stepping = { script, reading, choice, error };
	SCOPED struct lane *lanes = memory_zeroed(reading_tasks(reading).count, sizeof(*lanes));
	struct timeline *timeline = timeline_open(reading_without_samples(reading));
	int result = choose_functions(&stepping);

	for (struct run run; result == 0 && timeline_next(timeline, &run);) {
		if (run.batch->event)
			result = take_event(&stepping, &run);
		else
			for (const struct step *step = run.first; result == 0 && step < run.end;
			     step++)
				result = take_frame(&stepping, &lanes[run.task_index], &run, step);
	}
	timeline_close(timeline);
	if (result >= 0)
		tell_of_dropped(&stepping);
	if (result != 0) {
		loss_totals_free(&reading->losses);
		reading_count_losses(reading);
	}
	script_values_free(&stepping.values);
	buffer_free(&stepping.text);
	free(stepping.is_chosen);
	return result;
}
