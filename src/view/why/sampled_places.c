#include "view/why/sampled_places.h"

#include <xxhash.h>

#include "base/text.h"
#include "event/stack.h"

enum {
	LEAST_SAMPLES = 5,
	INNER_FRAMES = 32,
	LEAST_BRANCH_SAMPLES = 20,
	LEAST_BRANCH_PERCENT = 20,
	AMPLE_BRANCH_PERCENT = 40,
	MOST_BRANCH_PERCENT = 90
};

struct place_count {
	struct stack_frame frame;
	uint64_t samples;
};

struct branch_count {
	uint32_t group, function;
	uint64_t samples, last_sample; /* the second keeps a recursion from counting twice */
	uint64_t depths;	       /* from the innermost frame, summed */
};

struct line_count {
	struct source_line line;
	uint64_t samples;
};

static void add(struct sampled_places *places, struct place_count more)
{
	struct place_count *known =
		map_ensure(&places->counts, (uint64_t)more.frame.function << 32 ^ more.frame.offset,
			   sizeof(*known));

	*known = (struct place_count){ more.frame, known->samples + more.samples };
}

static void add_branch(struct sampled_places *places, struct branch_count more)
{
	struct branch_count *known = map_ensure(&places->under, more.group, sizeof(*known));

	if (known->last_sample == places->samples)
		return;
	*known = (struct branch_count){ .group = more.group,
					.function = more.function,
					.samples = known->samples + more.samples,
					.last_sample = places->samples,
					.depths = known->depths + more.depths };
}

void sampled_places_add(struct sampled_places *places, const struct name_groups *names,
			const struct event *sample)
{
	const struct catalog *catalog = names->catalog;
	struct cursor stack = stack_of(sample);
	struct stack_frame frame;

	for (size_t depth = 0; stack_next_frame(&stack, catalog, &frame);) {
		const uint32_t flags = catalog->functions.items[frame.function].flags;

		if (flags & (FUNCTION_KERNEL | FUNCTION_OF_WEFT))
			continue;
		places->samples += !depth;
		/* A return address lies just past its call. */
		frame.offset -= depth++ && frame.offset;
		if (!frame.function || flags)
			continue;
		if (depth <= INNER_FRAMES)
			add(places, (struct place_count){ frame, 1 });
		add_branch(places, (struct branch_count){ .group = names->by_id[frame.function],
							  .function = frame.function,
							  .samples = 1,
							  .depths = depth });
	}
}

void sampled_places_join(struct sampled_places *into, const struct sampled_places *from)
{
	MAP_EACH(const struct place_count, place, from->counts)
		add(into, *place);
	into->samples += from->samples;
	MAP_EACH(const struct branch_count, branch, from->under)
		add_branch(into, *branch);
}

/* What starts a thread is above all the work of every thread, and so tells nothing of it. */
static bool is_telling(const char *name)
{
	static const char *const starts = "_start __libc_start_main __libc_start_call_main "
					  "libc_start_main_stage2 clone __clone clone3 __clone3 "
					  "thread_start start_thread start "
					  "execute_native_thread_routine";

	return !strstr(name, "+0x") && !text_is_word_of(name, starts);
}

/* Of two that have ample samples, the inner one. Otherwise the one that has more. */
static bool says_more(const struct branch_count *one, const struct branch_count *other,
		      uint64_t ample)
{
	if (one->samples == other->samples)
		return one->depths < other->depths;
	return (one->samples < other->samples) == (MIN(one->samples, other->samples) >= ample);
}

struct sampled_branch sampled_places_branch(const struct sampled_places *places,
					    const struct labels *labels)
{
	const struct branch_count *found = NULL;

	if (places->samples < LEAST_BRANCH_SAMPLES)
		return (struct sampled_branch){ 0 };
	MAP_EACH(const struct branch_count, branch, places->under) {
		const uint64_t percent = 100 * branch->samples / places->samples;

		if (percent >= LEAST_BRANCH_PERCENT && percent <= MOST_BRANCH_PERCENT &&
		    is_telling(labels_function(labels, branch->function)->text) &&
		    (!found ||
		     says_more(branch, found, places->samples * AMPLE_BRANCH_PERCENT / 100)))
			found = branch;
	}
	return found ? (struct sampled_branch){ found->function,
						(unsigned)(100 * found->samples / places->samples) }
		     : (struct sampled_branch){ 0 };
}

struct source_line sampled_places_busiest(const struct sampled_places *places,
					  struct source_lines *lines,
					  const struct name_groups *names, uint32_t function)
{
	struct line_count busiest = { .samples = LEAST_SAMPLES - 1 };
	struct map counts = { 0 };

	MAP_EACH(const struct place_count, place, places->counts) {
		const struct source_line line =
			names->by_id[place->frame.function] == names->by_id[function]
				? source_lines_at(lines, place->frame.function, place->frame.offset)
				: (struct source_line){ 0 };

		if (!line.file)
			continue;

		uint64_t *samples = map_ensure(
			&counts, XXH3_64bits_withSeed(line.file, strlen(line.file), line.line),
			sizeof(*samples));

		if ((*samples += place->samples) > busiest.samples)
			busiest = (struct line_count){ line, *samples };
	}
	map_free(&counts, free);
	return busiest.line;
}

void sampled_places_free(struct sampled_places *places)
{
	map_free(&places->counts, free);
	map_free(&places->under, free);
}
