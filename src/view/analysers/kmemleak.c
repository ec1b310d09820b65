/*
 * What was allocated and not freed, by stack. With selectors, the first stage allocates and the
 * second frees. With none, the options' heap knows the live blocks.
 */
#include <xxhash.h>

#include "export/flame_weights.h"
#include "source/heap/heap.h"
#include "view/analysers/analysis.h"

/* One kind of event with one stack. */
struct origin {
	uint64_t bytes, objects; /* of the survivors, while they are printed */
	uint32_t kind, instance, number;
	size_t stack_bytes;
	char stack[];
};

struct object {
	uint64_t bytes, time_ns;
	struct origin *origin;
};

/* The survivors of one origin. It owns the stack. */
struct row {
	struct live_bytes live;
	const char *allocator;
	uint32_t instance, number;
};

typedef ARRAY(struct row) row_list;

struct kmemleak {
	struct map objects, origins;
	uint64_t allocations, frees;
	bool has_lost;
};

static int complete(const struct analysis *analysis, struct selected *selected, struct error *error)
{
	(void)analysis;
	selected_default(selected, ATTRIBUTE_PTR, "ptr", NULL, error);
	selected_default(selected, ATTRIBUTE_SIZE, "bytes_alloc", NULL, error);
	return selected->of[ATTRIBUTE_PTR]
		       ? 0
		       : error_set(error, EINVAL,
				   "%s has no field ptr (name its pointer with ptr=)",
				   selected->schema->name);
}

static struct origin *origin_of(struct analysis *analysis, struct kmemleak *state,
				const struct hit *hit)
{
	const struct value stack = hit->event->stack;
	const uint32_t instance = analysis_instance(analysis, hit->event);
	const uint64_t key = XXH3_64bits_withSeed(stack.text, stack.number,
						  (uint64_t)instance << 32 | hit->selected->kind);
	struct origin *origin = map_get(&state->origins, key);

	if (origin || !analysis_has_room(analysis, state->origins.count, "stacks"))
		return origin;
	origin = memory_zeroed(1, sizeof(*origin) + stack.number);
	*origin = (struct origin){
		0, 0, hit->selected->kind, instance, (uint32_t)state->origins.count, stack.number
	};
	if (stack.number)
		memcpy(origin->stack, stack.text, stack.number);
	map_put(&state->origins, key, origin);
	return origin;
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	struct kmemleak *state = analysis->state;
	const uint64_t pointer = analysis_value(analysis, hit, ATTRIBUTE_PTR).number,
		       key = analysis_pointer(analysis, hit->event, pointer);
	SCOPED struct object *old = pointer ? map_remove(&state->objects, key) : NULL;
	const bool is_free = hit->selected->selector->stage;
	struct origin *origin =
		pointer && !is_free &&
				analysis_has_room(analysis, state->objects.count, "live pointers")
			? origin_of(analysis, state, hit)
			: NULL;

	state->frees += is_free && old;
	state->allocations += origin != NULL;
	if (origin) {
		const struct object object = { analysis_number(analysis, hit, ATTRIBUTE_SIZE, 0),
					       hit->time_ns, origin };

		map_put(&state->objects, key, memory_copy(&object, sizeof(object)));
	}
}

static void lose(struct analysis *analysis, const struct event *loss)
{
	(void)loss;
	((struct kmemleak *)analysis->state)->has_lost = true;
}

static void add_row(row_list *rows, struct row row)
{
	struct value *stack = &row.live.stack;

	stack->text = stack->number ? memory_copy(stack->text, stack->number) : NULL;
	ARRAY_PUSH(*rows, row);
}

static void list_selected(struct analysis *analysis, row_list *rows)
{
	const struct kmemleak *state = analysis->state;

	MAP_EACH(const struct object, object, state->objects) {
		if (analysis->options->has_than &&
		    (int64_t)(analysis->now_ns - object->time_ns) < analysis->options->than)
			continue;
		object->origin->objects++;
		object->origin->bytes += object->bytes;
	}
	MAP_EACH(struct origin, origin, state->origins) {
		if (origin->objects)
			add_row(rows,
				(struct row){ .live = { { origin->stack_bytes, origin->stack },
							origin->bytes,
							origin->objects },
					      .allocator = analysis_label(analysis, origin->kind),
					      .instance = origin->instance,
					      .number = origin->number });
		origin->bytes = origin->objects = 0;
	}
}

static void add_survivors(void *rows, const struct heap_survivors *survivors)
{
	add_row(rows,
		(struct row){ .live = { survivors->stack, survivors->bytes, survivors->blocks },
			      .allocator = survivors->allocator,
			      .instance = survivors->tid });
}

static void list_heap(struct analysis *analysis, row_list *rows)
{
	const struct analysis_options *options = analysis->options;
	const struct heap_counts counts = heap_counts(options->heap);
	struct kmemleak *state = analysis->state;

	state->allocations = counts.allocations;
	state->frees = counts.frees;
	state->has_lost |= counts.is_incomplete;
	heap_each_survivor(options->heap,
			   options->than > 0 ? analysis->now_ns - MIN(analysis->now_ns,
								      (uint64_t)options->than)
					     : UINT64_MAX,
			   add_survivors, rows);
}

static int by_bytes(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	const size_t a_size = a->live.stack.number, b_size = b->live.stack.number;

	return a->live.bytes != b->live.bytes	    ? COMPARE(b->live.bytes, a->live.bytes)
	       : a->live.objects != b->live.objects ? COMPARE(b->live.objects, a->live.objects)
	       : a->number != b->number		    ? COMPARE(a->number, b->number)
	       : a_size != b_size || !a_size
		       ? COMPARE(a_size, b_size)
		       : memcmp(a->live.stack.text, b->live.stack.text, a_size);
}

static void print_total(struct analysis *analysis, const row_list *rows)
{
	const struct kmemleak *state = analysis->state;
	uint64_t bytes = 0, objects = 0;

	ARRAY_EACH(row, *rows) {
		bytes += row->live.bytes;
		objects += row->live.objects;
	}

	const struct cell_of_row totals[] = {
		{ "bytes left", "bytes", CELL_NUMBER, (int64_t)bytes },
		{ "objects left", "objects", CELL_NUMBER, (int64_t)objects },
		{ "allocations", "allocations", CELL_NUMBER, (int64_t)state->allocations },
		{ "frees", "frees", CELL_NUMBER, (int64_t)state->frees },
		{ "warning", state->has_lost ? "warning" : NULL, CELL_TEXT, 0,
		  "events were lost, so survivors may be false" }
	};

	analysis_begin_row(analysis, "total", totals, COUNT_OF(totals), true);
	analysis_end_row(analysis);
	buffer_put_text(&analysis->output->text,
			rows->count && !analysis->options->is_json ? "\n" : "");
}

static void print_row(struct analysis *analysis, const struct row *row, bool is_first)
{
	const struct cell_of_row cells[] = {
		analysis_instance_cell(analysis, row->instance),
		{ "bytes", "bytes", CELL_NUMBER, (int64_t)row->live.bytes },
		{ "objects", "objects", CELL_NUMBER, (int64_t)row->live.objects },
		{ "allocated by", "event", CELL_TEXT, 0, row->allocator }
	};

	analysis_begin_row(analysis, "survivors", cells, COUNT_OF(cells), is_first);
	analysis_put_stack(analysis, row->live.stack);
	analysis_end_row(analysis);
}

static void export(const struct analysis *analysis, const row_list *rows, enum leak_export kind)
{
	static weights_writer *const writers[] = { [LEAKS_FOLDED] = flame_write,
						   [LEAKS_SVG] = svg_write,
						   [LEAKS_PPROF] = pprof_write_heap };
	const struct labels labels = { .catalog = feed_world(analysis->feed)->catalog };
	SCOPED struct live_bytes *stacks = memory_zeroed(rows->count, sizeof(*stacks));
	struct flame_weights weights;

	for (size_t i = 0; i < rows->count; i++)
		stacks[i] = rows->items[i].live;
	flame_weights_of_bytes(&weights, &labels, stacks, rows->count);
	writers[kind](analysis->options->exports[kind], &labels, &weights);
	output_flush(analysis->options->exports[kind]);
	flame_weights_free(&weights);
}

static void print(struct analysis *analysis, bool is_last)
{
	SCOPED row_list rows = { 0 };

	(analysis->options->heap ? list_heap : list_selected)(analysis, &rows);
	ARRAY_SORT(rows, by_bytes);
	for (enum leak_export kind = 0; is_last && kind < LEAK_EXPORT_COUNT; kind++)
		if (analysis->options->exports[kind])
			export(analysis, &rows, kind);
	print_total(analysis, &rows);
	ARRAY_EACH(row, rows) {
		print_row(analysis, row, row == rows.items);
		free((void *)row->live.stack.text);
	}
}

static void destroy(struct analysis *analysis)
{
	struct kmemleak *state = analysis->state;

	map_free(&state->objects, free);
	map_free(&state->origins, free);
}

const struct analyser kmemleak_analyser = {
	sizeof(struct kmemleak), complete, take, print, lose, destroy
};
