#include "source/languages/merge.h"

#include "base/text.h"
#include "event/stack.h"

static const struct language_runtime *runtime_of(struct stack_merge *merge,
						 const struct mapped_file *file)
{
	struct language_runtime *runtime = map_get(&merge->runtimes, (uintptr_t)file);

	if (!runtime) {
		runtime = map_ensure(&merge->runtimes, (uintptr_t)file, sizeof(*runtime));
		if (language_may_be_in(file->path))
			*runtime = language_recognise(file->elf, file->path);
	}
	return runtime->language && runtime->language->read_code ? runtime : NULL;
}

/* The compiler moves the rarely run parts of the evaluator out of it. */
static bool is_in_evaluator(const struct language_runtime *runtime, const struct place *place)
{
	const struct symbol *whole =
		symbol_table_before(&place->file->symbols, runtime->evaluator.start);

	return elf_range_holds(runtime->evaluator, place->address) ||
	       (runtime->evaluator.start && whole && place->symbol &&
		text_starts_with(place->symbol->name, whole->name));
}

void stack_merge_note(struct stack_merge *merge, const struct place *place, size_t start,
		      size_t end)
{
	const struct language_runtime *runtime =
		place->is_code && place->file->elf && !place->file->is_stale
			? runtime_of(merge, place->file)
			: NULL;
	const bool is_evaluator = runtime && is_in_evaluator(runtime, place);

	ARRAY_PUSH(merge->frames,
		   (struct native_frame){
			   start, end,
			   .is_of_runtime = runtime &&
					    (runtime->is_alone || is_evaluator ||
					     (place->symbol &&
					      runtime->language->owns_symbol(place->symbol->name))),
			   is_evaluator });
}

/* Returns the end of the frames, from `next` on, that a frame of the machine's runs. */
static size_t end_of_run(const struct named_walk *walk, size_t next, const struct native_frame *by)
{
	size_t last = next;

	while (last < walk->frames.count && !walk->frames.items[last].anchor)
		last++;
	if (last < walk->frames.count && by->top)
		return walk->frames.items[last].anchor <= by->top ? last + 1 : next;
	if (!by->is_evaluator || next == walk->frames.count)
		return next;
	/* With no anchors, each call of the evaluator runs one frame. */
	return last < walk->frames.count
		       ? last + 1
		       : MIN(next + 1 + (!next && (walk->flags & WALK_COLLECTS)), last);
}

/* Whatever has no place yet belongs inside this frame. The program's entry point is not folded. */
static const struct native_frame *outermost_of_runtime(const struct stack_merge *merge)
{
	for (size_t i = merge->frames.count; i > 1; i--)
		if (merge->frames.items[i - 2].is_of_runtime)
			return &merge->frames.items[i - 2];
	return NULL;
}

static void put_run(struct stack_merge *merge, const struct named_walk *walk, size_t *next,
		    size_t end)
{
	for (; *next < end; ++*next)
		stack_put_frame(&merge->merged,
				(struct stack_frame){ walk->frames.items[*next].function });
}

void stack_merge_finish(struct stack_merge *merge, const struct named_walk *walk, bool is_whole,
			struct buffer *stack)
{
	const struct native_frame *outermost = is_whole ? outermost_of_runtime(merge) : NULL;
	const struct buffer native = *stack;
	size_t next = 0;

	merge->merged.size = 0;
	buffer_put(&merge->merged, native.data,
		   merge->frames.count ? merge->frames.items->start : native.size);
	ARRAY_EACH(frame, merge->frames) {
		put_run(merge, walk, &next,
			frame == outermost ? walk->frames.count : end_of_run(walk, next, frame));
		if (!frame->is_of_runtime || merge->keeps_runtimes ||
		    (outermost && frame > outermost))
			buffer_put(&merge->merged, native.data + frame->start,
				   frame->end - frame->start);
	}
	put_run(merge, walk, &next, walk->frames.count);
	*stack = merge->merged;
	merge->merged = native;
	merge->frames.count = 0;
}

void stack_merge_free(struct stack_merge *merge)
{
	free(merge->frames.items);
	map_free(&merge->runtimes, free);
	buffer_free(&merge->merged);
}
