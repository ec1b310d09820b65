#include "pipeline/call_events.h"

#include <xxhash.h>

#include "event/labels.h"
#include "event/stack.h"
#include "select/function_rules.h"
#include "store/extent.h"
#include "symbol/symbol_suffix.h"

enum {
	LEFT_LIMIT = 256
};

enum part {
	PART_WHOLE,
	PART_ENTRY,
	PART_EXIT,
	PART_COUNT
};

struct wish {
	char *names[PART_COUNT];	     /* of the events that are wanted */
	const char *other_names[PART_COUNT]; /* as in struct schema */
	uint64_t max_stack[PART_COUNT];
	uint64_t stem_key;			  /* of its name, less the mark of a piece */
	uint8_t numbers[SELECTOR_ARGUMENT_LIMIT]; /* the N of each argN, in the order in which they
						     are recorded */
	bool is_known, is_any, is_span;
	bool stands_in; /* it is a piece of the function that is wanted */
};

struct frame {
	uint64_t start_ns; /* 0 if its start was not seen */
	struct buffer values;
	uint32_t function;
};

struct thread {
	ARRAY(struct frame) open; /* the room after them keeps its buffers */
	ARRAY(struct frame) left; /* they may resume */
};

struct call_events {
	const struct selector_list *selectors;
	const struct catalog *catalog;
	moment_listener *listener;
	void *context;
	ARRAY(struct wish) wishes; /* by function */
	struct function_rules specs;
	bool has_specs;
	struct map threads, schemas;
	struct catalog kept; /* only for its strings */
	struct buffer stack;
};

static const char *const prefixes[] = { "func", "func_entry", "func_exit" };
static const char *const argument_names[] = { "retval", "arg1",	 "arg2", "arg3", "arg4",
					      "arg5",	"arg6",	 "arg7", "arg8", "arg9",
					      "arg10",	"arg11", "arg12" };

struct call_events *call_events_create(const struct selector_list *selectors,
				       const struct catalog *catalog, moment_listener *listener,
				       void *context)
{
	return memory_copy(&(struct call_events){ selectors, catalog, listener, context },
			   sizeof(struct call_events));
}

char *call_event_name(const struct catalog *catalog, const struct function *function)
{
	if (function->flags & FUNCTION_SPAN)
		return string_copy(function->name);

	SCOPED char *shown =
		demangle_function(function->name, catalog_module(catalog, function->module)->path,
				  function->address, NAME_SIMPLE);

	return string_format("func:%s", shown);
}

/* Values are stored with no numbers, so those come from the specs of -A. Without one they count
 * from 1. */
static void number_arguments(struct call_events *events, struct wish *wish,
			     const struct function *function, const char *shown)
{
	const char *specs = catalog_property(events->catalog, "values.arguments"),
		   *match = catalog_property(events->catalog, "pattern");
	struct signature signature = { 0 };
	struct error ignored;

	if (specs && !events->has_specs &&
	    function_rules_add(&events->specs, 'A', specs, match && strcmp(match, "glob") == 0,
			       &ignored) < 0)
		events->specs.rules.count--;
	events->has_specs = true;
	function_rules_match(
		&events->specs,
		&(struct candidate){ function, shown,
				     catalog_module(events->catalog, function->module)->path },
		&signature);
	for (size_t i = 0; i < SELECTOR_ARGUMENT_LIMIT; i++) {
		const struct value_spec *spec =
			i < signature.arguments.count ? &signature.arguments.items[i] : NULL;

		wish->numbers[i] = (uint8_t)(!spec ? i + 1
					     : spec->place == PLACE_ARGUMENT &&
							     spec->at <= SELECTOR_ARGUMENT_LIMIT
						     ? spec->at
						     : 0);
	}
	free(signature.arguments.items);
}

/* Adds the name by which the selector knows a function, if that is not the one that is shown. */
static bool add_other_name(struct buffer *others, const struct selector *selector, enum part part,
			   struct function_names *names)
{
	static const enum selector_kind kinds[] = { SELECT_CALL, SELECT_ENTRY, SELECT_EXIT };
	struct name_pattern pattern = name_pattern_of_glob(selector_name(selector));
	const struct spelling *spelling =
		selector->kind == kinds[part] ? function_names_match(names, &pattern) : NULL;

	if (spelling)
		buffer_printf(others, "%s:%s\n", prefixes[part],
			      pattern.language ? pattern.text : spelling->text);
	name_pattern_free(&pattern);
	return spelling;
}

static const struct wish *learn(struct call_events *events, uint32_t id)
{
	const struct function *function = &events->catalog->functions.items[id];
	struct function_names names = { function,
					catalog_module(events->catalog, function->module)->path };
	struct wish *wish = &ARRAY_RESERVE(events->wishes, (size_t)id + 1)[id];
	SCOPED char *whole = call_event_name(events->catalog, function);
	const char *bare = strchr(whole, ':');
	const size_t stem_size = name_size_without_piece(whole, strlen(whole));

	*wish = (struct wish){ .is_known = true,
			       .is_span = function->flags & FUNCTION_SPAN,
			       .stem_key = XXH3_64bits(whole, stem_size),
			       .stands_in = whole[stem_size] };
	for (enum part part = 0; bare && part < (wish->is_span ? 1 : PART_COUNT); part++) {
		char *name = wish->is_span ? string_copy(whole)
					   : string_format("%s%s", prefixes[part], bare);
		struct buffer others = { 0 };

		ARRAY_EACH(selector, events->selectors->items) {
			if (!selector_needs_frames(selector))
				continue;
			if (selector_matches(selector, name, EVENT_CALL))
				wish->stands_in = false;
			else if (wish->is_span || !add_other_name(&others, selector, part, &names))
				continue;
			wish->names[part] = name;
			wish->max_stack[part] = MAX(wish->max_stack[part], selector->max_stack);
			wish->is_any = true;
		}
		if (wish->names[part])
			catalog_keep(&events->kept, name);
		else
			free(name);
		if (others.size)
			wish->other_names[part] =
				catalog_keep(&events->kept, buffer_string(&others));
	}
	if (wish->is_any)
		number_arguments(events, wish, function, bare + 1);
	function_names_free(&names);
	return wish;
}

static void add_value(struct schema *schema, struct event *event, const char *name,
		      const struct call_value *value)
{
	const bool is_text = value->kind == VALUE_STRING || value->kind == VALUE_STD_STRING,
		   is_double = value->kind == VALUE_FLOAT && value->size == sizeof(double) &&
			       !value->text;
	const bool is_narrow = value->kind == VALUE_UNSIGNED || value->kind == VALUE_HEX;

	if (value->kind == VALUE_UNKNOWN || value->kind == VALUE_STRUCT ||
	    (value->kind == VALUE_FLOAT && !is_double))
		return;
	event->values[schema->field_count] =
		is_text ? (struct value){ value->text_size, value->text ? value->text : "" }
			: (struct value){ is_narrow ? call_value_bits(value)
						    : (uint64_t)value->number };
	schema->fields[schema->field_count++] =
		(struct field){ name, is_text ? FIELD_TEXT : FIELD_SIGNED,
				is_text	    ? ""
				: is_double ? "double"
					    : "word" };
}

/* Events that have the same fields share a schema. */
static const struct schema *keep_schema(struct call_events *events, const struct schema *schema,
					const char *other_names)
{
	uint64_t key = (uintptr_t)schema->name;

	for (const struct field *field = schema->fields;
	     field < schema->fields + schema->field_count; field++)
		key = XXH3_64bits_withSeed(field->name, strlen(field->name),
					   key + (uintptr_t)field->format * 4 + field->type);

	struct schema *kept = map_get(&events->schemas, key);

	if (kept)
		return kept;
	map_put(&events->schemas, key, kept = memory_zeroed(1, sizeof(*schema)));
	memcpy(kept, schema,
	       offsetof(struct schema, fields) + schema->field_count * sizeof(struct field));
	kept->other_names = other_names;
	for (uint32_t i = 0; i < kept->field_count; i++)
		kept->fields[i].name =
			catalog_keep(&events->kept, string_copy(schema->fields[i].name));
	return kept;
}

/* The frame is the innermost of the thread. */
static void emit(struct call_events *events, const struct thread *thread, uint32_t tid,
		 enum part part, uint64_t time_ns, struct cursor result)
{
	const struct frame *frame = &thread->open.items[thread->open.count - 1];
	const struct wish *wish = &events->wishes.items[frame->function];
	struct cursor arguments = cursor_over(frame->values.data, frame->values.size);
	struct call_value value;
	struct schema schema;
	struct event event;

	if (!wish->names[part] || (part == PART_WHOLE && !frame->start_ns))
		return;
	/* The function itself has made this call's event. */
	if (wish->stands_in && thread->open.count > 1 &&
	    events->wishes.items[frame[-1].function].stem_key == wish->stem_key &&
	    !events->wishes.items[frame[-1].function].stands_in)
		return;
	memcpy(&schema, &(struct schema){ 0, wish->names[part], EVENT_CALL, part == PART_WHOLE },
	       offsetof(struct schema, fields));
	while (wish->is_span && schema.field_count < EVENT_FIELD_LIMIT &&
	       label_next(&arguments, &schema.fields[schema.field_count],
			  &event.values[schema.field_count]))
		schema.field_count++;
	for (size_t i = 0;
	     i < SELECTOR_ARGUMENT_LIMIT && !wish->is_span && call_value_next(&arguments, &value);
	     i++)
		if (wish->numbers[i])
			add_value(&schema, &event, argument_names[wish->numbers[i]], &value);
	if (!wish->is_span && call_value_next(&result, &value))
		add_value(&schema, &event, argument_names[0], &value);
	events->stack.size = 0;
	for (size_t depth = 0; depth < MIN(thread->open.count, wish->max_stack[part]); depth++)
		stack_put_frame(&events->stack,
				(struct stack_frame){ frame[-(ptrdiff_t)depth].function });
	event.schema = keep_schema(events, &schema, wish->other_names[part]);
	event.time_ns = part == PART_WHOLE ? frame->start_ns : time_ns;
	event.duration_ns = time_ns - event.time_ns;
	event.tid = tid;
	event.cpu = EVENT_NO_CPU;
	event.flags = 0;
	event.stack = (struct value){ events->stack.size, (const char *)events->stack.data };
	events->listener(events->context, &event, time_ns);
}

/* A frame that was left, to let a span end or another stack run, is still the same call. */
static void resume(const struct catalog *catalog, struct thread *thread, struct frame *frame,
		   uint64_t time_ns)
{
	for (size_t i = thread->left.count; i-- > 0;) {
		struct frame *left = &thread->left.items[i];

		if (left->function != frame->function ||
		    extent_has_gap(catalog, left->start_ns, time_ns))
			continue;
		buffer_free(&frame->values);
		*frame = *left;
		ARRAY_REMOVE(thread->left, i, 1);
		return;
	}
}

static void leave(struct thread *thread, struct frame *frame)
{
	if (thread->left.count == LEFT_LIMIT) {
		buffer_free(&thread->left.items[0].values);
		ARRAY_REMOVE(thread->left, 0, 1);
	}
	ARRAY_PUSH(thread->left, *frame);
	frame->values = (struct buffer){ 0 };
}

static void take_step(struct call_events *events, struct thread *thread, uint32_t tid,
		      const struct batch *batch, const struct step *step)
{
	const struct wish *wish = step->function < events->wishes.capacity &&
						  events->wishes.items[step->function].is_known
					  ? &events->wishes.items[step->function]
					  : learn(events, step->function);

	if (step_opens_frame(step)) {
		if (thread->open.count == thread->open.capacity)
			ARRAY_RESERVE(thread->open, thread->open.count + 1);

		struct frame *frame = &thread->open.items[thread->open.count++];
		const struct cursor values =
			wish->is_any ? batch_values(batch, step) : (struct cursor){ 0 };

		frame->function = step->function;
		frame->start_ns = step_is_call(step) ? step->time_ns : 0;
		frame->values.size = 0;
		buffer_put(&frame->values, values.at, cursor_left(&values));
		if (wish->is_any && step->kind == STEP_RESUME)
			resume(events->catalog, thread, frame, step->time_ns);
		else if (wish->is_any && step_is_call(step))
			emit(events, thread, tid, PART_ENTRY, step->time_ns, (struct cursor){ 0 });
	} else if (thread->open.count) {
		if (wish->is_any && step->kind == STEP_RETURN) {
			emit(events, thread, tid, PART_EXIT, step->time_ns,
			     batch_values(batch, step));
			emit(events, thread, tid, PART_WHOLE, step->time_ns,
			     batch_values(batch, step));
		} else if (wish->is_any && step->kind == STEP_LEAVE) {
			leave(thread, &thread->open.items[thread->open.count - 1]);
		}
		thread->open.count--;
	}
}

void call_events_take(struct call_events *events, uint32_t tid, const struct batch *batch,
		      const struct step *first, const struct step *end)
{
	struct thread *thread = map_ensure(&events->threads, tid, sizeof(*thread));

	for (; first < end; first++)
		take_step(events, thread, tid, batch, first);
}

static void free_thread(void *pointer)
{
	struct thread *thread = pointer;

	for (size_t i = 0; i < thread->open.capacity; i++)
		buffer_free(&thread->open.items[i].values);
	ARRAY_EACH(frame, thread->left)
		buffer_free(&frame->values);
	free(thread->open.items);
	free(thread->left.items);
	free(thread);
}

void call_events_destroy(struct call_events *events)
{
	map_free(&events->threads, free_thread);
	map_free(&events->schemas, free);
	function_rules_free(&events->specs);
	catalog_free(&events->kept);
	buffer_free(&events->stack);
	free(events->wishes.items);
	free(events);
}
