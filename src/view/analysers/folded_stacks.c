#include "view/analysers/folded_stacks.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/text.h"
#include "event/stack.h"
#include "query/labels.h"

struct summed_stack {
	uint64_t weight;
	char *text;
};

static void put_frame(struct buffer *out, const char *name)
{
	const size_t start = out->size;

	text_escape(out, name, strlen(name));
	for (uint8_t *at = out->data + start; at < out->data + out->size; at++)
		*at = *at == ';' ? ':' : *at;
	buffer_put_byte(out, ';');
}

static char *fold(const struct catalog *catalog, const struct folded_stack *stack)
{
	uint32_t ids[STACK_FRAME_LIMIT];
	struct buffer text = { 0 };

	if (stack->root)
		put_frame(&text, stack->root);
	for (size_t count = stack_functions(stack->frames, catalog, ids); count-- > 0;) {
		SCOPED char *name = labels_describe(&(struct labels){ catalog },
						    &catalog->functions.items[ids[count]]);

		put_frame(&text, name);
	}
	put_frame(&text, stack->leaf);
	text.size--;
	return buffer_string(&text);
}

void folded_stacks_add(struct folded_stacks *stacks, const struct catalog *catalog,
		       struct folded_stack stack)
{
	const uint64_t ends =
		XXH3_64bits_withSeed(stack.leaf, strlen(stack.leaf),
				     stack.root ? XXH3_64bits(stack.root, strlen(stack.root)) : 0);
	struct summed_stack *sum = map_ensure(
		&stacks->by_hash,
		XXH3_64bits_withSeed(stack.frames.text, stack.frames.number, ends), sizeof(*sum));

	if (!sum->text)
		sum->text = fold(catalog, &stack);
	sum->weight += stack.weight;
}

static int by_text(const void *a, const void *b)
{
	return strcmp((*(struct summed_stack *const *)a)->text,
		      (*(struct summed_stack *const *)b)->text);
}

/* Stacks that differ only in their offsets have one text. */
void folded_stacks_write(struct folded_stacks *stacks, struct buffer *out)
{
	SCOPED ARRAY(struct summed_stack *) sums = { 0 };

	MAP_EACH(struct summed_stack, sum, stacks->by_hash)
		ARRAY_PUSH(sums, sum);
	ARRAY_SORT(sums, by_text);
	for (size_t i = 0; i < sums.count; i++) {
		const struct summed_stack *sum = sums.items[i];

		if (i + 1 < sums.count && strcmp(sum->text, sums.items[i + 1]->text) == 0)
			sums.items[i + 1]->weight += sum->weight;
		else
			buffer_printf(out, "%s %" PRIu64 "\n", sum->text, sum->weight);
	}
}

static void free_sum(void *sum)
{
	free(((struct summed_stack *)sum)->text);
	free(sum);
}

void folded_stacks_free(struct folded_stacks *stacks)
{
	map_free(&stacks->by_hash, free_sum);
}
