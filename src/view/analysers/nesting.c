/* multi-trace's call and call-delay: stages that nest, as a tree. */
#include "decode/schema_traits.h"
#include "view/analysers/outliers.h"
#include "view/analysers/pair_rows.h"

enum {
	DEPTH_LIMIT = 1024
};

struct node {
	struct node *parent, *first_child, *last_child, *next;
	struct histogram delays;
	uint64_t total_ns;
	uint32_t kind, instance;
};

struct frame {
	struct kept_hit hit; /* it has its event only if that may be printed */
	struct node *node;
	uint32_t level;
};

typedef ARRAY(struct frame) frame_stack;

struct nesting {
	struct map stacks, nodes;
	struct node root;
	struct outliers outliers;
};

static bool is_exit(const struct selector *selector)
{
	return selector->kind == SELECT_EXIT ||
	       event_name_is_exit(selector->pattern, selector->kind == SELECT_EVENT);
}

/* A stage with both an entry and an exit is one level. Otherwise the last stage closes the first,
 * and so on inwards. */
static uint32_t level_of(const struct selector_list *list, const struct selector *own, bool *closes)
{
	bool has_both = false;

	ARRAY_EACH(other, list->items)
		has_both |= other->stage == own->stage && !other->is_untraced &&
			    is_exit(other) != is_exit(own);
	*closes = has_both ? is_exit(own) : 2 * own->stage >= list->stages;
	return *closes && !has_both ? list->stages - 1 - own->stage : own->stage;
}

static struct node *child_of(struct analysis *analysis, struct node *parent, const struct hit *hit)
{
	struct nesting *state = analysis->state;
	const uint32_t instance = analysis_instance(analysis, hit->event);
	const uint64_t key = ((uintptr_t)parent * UINT64_C(0x9e3779b97f4a7c15)) ^
			     ((uint64_t)instance << 32 | hit->selected->kind);
	struct node *node = map_get(&state->nodes, key);

	if (node || !analysis_has_room(analysis, state->nodes.count, "rows"))
		return node;
	map_put(&state->nodes, key,
		node = memory_copy(&(struct node){ parent, .kind = hit->selected->kind, instance },
				   sizeof(*node)));
	*(parent->last_child ? &parent->last_child->next : &parent->first_child) = node;
	return parent->last_child = node;
}

static void drop_frames(frame_stack *stack, size_t kept)
{
	while (stack->count > kept)
		free(stack->items[--stack->count].hit.event);
}

static void free_stack(void *stack)
{
	drop_frames(stack, 0);
	free(((frame_stack *)stack)->items);
	free(stack);
}

/* The exit of a function or a probe closes only its own entry. */
static bool is_pair(const struct frame *frame, uint32_t level, const struct selected *closer)
{
	const struct schema *opener = frame->hit.selected->schema;
	const char *name = schema_own_name(opener);

	return frame->level == level &&
	       (closer->selector->kind == SELECT_EVENT ||
		closer->selector->kind == SELECT_SYSCALL || !is_exit(closer->selector) ||
		name == opener->name || strcmp(name, schema_own_name(closer->schema)) == 0);
}

static void close_frame(struct analysis *analysis, frame_stack *stack, uint32_t level,
			const struct hit *hit)
{
	struct nesting *state = analysis->state;
	size_t depth = stack->count;

	while (depth && !is_pair(&stack->items[depth - 1], level, hit->selected))
		depth--;
	if (!depth)
		return;

	struct frame *frame = &stack->items[depth - 1];
	const uint64_t delay_ns = outliers_judge(&state->outliers, analysis, &frame->hit, hit);

	histogram_add(&frame->node->delays, delay_ns);
	frame->node->total_ns += delay_ns;
	drop_frames(stack, depth - 1);
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	const struct analysis_options *options = analysis->options;
	struct nesting *state = analysis->state;
	const uint64_t key = analysis_key(analysis, hit);
	frame_stack *stack = map_get(&state->stacks, key);
	bool closes;
	const uint32_t level = level_of(options->selectors, hit->selected->selector, &closes);

	if (options->detail.is_on)
		outliers_note(&state->outliers, analysis, hit, key);
	if (hit->selected->selector->is_untraced ||
	    (!stack && (closes || !analysis_has_room(analysis, state->stacks.count, "keys"))))
		return;
	if (!stack)
		map_put(&state->stacks, key, stack = memory_zeroed(1, sizeof(*stack)));
	if (closes) {
		close_frame(analysis, stack, level, hit);
		if (!stack->count)
			free_stack(map_remove(&state->stacks, key));
		return;
	}

	/* Frames that nothing closes would pile up without end. */
	drop_frames(stack, stack->count < DEPTH_LIMIT ? DEPTH_LIMIT : 0);

	struct node *node = child_of(
		analysis, stack->count ? stack->items[stack->count - 1].node : &state->root, hit);

	if (node)
		ARRAY_PUSH(*stack, (struct frame){ options->has_than || options->has_lower
							   ? kept_hit_of(hit, key)
							   : (struct kept_hit){ NULL, hit->selected,
										hit->time_ns },
						   node, level });
}

static void lose(struct analysis *analysis, const struct event *loss)
{
	(void)loss;
	map_free(&((struct nesting *)analysis->state)->stacks, free_stack);
}

static void put_node(struct analysis *analysis, const struct node *node, size_t depth,
		     bool is_first)
{
	const bool has_times = analysis->options->pairing == PAIRING_CALL_DELAY,
		   is_json = analysis->options->is_json;
	struct cell_of_row cells[DELAY_CELLS + 3] = { analysis_instance_cell(analysis,
									     node->instance) },
					       *end = cells + 1 + (has_times ? DELAY_CELLS : 1);
	SCOPED char *name = string_format("%*s%s", is_json ? 0 : 2 * (int)depth, "",
					  analysis_label(analysis, node->kind));

	pair_delay_cells(cells + 1, &node->delays, node->total_ns);
	*end++ = (struct cell_of_row){ "depth", is_json ? "depth" : NULL, CELL_NUMBER,
				       (int64_t)depth };
	*end++ = (struct cell_of_row){ "event", "name", CELL_TEXT, 0, name };
	analysis_begin_row(analysis, "call", cells, (size_t)(end - cells), is_first);
	analysis_end_row(analysis);
}

static void print(struct analysis *analysis, bool is_last)
{
	struct nesting *state = analysis->state;
	const bool shows_rows = outliers_report(&state->outliers, analysis, is_last);
	size_t depth = 0;

	for (struct node *node = state->root.first_child; node;) {
		if (shows_rows)
			put_node(analysis, node, depth, node == state->root.first_child);
		histogram_free(&node->delays);
		node->delays = (struct histogram){ 0 };
		node->total_ns = 0;
		if (node->first_child) {
			node = node->first_child;
			depth++;
			continue;
		}
		for (; node->parent && !node->next; depth--)
			node = node->parent;
		node = node->next;
	}
}

static void destroy(struct analysis *analysis)
{
	struct nesting *state = analysis->state;

	map_free(&state->stacks, free_stack);
	map_free(&state->nodes, free);
	outliers_free(&state->outliers);
}

const struct analyser nesting_analyser = {
	sizeof(struct nesting), NULL, take, print, lose, destroy
};
