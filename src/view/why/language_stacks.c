#include "view/why/language_stacks.h"

#include <xxhash.h>

#include "event/stack.h"

static bool is_own(const struct function *function)
{
	return (function->flags & (FUNCTION_OF_LANGUAGE | FUNCTION_OF_PACKAGE |
				   FUNCTION_STANDARD)) == FUNCTION_OF_LANGUAGE;
}

/* A callback with no name is a part of the function that runs it. */
static bool is_callback(const struct function *all, const uint32_t *functions, size_t count)
{
	return (all[functions[0]].flags & FUNCTION_ANONYMOUS) && count > 1 &&
	       is_own(&all[functions[1]]) && !(all[functions[1]].flags & FUNCTION_ANONYMOUS);
}

/* The outermost frame is often just the few lines that start a package's server. */
size_t language_stack_owner(const struct catalog *catalog, const uint32_t *functions, size_t count)
{
	size_t first = count, of_package = count;

	for (size_t i = 0; i < count; i++) {
		const uint32_t flags = catalog->functions.items[functions[i]].flags;

		if (!(flags & FUNCTION_OF_LANGUAGE) ||
		    is_callback(catalog->functions.items, functions + i, count - i))
			continue;
		first = MIN(first, i);
		if (flags & FUNCTION_OF_PACKAGE)
			of_package = MIN(of_package, i);
		else if (!(flags & FUNCTION_STANDARD) && (i + 1 < count || of_package == count))
			return i;
	}
	return of_package < count ? of_package : first;
}

struct shown_stack language_stack_of(const struct catalog *catalog, const struct event *event)
{
	uint32_t functions[STACK_FRAME_LIMIT];
	const size_t all = stack_functions(event->stack, catalog, functions);
	struct shown_stack shown = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < all; i++)
		if (catalog->functions.items[functions[i]].flags & FUNCTION_OF_LANGUAGE)
			functions[count++] = functions[i];

	const size_t owner = language_stack_owner(catalog, functions, count);

	shown.count = (uint32_t)MIN(count, SHOWN_STACK_LIMIT);
	memcpy(shown.functions, functions, shown.count * sizeof(*functions));
	if (count > SHOWN_STACK_LIMIT) {
		shown.functions[SHOWN_STACK_LIMIT - 1] = functions[count - 1];
		if (owner >= SHOWN_STACK_LIMIT - 1)
			shown.functions[SHOWN_STACK_LIMIT - 2] = functions[MIN(owner, count - 2)];
	}
	return shown;
}

static uint32_t owner_of(const struct catalog *catalog, const struct evidence *evidence)
{
	uint32_t functions[1 + SHOWN_STACK_LIMIT] = { evidence->function_id };
	const size_t count = 1 + evidence->stack.count;

	memcpy(functions + 1, evidence->stack.functions,
	       evidence->stack.count * sizeof(*functions));

	const size_t index = language_stack_owner(catalog, functions, count);

	return index < count ? functions[index] : 0;
}

bool language_stack_is_foreign(const struct catalog *catalog, const struct shown_stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++)
		if (!(catalog->functions.items[stack->functions[i]].flags &
		      (FUNCTION_OF_PACKAGE | FUNCTION_STANDARD)))
			return false;
	return stack->count;
}

/* A loop that polls or sends with none of the program's functions running does so for all of them.
 */
static uint32_t owner_of_wait(const struct catalog *catalog, const struct evidence *wait)
{
	const uint32_t owner = owner_of(catalog, wait);

	if (is_own(&catalog->functions.items[owner]) ||
	    (!wait->is_idle && wait->part != PART_NETWORK))
		return owner;
	for (uint32_t i = 0; i < wait->stack.count; i++)
		if (is_own(&catalog->functions.items[wait->stack.functions[i]]))
			return 0;
	return wait->is_idle || (catalog->functions.items[owner].flags & FUNCTION_STANDARD) ? 0
											    : owner;
}

/* One function has an id for each of its lines. A thread that waits for a CPU shows no stack. */
uint32_t language_owner_of(const struct labels *labels, const struct explanation *explanation,
			   const struct evidence *main)
{
	struct map sums = { 0 };
	uint64_t most_ns = 0;
	uint32_t found = 0;

	if (main->part != PART_CPU && main->part != PART_RUNQUEUE)
		return owner_of_wait(labels->catalog, main);
	ARRAY_EACH(evidence, explanation->evidence) {
		const uint32_t owner =
			evidence->part == PART_CPU && evidence->portion == main->portion
				? owner_of(labels->catalog, evidence)
				: 0;
		const struct label *label = labels_function(labels, owner);
		uint64_t *ns =
			map_ensure(&sums, XXH3_64bits(label->text, label->size), sizeof(*ns));

		if (owner && (*ns += evidence->ns) > most_ns)
			most_ns = *ns, found = owner;
	}
	map_free(&sums, free);
	return found;
}
