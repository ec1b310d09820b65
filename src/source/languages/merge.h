/* Puts a language's frames among the machine's, and folds away those of its runtime. */
#pragma once

#include "source/languages/walks.h"
#include "symbol/place.h"

/* One frame of the machine's, which with those inlined in it is some bytes of the stack. */
struct native_frame {
	size_t start, end;
	uint64_t top; /* how far above the stack pointer it ends; or 0 if that is not known */
	bool is_of_runtime, is_evaluator;
};

/* All zeroes is empty. */
struct stack_merge {
	bool keeps_runtimes;
	ARRAY(struct native_frame) frames;
	struct map runtimes; /* by the address of the mapped file */
	struct buffer merged;
};

/* Call it for each frame outside the kernel, innermost first. */
void stack_merge_note(struct stack_merge *merge, const struct place *place, size_t start,
		      size_t end);
/* Rewrites the stack, and forgets the frames. `is_whole` says that the last is the outermost. */
void stack_merge_finish(struct stack_merge *merge, const struct named_walk *walk, bool is_whole,
			struct buffer *stack);
void stack_merge_free(struct stack_merge *merge);
