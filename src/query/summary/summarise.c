#include "query/summary/summarise.h"

#include "base/progress.h"
#include "query/summary/codec.h"
#include "query/summary/gather.h"
#include "query/summary/parts.h"
#include "query/summary/stored.h"
#include "store/writer.h"

enum {
	WORTHWHILE_WEIGHT = 30000000,
	/* Before it is compressed, a summary takes at most one part in so many of what it sums. */
	SECTION_SHARE = 40,
	TREE_SHARE = 16,
	NODE_BYTES = 16,
	NODE_LIMIT = 2000000,
	OUTLINES_PER_LEVEL = 32,
	COARSE_BLOCKS = 1 << 16
};

struct outlines {
	struct outline items[OUTLINES_PER_LEVEL];
	size_t count;
};

struct summariser {
	struct reading *reading;
	struct store_writer *writer;
	struct summary whole;
	unsigned topics;
	uint64_t read_bytes;
	/* The parts of the latest task that are in no section yet. */
	struct summary section;
	uint64_t section_ns, section_bytes, due_bytes;
	struct outlines outlines[OUTLINE_LEVELS]; /* those that are in none of the next level yet */
	struct buffer bytes;
};

bool summaries_are_worthwhile(const struct reading *reading)
{
	uint64_t weight = 0;

	ARRAY_EACH(chunks, reading_tasks(reading))
		if (weight < WORTHWHILE_WEIGHT)
			weight += task_weight(reading->reader, chunks, WORTHWHILE_WEIGHT - weight);
	return weight >= WORTHWHILE_WEIGHT && reading_is_unfiltered(reading);
}

static void write_bytes(struct summariser *all, uint32_t tid, unsigned class,
			struct track_part part)
{
	for (size_t at = 0; at < all->bytes.size; at += CHUNK_RAW_LIMIT)
		store_writer_chunk(all->writer,
				   (struct chunk_header){ .kind = CHUNK_SUMMARY,
							  .class = (uint16_t) class,
							  .tid = tid,
							  .first_ns = part.from_ns,
							  .last_ns = part.to_ns },
				   &(struct buffer){ all->bytes.data + at,
						     MIN(all->bytes.size - at, CHUNK_RAW_LIMIT) },
				   NULL);
}

static void encode(struct summariser *all, const struct summary *summary, unsigned topics,
		   const uint32_t *examples)
{
	all->bytes.size = 0;
	stored_put_head(&all->bytes, all->reading, topics);
	summary_encode(&all->bytes, summary, topics, examples);
}

/* A section grows until it is small beside the chunks that it stands for. */
static void add_to_section(struct summariser *all, const struct gathered *part, uint64_t bytes)
{
	const bool is_last = part->part.to_ns == UINT64_MAX;

	summary_decode(cursor_over(part->sums.data, part->sums.size), &all->section, TOPICS_ALL,
		       all->reading->reader);
	all->section_bytes += bytes;
	if (all->section_bytes < all->due_bytes && !is_last)
		return;
	encode(all, &all->section, part->topics & all->topics, NULL);
	all->due_bytes = all->bytes.size * SECTION_SHARE;
	if (all->section_bytes >= all->due_bytes && all->bytes.size <= CHUNK_RAW_LIMIT) {
		write_bytes(all, part->chunks->task->tid, SUMMARY_SECTION,
			    (struct track_part){ all->section_ns, part->part.to_ns });
	} else if (!is_last) {
		all->due_bytes = MAX(all->due_bytes, all->section_bytes + all->section_bytes / 4);
		return;
	}
	summary_clear_sums(&all->section);
	all->section_ns = is_last ? 0 : part->part.to_ns;
	all->section_bytes = all->due_bytes = 0;
}

/* Frees them. */
static struct outline join_outlines(struct outlines *finer)
{
	struct outline joined;
	size_t blocks = 0;

	outline_init(&joined, finer->items[0].from_ns, finer->items[finer->count - 1].to_ns,
		     OUTLINE_COLUMNS);
	for (size_t i = 0; i < finer->count; i++)
		joined.resolution_ns = MAX(joined.resolution_ns, finer->items[i].resolution_ns);
	for (size_t i = 0; i < finer->count; i++) {
		blocks += outline_size(&finer->items[i]);
		outline_join(&joined, &finer->items[i]);
		outline_free(&finer->items[i]);
	}
	finer->count = 0;
	outline_limit(&joined, MIN(blocks, COARSE_BLOCKS));
	return joined;
}

static void add_outline(struct summariser *all, struct gathered *part)
{
	struct outline outline = part->outline;

	part->outline = (struct outline){ 0 };
	for (unsigned level = 0, is_new = true; level < OUTLINE_LEVELS; level++) {
		struct outlines *waiting = &all->outlines[level];

		all->bytes.size = 0;
		if (is_new)
			outline_encode(&all->bytes, &outline);
		write_bytes(all, part->chunks->task->tid, SUMMARY_OUTLINE + level,
			    (struct track_part){ outline.from_ns, outline.to_ns });
		waiting->items[waiting->count++] = outline;
		if (waiting->count < OUTLINES_PER_LEVEL && part->part.to_ns != UINT64_MAX)
			return;
		is_new = waiting->count > 1;
		outline = join_outlines(waiting);
	}
	outline_free(&outline);
}

static unsigned take_gathered(void *context, struct gathered *part)
{
	struct summariser *all = context;
	struct store_reader *reader = all->reading->reader;
	const uint64_t bytes = part_bytes(reader, part->chunks, part->part);

	if (all->whole.nodes.count >
	    MIN(store_reader_bytes(reader) / TREE_SHARE / NODE_BYTES, NODE_LIMIT))
		all->topics &= ~(unsigned)TOPIC_TREE;
	if (part->part.from_ns || part->part.to_ns != UINT64_MAX)
		add_to_section(all, part, bytes);
	if (part->outline.to_ns)
		add_outline(all, part);
	progress_show("summarising", all->reading->path, all->read_bytes += bytes,
		      store_reader_bytes(reader));
	return all->topics;
}

/* By id: the bucket of the median of its name. Only that needs an example. */
static uint32_t *find_medians(const struct summariser *all)
{
	struct name_groups names;
	uint32_t *medians = memory_zeroed(summary_id_count(all->whole.catalog), sizeof(*medians));
	struct map sums = { 0 };

	name_groups_init(&names, &all->reading->labels);
	ARRAY_EACH(figures, all->whole.figures)
		durations_join(
			map_ensure(&sums, names.by_id[(*figures)->id], sizeof(struct durations)),
			&(*figures)->durations);
	ARRAY_EACH(figures, all->whole.figures)
		medians[(*figures)->id] = duration_index(
			durations_median(map_get(&sums, names.by_id[(*figures)->id])).ns);
	MAP_EACH(struct durations, durations, sums)
		durations_free(durations);
	map_free(&sums, free);
	name_groups_free(&names);
	return medians;
}

int summaries_append(struct reading *reading, struct error *error)
{
	struct summariser all = { reading, .topics = TOPICS_ALL };
	const int result = store_writer_extend(reading->path, reading->reader, &all.writer, error);

	if (result < 0)
		return result;
	summary_init(&all.section, reading->labels.catalog);
	summary_gather(&all.whole, reading,
		       &(struct gather_options){ TOPICS_ALL, .listener = { take_gathered, &all } });

	SCOPED uint32_t *medians = find_medians(&all);

	for (enum summary_class class = 0; class < SUMMARY_WHOLE_COUNT; class ++) {
		if (summary_class_topics[class] & ~all.topics)
			continue;
		encode(&all, &all.whole, summary_class_topics[class], medians);
		write_bytes(&all, 0, class, TRACK_WHOLE);
	}
	progress_clear();
	summary_free(&all.whole);
	summary_free(&all.section);
	buffer_free(&all.bytes);
	return store_writer_finish(all.writer, error);
}
