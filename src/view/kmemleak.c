/* The pointers that were allocated, in the first stage, and not freed, in the second. */
#include <errno.h>
#include <xxhash.h>

#include "view/analysis.h"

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
	const uint32_t instance =
		analysis->options->per_instance ? analysis_instance(analysis, hit->event) : 0;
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
	struct object *old = pointer ? map_remove(&state->objects, key) : NULL;
	const bool is_free = hit->selected->selector->stage;
	struct origin *origin =
		pointer && !is_free &&
				analysis_has_room(analysis, state->objects.count, "live pointers")
			? origin_of(analysis, state, hit)
			: NULL;

	state->frees += is_free && old;
	state->allocations += origin != NULL;
	free(old);
	if (origin)
		map_put(&state->objects, key,
			memory_copy(&(struct object){ hit->selected->of[ATTRIBUTE_SIZE]
							      ? analysis_value(analysis, hit,
									       ATTRIBUTE_SIZE)
									.number
							      : 0,
						      hit->time_ns, origin },
				    sizeof(*old)));
}

static void lose(struct analysis *analysis, const struct event *loss)
{
	(void)loss;
	((struct kmemleak *)analysis->state)->has_lost = true;
}

static int by_bytes(const void *left, const void *right)
{
	const struct origin *a = *(struct origin *const *)left, *b = *(struct origin *const *)right;

	return a->bytes != b->bytes	  ? COMPARE(b->bytes, a->bytes)
	       : a->objects != b->objects ? COMPARE(b->objects, a->objects)
					  : COMPARE(a->number, b->number);
}

static void print(struct analysis *analysis, bool is_last)
{
	struct kmemleak *state = analysis->state;
	ARRAY(struct origin *) origins = { 0 };
	uint64_t bytes = 0, objects = 0;
	const struct object *object;

	(void)is_last;
	for (size_t at = 0; (object = map_next(&state->objects, &at));) {
		if (analysis->options->has_than &&
		    (int64_t)(analysis->now_ns - object->time_ns) < analysis->options->than)
			continue;
		if (object->origin->objects++ == 0)
			ARRAY_PUSH(origins, object->origin);
		object->origin->bytes += object->bytes;
		bytes += object->bytes;
		objects++;
	}
	ARRAY_SORT(origins, by_bytes);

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
			origins.count && !analysis->options->is_json ? "\n" : "");
	ARRAY_EACH(item, origins) {
		struct origin *origin = *item;
		const struct cell_of_row cells[] = {
			analysis_instance_cell(analysis, origin->instance),
			{ "bytes", "bytes", CELL_NUMBER, (int64_t)origin->bytes },
			{ "objects", "objects", CELL_NUMBER, (int64_t)origin->objects },
			{ "allocated by", "event", CELL_TEXT, 0,
			  analysis_label(analysis, origin->kind) }
		};

		analysis_begin_row(analysis, "survivors", cells, COUNT_OF(cells),
				   item == origins.items);
		analysis_put_stack(analysis, (struct value){ origin->stack_bytes, origin->stack });
		analysis_end_row(analysis);
		origin->bytes = origin->objects = 0;
	}
	free(origins.items);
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
