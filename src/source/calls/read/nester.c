#include "source/calls/read/nester.h"
#include "base/text.h"
#include "source/calls/read/language_frames.h"
#include "source/calls/read/nest_stack.h"
#include "source/calls/read/plain_cells.h"
#include "source/calls/read/step_output.h"
#include "source/spans/spans.h"

enum {
	FORK_LIMIT = 4096,
};

void nester_lose(struct nester *nester, uint64_t count, uint64_t until_ns, const char *reason)
{
	nester->lost_ns = until_ns;
	step_output_put_counted_losses(nester);
	step_output_put_loss(nester, count, nester->now_ns ? nester->now_ns : until_ns, until_ns,
			     "calls", reason);
}

/* Makes the stack hold just the frames that enclose a record that libweft wrote from `slot`. */
static void settle_for_span(struct nester *nester, uint64_t slot)
{
	const struct frame *holder = nest_holder(nester);

	nest_settle(nester,
		    slot - (holder && holder->slot == slot && (holder->traits & TRAIT_JUMPS)));
}

static bool is_tail_call(const struct nester *nester, uint32_t callee, uint64_t slot)
{
	const struct callee *callees = nester->shared->library->callees.items;
	const struct frame *holder = nest_holder(nester);

	if (!holder || holder->slot != slot || nester->shared->estimates_returns)
		return false;
	if (holder->ending == ENDING_ABROAD)
		return callees[callee].module != callees[holder->callee].module;
	if (holder->traits & TRAIT_IMPORT)
		return !(callees[callee].traits & TRAIT_IMPORT)
			       ? callees[callee].module != callees[holder->callee].module ||
					 (callees[callee].name &&
					  strcmp(callees[holder->callee].name,
						 callees[callee].name) == 0)
			       : callees[callee].module != callees[holder->callee].module;
	return holder->traits & (holder->callee == callee ? TRAIT_LOOPS : TRAIT_JUMPS);
}

/* A thunk's symbol is _ZT, its adjustment of `this`, and the function's symbol after its _Z. */
static bool is_thunk_to(const struct callee *thunk, const struct callee *function)
{
	return thunk->name && function->name && text_starts_with(thunk->name, "_ZT") &&
	       text_starts_with(function->name, "_Z") &&
	       text_ends_with(thunk->name, function->name + strlen("_Z"));
}

/* Returns false if the jump is no new call. */
static bool place_tail_call(struct nester *nester, uint32_t callee, uint64_t slot)
{
	const struct callee *callees = nester->shared->library->callees.items;
	const struct frame *frames = nester->stack.frames.items;
	struct frame *holder = nest_holder(nester);

	/* A loop whose head is the function's entry, or the far side of a thunk or an import. */
	if (holder->callee == callee || is_thunk_to(&callees[holder->callee], &callees[callee]) ||
	    ((holder->traits & TRAIT_IMPORT) && callees[callee].name &&
	     strcmp(callees[holder->callee].name, callees[callee].name) == 0)) {
		holder->traits |= callees[callee].traits & TRAIT_JUMPS;
		holder->ending = MIN(holder->ending, ENDING_LOOSE);
		return false;
	}
	/* Functions that jump to each other in a cycle would nest without end. */
	for (size_t i = nester->stack.frames.count; i-- > 0 && frames[i].slot == slot;)
		while (frames[i].callee == callee && nester->stack.frames.count > i)
			nest_pop_returned(nester);
	return true;
}

/*
 * A loose frame may have ended with no cell. If the next cell shows that it has, it closes when it
 * was last seen, so that it is not blamed for what its caller did since.
 */
static void close_loose(struct nester *nester, uint64_t slot, bool is_entry)
{
	struct library *library = nester->shared->library;

	for (const struct frame *top; (top = nest_top(nester)) && top->ending != ENDING_SEEN;) {
		const uint64_t ended = top->slot;

		if (top->ending >= ENDING_GONE && is_entry ? false : slot < ended + !is_entry)
			return;
		/* The budget has taken the site that would have seen it, so samples must do. */
		if (library->has_silenced && library_may_drop(library, nest_callee(nester, top))) {
			if (!nest_callee(nester, top)->is_dropped)
				library_drop(library, nest_callee(nester, top), nester->now_ns);
		} else {
			nester->lost_ends++;
		}
		while (nest_top(nester) && nest_top(nester)->slot == ended)
			nest_pop(nester, STEP_LEAVE);
	}
}

static void take_jump(struct nester *nester, uint64_t slot, bool is_to_import)
{
	struct frame *top = nest_top(nester);

	if (top && top->slot == slot && top->ending == ENDING_LOOSE)
		top->ending = is_to_import ? ENDING_ABROAD : ENDING_GONE;
}

static void take_entry(struct nester *nester, uint32_t callee, uint64_t slot, bool is_tail,
		       bool is_loose)
{
	const struct library *library = nester->shared->library;
	const bool is_signal_handler = nester->expects_signal_handler && !is_tail;

	nester->expects_signal_handler = false;
	if (callee >= library->callees.count) {
		nester_lose(nester, 1, nester->now_ns, "the program overwrote its ring");
		return;
	}
	library->callees.items[callee].calls++;
	if (library->callees.items[callee].detail &&
	    library->callees.items[callee].detail->probe.size)
		nester->taken = data_cells_pop(&nester->data);
	/* In the second case a library has called it, through the program's PLT. */
	if (library->callees.items[callee].is_dropped ||
	    (is_loose && !is_tail && library->callees.items[callee].serves_others))
		return;
	if (is_tail)
		is_loose = nest_holder(nester)->ending != ENDING_SEEN ||
			   (is_loose && nest_holder(nester)->is_found);
	if (is_tail && !place_tail_call(nester, callee, slot))
		return;
	if (!is_tail && !is_signal_handler && !nester->shared->estimates_returns)
		nest_settle(nester, slot);
	if (nester->stack.frames.count < nester->shared->max_depth)
		nest_push(nester,
			  (struct frame){
				  slot, 0, 0, callee, library->callees.items[callee].traits,
				  is_signal_handler,
				  !is_loose || nester->shared->estimates_returns ? ENDING_SEEN
				  : (library->callees.items[callee].traits & TRAIT_IMPORT) ||
						  library->callees.items[callee].is_hidden_leaf
					  ? ENDING_GONE
					  : ENDING_LOOSE },
			  STEP_ENTER);
	else if (nester->too_deep++ == 0)
		nester->too_deep_since_ns = nester->now_ns;
}

/* Returns false if no frame on the stack has the slot. */
static bool return_from(struct nester *nester, uint64_t slot)
{
	const struct frame *frames = nester->stack.frames.items;
	const size_t count = nester->stack.frames.count;

	for (size_t i = count; i-- > 0;) {
		size_t first = i; /* of the tail calls that share the slot */

		while (first && frames[first - 1].slot == slot)
			first--;

		const bool is_jump = frames[i].slot == slot && i + 1 < count && first &&
				     frames[first - 1].jump_slot == slot;

		if (frames[i].jump_slot == slot || (frames[i].slot == slot && !is_jump)) {
			nest_leave_above(nester, i + 1, false);
			while (nester->stack.frames.count && nest_top(nester)->slot == slot)
				nest_pop_returned(nester);
			return true;
		}
		if (frames[i].slot > slot && !nester->signal_depth)
			break;
	}
	return false;
}

static struct frames *find_suspended(struct nester *nester, uint64_t slot)
{
	struct family *family = nester->family;

	/* This reads no cell, but it finds a thread that has begun since the round did. */
	if (family->nesters.count == 1)
		nester->shared->catch_up(nester->shared->context, 0);
	if (family->nesters.count > 1) {
		nester->shared->catch_up(nester->shared->context, nester->now_ns);
		/* The thread that ran this stack last may have done nothing since. */
		ARRAY_EACH(other, family->nesters)
			if (*other != nester && (*other)->now_ns <= nester->now_ns &&
			    nest_top(*other) && nest_top(*other)->slot == slot)
				nest_leave_above(*other, 0, true);
	}
	return parking_take(family, slot);
}

/* An unsure exit that ends no frame is that of an untraced call, unless a stack has been switched.
 */
static void take_exit(struct nester *nester, uint64_t slot, bool is_unsure)
{
	const struct frame *top = nest_top(nester);

	if (return_from(nester, slot) || (nester->too_deep && top && slot < top->slot))
		return;
	if (is_unsure && !parking_has_stack(nester->family, slot) &&
	    !(top && (top->traits & TRAIT_SWITCHES_STACK)))
		return;

	struct frames *suspended = find_suspended(nester, slot);

	if (suspended) {
		nest_switch_to(nester, suspended, STEP_RESUME);
		return_from(nester, slot);
	} else if (nest_top(nester) && (nest_top(nester)->traits & TRAIT_SWITCHES_STACK)) {
		nest_leave_above(nester, 0, true);
	} else {
		nest_leave_for(nester, slot, nest_count_enclosing(nester, slot));
	}
}

static void note_fork(struct nester *nester, uint64_t token)
{
	struct map *forks = &nester->shared->forks;
	const size_t count = nester->stack.frames.count;

	/* A child that makes no call never comes for its frames. */
	if (forks->count >= FORK_LIMIT)
		map_free(forks, frames_free);
	frames_free(map_remove(forks, token));
	map_put(forks, token, frames_copy(nester->stack.frames.items, count));
}

static void inherit_frames(struct nester *nester)
{
	struct nest_context *shared = nester->shared;
	const uint32_t token = nester->fork_token;

	nester->fork_token = 0;
	if (!map_get(&shared->forks, token))
		shared->catch_up(shared->context, nester->now_ns);

	struct frames *frames = map_remove(&shared->forks, token);

	if (frames)
		nest_switch_to(nester, frames, STEP_INHERIT);
}

/* With no returns to go by, a call is taken to end half way to the next that it does not hold. */
static void estimate_returns(struct nester *nester, uint64_t slot, uint64_t time_ns)
{
	size_t enclosing = nest_count_enclosing(nester, slot);

	/* Most calls into a library call nothing back, whatever the slots suggest. */
	while (enclosing && (nester->stack.frames.items[enclosing - 1].traits & TRAIT_IMPORT) &&
	       !nester->shared->library->choice->nests_imports)
		enclosing--;
	if (time_ns > nester->now_ns)
		nester->now_ns += (time_ns - nester->now_ns) / 2;
	while (nester->stack.frames.count > enclosing)
		nest_pop_returned(nester);
}

/* A span is a frame with the slot of the function that holds it. */
static void begin_span(struct nester *nester, uint32_t callee)
{
	if (nester->stack.frames.count < nester->shared->max_depth)
		nest_push(nester,
			  (struct frame){ nest_slot_for_span(nester), 0, 0, callee,
					  nester->shared->library->callees.items[callee].traits },
			  STEP_ENTER);
	else if (nester->spans_too_deep++, nester->too_deep++ == 0)
		nester->too_deep_since_ns = nester->now_ns;
}

/* A block that is still open when the one around it ends was jumped out of. */
static void end_span(struct nester *nester, uint32_t callee)
{
	const struct frame *frames = nester->stack.frames.items;
	size_t depth = nester->spans_too_deep ? 0 : nester->stack.frames.count;

	nester->spans_too_deep -= nester->spans_too_deep > 0;
	while (depth && frames[depth - 1].callee != callee)
		depth--;
	while (depth && nester->stack.frames.count > depth)
		if (nest_top(nester)->traits & frames[depth - 1].traits & TRAIT_SCOPE)
			nest_pop(nester, STEP_LEAVE);
		else
			nest_carry(nester);
	if (depth)
		nest_pop(nester, STEP_RETURN);
}

static void take_span(struct nester *nester, uint32_t note, uint64_t value)
{
	const struct span_site *site = spans_site(nester->shared, note);

	if (site && !(note & SPAN_ASYNC) && !nester->shared->has_only_spans)
		settle_for_span(nester, value);

	const uint32_t callee = spans_take(nester, site, note, value);

	if (callee && (note & SPAN_ENDS))
		end_span(nester, callee);
	else if (callee)
		begin_span(nester, callee);
}

static void take_variable(struct nester *nester, uint64_t number)
{
	struct cursor data = data_cells_pop(&nester->data);
	const uint64_t word = cursor_unsigned(&data, sizeof(word));

	if (!data.failed)
		step_output_put_variable(nester, number, word);
}

static void take_note(struct nester *nester, uint32_t note, uint64_t value)
{
	const struct library *library = nester->shared->library;

	if (note & SPAN_NOTE)
		take_span(nester, note, value);
	else if (note >= RT_NOTE_RETURN)
		language_frames_take(nester, note, value);
	else if (note == RT_NOTE_FORK)
		note_fork(nester, value);
	else if (note == RT_NOTE_SIGNAL)
		nester->expects_signal_handler = true;
	else if (note == RT_NOTE_CPU)
		step_output_put_event(nester, &schema_watch_cpu, &value);
	else if (note == RT_NOTE_VARIABLE)
		take_variable(nester, value);
	else if (note == RT_NOTE_EVENT && value < library->probes.count)
		step_output_put_event(nester, library->probes.items[value], &value);
	else if (note == RT_NOTE_TRIGGER && value < NSIG && nester->filter &&
		 nester->shared->rules->switches)
		trace_switches_add(nester->shared->rules->switches,
				   library->choice->signal_rules[value], nester->now_ns);
}

/* Counts it for the budget if it ends no call, and returns its flags. */
static uint32_t count_numbered_exit(const struct nester *nester, uint32_t number, uint64_t slot)
{
	const struct library *library = nester->shared->library;
	const uint32_t flags = number & (RT_EXIT_UNSURE | RT_EXIT_SKIPPED);

	if (!exit_group_of(number) || exit_group_of(number) >= library->exit_groups.count)
		return flags;

	struct exit_group *group = &library->exit_groups.items[exit_group_of(number)];
	const uint32_t own =
		group->kind == SITE_EXIT ? group->module->function_callees[group->subject] : 0;

	if (flags & RT_EXIT_SKIPPED)
		group->idle += RT_SKIPS_PER_CELL;
	else if ((flags & RT_EXIT_UNSURE) && (!nest_top(nester) || nest_top(nester)->slot != slot))
		group->idle += NESTER_SKIPS_PER_HOOK;
	/* The process may not have learnt yet that the function is dropped. */
	return flags | (own && library->callees.items[own].is_dropped ? RT_EXIT_UNSURE : 0);
}

static void take_cell(struct nester *nester, uint32_t tag, uint64_t slot, uint64_t time_ns)
{
	const uint32_t kind = tag & RT_KIND_MASK;
	uint32_t number = tag & RT_FUNCTION_MASK;
	const bool is_entry =
		kind <= RT_KIND_LOOSE && number && number < nester->shared->library->callees.count;

	if (nester->shared->has_only_spans && (kind != RT_KIND_NOTE || !(number & SPAN_NOTE))) {
		nester->garbled++;
		return;
	}
	if (kind == RT_KIND_EXIT && (number & RT_EXIT_NUMBERED) &&
	    ((number = count_numbered_exit(nester, number, slot)) & RT_EXIT_SKIPPED))
		return;
	if (kind == RT_KIND_NOTE && number == RT_NOTE_LOST)
		nester_lose(nester, slot, time_ns, "the ring was full");
	if (is_entry && nester->shared->estimates_returns && !nester->expects_signal_handler)
		estimate_returns(nester, slot, time_ns);
	if ((kind == RT_KIND_EXIT && !(number & RT_EXIT_LANDING)) ||
	    (is_entry && !nester->expects_signal_handler && !is_tail_call(nester, number, slot)))
		close_loose(nester, slot, is_entry);
	nester->now_ns = MAX(nester->now_ns, time_ns);
	if (nester->fork_token)
		inherit_frames(nester);
	if (kind == RT_KIND_EXIT && nester->shared->library->language_module)
		language_frames_leave_within(nester, slot);
	if (kind == RT_KIND_EXIT && (number & RT_EXIT_LANDING)) {
		if (nest_top(nester) && nest_top(nester)->slot <= slot)
			nest_settle(nester, slot);
	} else if (kind == RT_KIND_EXIT) {
		nester->exit = number & RT_EXIT_PROBES;
		nester->taken = nester->exit ? data_cells_pop(&nester->data) : (struct cursor){ 0 };
		nester->is_exiting = true;
		take_exit(nester, slot, number & RT_EXIT_UNSURE);
		nester->is_exiting = false;
	} else if (kind == RT_KIND_NOTE) {
		take_note(nester, number, slot);
	} else if (!number) {
		take_jump(nester, slot, kind == RT_KIND_LOOSE);
	} else {
		take_entry(nester, number, slot, is_entry && is_tail_call(nester, number, slot),
			   kind == RT_KIND_LOOSE);
	}
	nest_resume_carried(nester);
}

static size_t take_plain(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
			 uint64_t until_ns)
{
	const uint32_t tag = (uint32_t)(__atomic_load_n(&cells->high, __ATOMIC_RELAXED) >> 32),
		       span = RT_KIND_NOTE | SPAN_NOTE;

	return (tag & span) == span ? spans_take_plain(nester, cells, count, lap, until_ns)
				    : plain_cells_take(nester, cells, count, lap, until_ns);
}

size_t nester_take(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
		   uint64_t until_ns)
{
	size_t taken = 0;

	for (bool is_in_run = false; taken < count; taken++) {
		if (!is_in_run && (taken += take_plain(nester, cells + taken, count - taken, lap,
						       until_ns)) == count)
			break;

		const uint64_t high = __atomic_load_n(&cells[taken].high, __ATOMIC_ACQUIRE);
		const uint64_t low = __atomic_load_n(&cells[taken].low, __ATOMIC_RELAXED);

		if (!cell_is_written(high, lap))
			break;
		if (cell_is_data(high)) {
			data_cells_push(&nester->data, high >> 32 & (RT_NOTE_DATA - 1), low,
					(uint32_t)high);
			is_in_run = true;
			continue;
		}

		const uint64_t time_ns = nest_time_ns(nester->shared, low);

		if (time_ns > until_ns)
			break;
		is_in_run = false;
		if (!nester_is_finished(nester, time_ns))
			take_cell(nester, (uint32_t)(high >> 32), cell_slot(low, high), time_ns);
	}
	return taken;
}

void nester_init(struct nester *nester, struct nest_context *shared, struct family *family,
		 uint32_t tid, uint32_t fork_token)
{
	*nester = (struct nester){
		.shared = shared, .family = family, .out.encoder.tid = tid, .fork_token = fork_token
	};
	nester->filter = shared->rules ? step_filter_create(shared->rules) : NULL;
	nester->event_floor_ns = shared->rules ? step_rules_event_floor(shared->rules) : 0;
	ARRAY_PUSH(family->nesters, nester);
}

void nester_add_found(struct nester *nester, uint32_t callee, uint64_t slot, uint64_t time_ns)
{
	nester->now_ns = time_ns;
	if (nester->stack.frames.count < nester->shared->max_depth &&
	    !nester->shared->library->callees.items[callee].is_dropped)
		nest_push(nester,
			  (struct frame){
				  .slot = slot,
				  .callee = callee,
				  .traits = nester->shared->library->callees.items[callee].traits &
					    (TRAIT_JUMPS | TRAIT_LOOPS),
				  .is_found = true },
			  STEP_FOUND);
}

void nester_leave_all(struct nester *nester, uint64_t time_ns)
{
	nester->now_ns = MAX(nester->now_ns, time_ns);
	while (nester->stack.frames.count)
		nest_pop(nester, STEP_LEAVE);
}

void nester_leave_dropped(struct nester *nester)
{
	size_t kept = 0;

	while (kept < nester->stack.frames.count &&
	       !nest_callee(nester, &nester->stack.frames.items[kept])->is_dropped)
		kept++;
	while (nester->stack.frames.count > kept)
		if (nest_callee(nester, nest_top(nester))->is_dropped)
			nest_pop(nester, STEP_LEAVE);
		else
			nest_carry(nester);
	nest_resume_carried(nester);
}

void nester_flush(struct nester *nester)
{
	call_encoder_flush(&nester->out.encoder, nester->shared->library->pipeline);
}

void nester_finish(struct nester *nester)
{
	struct family *family = nester->family;

	close_loose(nester, 0, true);
	step_output_put_counted_losses(nester);
	while (nester->shared->estimates_returns && nester->stack.frames.count)
		nest_pop(nester, STEP_RETURN);
	/* A frame that is still open has lasted until now, which a time filter must see. */
	if (nester->filter)
		nester->now_ns = MAX(nester->now_ns, nester->shared->clock->latest.ns);
	while (nester->filter && nester->stack.frames.count)
		nest_pop(nester, STEP_STILL_OPEN);
	step_writer_finish(&nester->out, nester->shared->library->pipeline);
	step_filter_destroy(nester->filter);
	data_cells_free(&nester->data);
	buffer_free(&nester->values);
	trigger_readings_free(&nester->readings);
	free(nester->stack.frames.items);
	free(nester->carried.frames.items);
	for (size_t i = family->nesters.count; i-- > 0;)
		if (family->nesters.items[i] == nester)
			family->nesters.items[i] = family->nesters.items[--family->nesters.count];
}
