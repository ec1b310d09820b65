#include "view/why/sampled_places.h"

#include <xxhash.h>

#include "event/stack.h"

enum {
	LEAST_SAMPLES = 5,
	INNER_FRAMES = 32
};

struct place_count {
	struct stack_frame frame;
	uint64_t samples;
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

void sampled_places_add(struct sampled_places *places, const struct catalog *catalog,
			const struct event *sample)
{
	struct cursor stack = stack_of(sample);
	struct stack_frame frame;

	for (size_t depth = 0; depth < INNER_FRAMES && stack_next_frame(&stack, catalog, &frame);) {
		if (catalog->functions.items[frame.function].flags & FUNCTION_KERNEL)
			continue;
		/* A return address lies just past its call. */
		frame.offset -= depth++ && frame.offset;
		if (frame.function && !catalog->functions.items[frame.function].flags)
			add(places, (struct place_count){ frame, 1 });
	}
}

void sampled_places_join(struct sampled_places *into, const struct sampled_places *from)
{
	MAP_EACH(const struct place_count, place, from->counts)
		add(into, *place);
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
}
