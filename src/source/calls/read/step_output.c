#include "source/calls/read/step_output.h"

static inline uint32_t function_of(const struct nester *nester, uint32_t number)
{
	struct library *library = nester->shared->library;
	struct callee *callee = &library->callees.items[number];

	if (LIKELY(callee->store_id))
		return callee->store_id;
	return library_name_callee(
		library, callee,
		callee->traits & TRAIT_IMPORT
			? placements_definer(&nester->shared->placements, callee->name)
			: NULL);
}

void step_output_put_loss(const struct nester *nester, uint64_t count, uint64_t from_ns,
			  uint64_t until_ns, const char *what, const char *reason)
{
	const struct event loss =
		event_loss(nester->out.encoder.tid, from_ns, until_ns - MIN(from_ns, until_ns),
			   count, what, reason);

	pipeline_event(nester->shared->library->pipeline, &loss);
}

void step_output_put_counted_losses(struct nester *nester)
{
	if (nester->too_deep)
		step_output_put_loss(nester, nester->too_deep, nester->too_deep_since_ns,
				     nester->now_ns, "calls", "deeper than --max-stack");
	if (nester->lost_values)
		step_output_put_loss(nester, nester->lost_values, nester->now_ns, nester->now_ns,
				     "values of calls",
				     "the ring was full, or the return was seen without them");
	if (nester->lost_ends)
		step_output_put_loss(nester, nester->lost_ends, nester->now_ns, nester->now_ns,
				     "ends of calls", "they returned unseen to untraced code");
	if (nester->garbled)
		step_output_put_loss(nester, nester->garbled, nester->now_ns, nester->now_ns,
				     "spans", "the program overwrote its ring");
	nester->too_deep = nester->lost_values = nester->lost_ends = nester->garbled = 0;
}

static struct cursor make_values(struct nester *nester, enum step_kind kind,
				 const struct frame *frame)
{
	const struct signature *signature =
		&nester->shared->library->callees.items[frame->callee].detail->signature;
	const struct frame *caller = nest_top(nester);
	struct value_source source = { nester->taken, &nester->shared->placements, nester->pid,
				       nester->now_ns,
				       caller && caller->slot == frame->slot &&
					       !(caller->traits & TRAIT_SPAN) };

	nester->values.size = 0;
	if (kind == STEP_ENTER)
		nester->lost_values += !values_put_arguments(&nester->values, signature, &source);
	else if (kind == STEP_RETURN && nester->is_exiting && signature->has_result)
		nester->lost_values += !values_put_result(&nester->values, &signature->result,
							  nester->exit, &source);
	return cursor_over(nester->values.data, nester->values.size);
}

/* The steps name callees here, so that a function that never passes gets no name in the file. */
static void write_passed(struct nester *nester, const struct batch *passed)
{
	for (size_t i = 0; i < passed->count && passed->steps[i].kind != STEP_STILL_OPEN; i++) {
		struct step step = passed->steps[i];

		step.function = function_of(nester, step.function);
		step_writer_put_one(&nester->out, nester->shared->library->pipeline, &step,
				    batch_values(passed, &passed->steps[i]));
	}
}

static const struct marks *marks_of(void *library, uint32_t callee)
{
	static const struct marks none;
	const struct callee_detail *detail =
		((struct library *)library)->callees.items[callee].detail;

	return detail ? &detail->marks : &none;
}

static void tell_gate(struct nester *nester, uint64_t time_ns, bool is_due)
{
	const uint64_t floor_ns = step_filter_event_floor(nester->filter);

	if (nester->shared->gate && (is_due || floor_ns != nester->event_floor_ns))
		event_gate_note(nester->shared->gate, nester->out.encoder.tid, time_ns, floor_ns);
	nester->event_floor_ns = floor_ns;
}

static void put_unshown_variables(struct nester *nester)
{
	for (size_t i = 0; i < RT_VARIABLE_COUNT; i++) {
		const struct module_variable *variable = nester->shared->placements.variables[i];

		if ((nester->unshown_variables >> i & 1) &&
		    step_output_put_event(
			    nester, variable->schema,
			    &(uint64_t){ variable_field(variable, nester->variable_words[i]) }))
			nester->unshown_variables &= ~(1U << i);
	}
}

void step_output_put_variable(struct nester *nester, size_t number, uint64_t word)
{
	if (number >= RT_VARIABLE_COUNT || !nester->shared->placements.variables[number])
		return;
	nester->variable_words[number] = word;
	nester->unshown_variables |= 1U << number;
	put_unshown_variables(nester);
}

static void put_filtered(struct nester *nester, enum step_kind kind, const struct frame *frame,
			 struct cursor values)
{
	const struct step given = { nester->now_ns, frame->start_ns, frame->callee, 0,
				    (uint8_t)kind };
	const struct batch passed = step_filter_put(
		nester->filter, given, marks_of(nester->shared->library, frame->callee), values);

	write_passed(nester, &passed);
	if (kind != STEP_STILL_OPEN)
		tell_gate(nester, nester->now_ns, false);
	if (UNLIKELY(nester->unshown_variables) && kind != STEP_STILL_OPEN)
		put_unshown_variables(nester);
}

void step_output_change_filter(struct nester *nester, uint64_t time_ns)
{
	SCOPED ARRAY(struct step) openings = { 0 };

	/* So far, every open frame has gone straight to the encoder. */
	for (size_t i = 0; !nester->filter && i < nester->stack.frames.count; i++) {
		const struct frame *frame = &nester->stack.frames.items[i];

		ARRAY_PUSH(openings,
			   (struct step){ frame->start_ns, frame->start_ns, frame->callee });
		ARRAY_PUSH(nester->out.stack,
			   (struct written_frame){ frame->start_ns,
						   function_of(nester, frame->callee) });
	}
	if (!nester->filter)
		nester->filter = step_filter_resume(openings.items, openings.count);
	step_filter_change(nester->filter, nester->shared->rules, marks_of,
			   nester->shared->library);
	tell_gate(nester, MAX(time_ns, nester->now_ns), true);
}

void step_output_put_step(struct nester *nester, enum step_kind kind, const struct frame *frame)
{
	struct call_encoder *encoder = &nester->out.encoder;
	const struct cursor values = frame->traits & TRAIT_HAS_VALUES
					     ? make_values(nester, kind, frame)
				     : (frame->traits & TRAIT_SPAN) && kind == STEP_ENTER
					     ? cursor_over(nester->values.data, nester->values.size)
					     : (struct cursor){ 0 };

	if (UNLIKELY(nester->too_deep | nester->lost_values))
		step_output_put_counted_losses(nester);
	if (nester->filter) {
		put_filtered(nester, kind, frame, values);
		return;
	}
	if (call_encoder_needs_chunk(encoder)) {
		call_encoder_begin(encoder, nester->shared->library->pipeline, nester->now_ns);
		ARRAY_EACH(open, nester->stack.frames)
			call_encoder_open_frame(encoder, function_of(nester, open->callee),
						open->start_ns);
	}

	const uint32_t function = function_of(nester, frame->callee);

	call_encoder_put_values(encoder, values);
	call_encoder_put(encoder, call_op_of(kind, function), function, nester->now_ns);
}

bool step_output_put_instant(struct nester *nester, const struct event *event)
{
	struct batch passed = { 0 };

	if (nester->filter && !step_filter_put_instant(nester->filter, event->time_ns, &passed))
		return false;
	write_passed(nester, &passed);
	pipeline_event(nester->shared->library->pipeline, event);
	/* A reader puts a step before an event of the same time. */
	nester->now_ns++;
	return true;
}

bool step_output_put_event(struct nester *nester, const struct schema *schema,
			   const uint64_t *numbers)
{
	struct event event = { schema, nester->now_ns, 0, nester->out.encoder.tid, EVENT_NO_CPU };

	for (uint32_t i = 0; i < schema->field_count; i++)
		event.values[i].number = numbers[i];
	return step_output_put_instant(nester, &event);
}

static bool take_reading(struct nester *nester, struct trigger_reading *reading)
{
	const bool is_read = trigger_readings_read(&nester->readings, nester->pid,
						   (pid_t)nester->out.encoder.tid, reading);

	if (!is_read)
		step_output_put_loss(nester, 1, nester->now_ns, nester->now_ns, "readings",
				     "the kernel refused them");
	return is_read;
}

static void put_entry_readings(struct nester *nester, uint64_t slot)
{
	const size_t depth = nester->stack.frames.count;
	const struct frame *top = depth ? &nester->stack.frames.items[depth - 1] : NULL;
	const struct callee_detail *detail =
		top && top->slot == slot
			? nester->shared->library->callees.items[top->callee].detail
			: NULL;
	struct trigger_readings *readings = &nester->readings;

	while (detail && readings->at_entry.count &&
	       readings->at_entry.items[readings->at_entry.count - 1].depth >= depth)
		readings->at_entry.count--;
	for (enum reading_kind kind = 0; detail && kind < READING_COUNT; kind++) {
		struct trigger_reading reading = { depth, slot, kind };

		if ((detail->marks.readings >> kind & 1) && take_reading(nester, &reading)) {
			ARRAY_PUSH(readings->at_entry, reading);
			step_output_put_event(nester, &schema_readings[kind][0], reading.values);
		}
	}
}

/* It leaves those of the frames below `depth`. */
static void put_exit_readings(struct nester *nester, uint64_t slot, size_t depth)
{
	struct trigger_readings *readings = &nester->readings;
	size_t first = readings->at_entry.count;

	while (first && readings->at_entry.items[first - 1].slot <= slot &&
	       readings->at_entry.items[first - 1].depth >= depth)
		first--;
	for (size_t i = first; i < readings->at_entry.count; i++) {
		const struct trigger_reading *before = &readings->at_entry.items[i];
		struct trigger_reading now = *before;

		if (before->slot != slot || (depth && before->depth != depth) ||
		    !take_reading(nester, &now))
			continue;
		for (size_t field = 0; field < READING_FIELD_LIMIT; field++)
			now.values[field] -= before->values[field];
		step_output_put_event(nester, &schema_readings[now.kind][1], now.values);
	}
	readings->at_entry.count = first;
}

/* The runtime may ask for a function that turns out not to be traced, or twice for one entry. */
static void put_language_readings(struct nester *nester, uint64_t marked_depth, bool is_exit)
{
	struct frame *top = nest_top(nester);

	if (!top || (top->jump_slot & ~RT_FRAME_BITS) != marked_depth)
		return;
	if (is_exit)
		put_exit_readings(nester, top->slot, nester->stack.frames.count);
	else if (!top->has_readings)
		put_entry_readings(nester, top->slot);
	top->has_readings = true;
}

void step_output_put_readings(struct nester *nester, uint64_t slot, bool is_exit)
{
	if (nester_is_finished(nester, clock_now_ns()))
		return;
	nester->now_ns = MAX(nester->now_ns, clock_now_ns());
	if (slot & RT_SLOT_IS_DEPTH)
		put_language_readings(nester, slot, is_exit);
	else if (is_exit)
		put_exit_readings(nester, slot, 0);
	else
		put_entry_readings(nester, slot);
}
