#include "select/stack_filter.h"

#include "event/stack.h"

bool stack_filter_apply(const struct step_rules *rules, const struct event *sample,
			struct buffer *kept)
{
	const uint32_t filters = RULE_FILTER | RULE_KERNEL_FILTER,
		       depth = rules->depth ? rules->depth : UINT32_MAX;
	struct stack_frame frames[STACK_FRAME_LIMIT];
	uint32_t levels_left = rules->given & filters ? 0 : depth;
	size_t count = 0, first;
	/* With -C, what the innermost such function calls is left out. */
	size_t sought = rules->given & RULE_CALLER ? SIZE_MAX : 0;

	for (struct cursor stack = stack_of(sample);
	     count < COUNT_OF(frames) && stack_next_frame(&stack, rules->catalog, &frames[count]);)
		count++;
	/* From the outermost frame inwards, those that stay move to the end. */
	for (size_t at = first = count; at-- > 0;) {
		const struct marks *marks = &rules->functions[frames[at].function];

		if (marks->rules & RULE_NOTRACE)
			break;
		if (marks->rules & (filters | RULE_DEPTH))
			levels_left = marks->rules & RULE_DEPTH ? marks->depth : depth;
		if (levels_left && !(marks->rules & RULE_HIDE)) {
			levels_left--;
			frames[--first] = frames[at];
		}
		sought = marks->rules & RULE_CALLER ? first : sought;
	}
	kept->size = 0;
	for (size_t at = MAX(first, sought); at < count; at++)
		stack_put_frame(kept, frames[at]);
	return kept->size;
}
