#include "view/web/frame_rows.h"

#include "query/summary/stored.h"

enum {
	/* A stored outline may be this much coarser than was asked for. */
	COARSEST_FACTOR = 4
};

static void add_steps(struct outline *outline, struct store_reader *reader,
		      const struct task_chunks *chunks, uint64_t from_ns, uint64_t to_ns)
{
	const struct step_rules rules = { .hidden_classes =
						  ~(1U << EVENT_SYSCALL | 1U << EVENT_SCHED),
					  .keeps_starts = true };
	const struct task_chunks slice = task_chunks_around(chunks, from_ns, to_ns);
	struct loss_totals none = { 0 };
	struct track *track = track_open(reader, &slice, &rules, &none);
	struct outline part = { from_ns, to_ns, outline->resolution_ns };

	for (struct batch batch; track_next(track, &batch);)
		outline_take(&part, &batch, store_reader_catalog(reader));
	outline_join(outline, &part);
	outline_free(&part);
	track_close(track);
	free((void *)slice.entries);
}

static bool add_stored(struct outline *outline, struct store_reader *reader,
		       const struct index_entry *entry)
{
	SCOPED struct buffer bytes = { 0 };
	struct outline stored = { entry->first_ns, entry->last_ns };
	const bool is_fine =
		(entry->last_ns - entry->first_ns) / OUTLINE_COLUMNS <= outline->resolution_ns &&
		store_reader_peek(reader, entry, &bytes) &&
		outline_decode(cursor_over(bytes.data, bytes.size), &stored,
			       store_reader_catalog(reader)) &&
		stored.resolution_ns <= COARSEST_FACTOR * outline->resolution_ns;

	if (is_fine)
		outline_join(outline, &stored);
	outline_free(&stored);
	return is_fine;
}

/* NOLINTNEXTLINE(misc-no-recursion): `levels` limits it. */
static void cover(struct outline *outline, struct store_reader *reader,
		  const struct task_chunks *chunks, struct track_part time, unsigned levels)
{
	if (!levels) {
		add_steps(outline, reader, chunks, time.from_ns, time.to_ns);
		return;
	}
	for (struct chunk_range stored =
		     chunk_range_within(store_reader_summaries(reader, chunks->task->tid,
							       SUMMARY_OUTLINE + levels - 1),
					time.from_ns + 1, time.to_ns - 1);
	     stored.first < stored.end; stored.first++) {
		const uint64_t end_ns = MIN(stored.first->last_ns, time.to_ns);

		if (stored.first->first_ns > time.from_ns)
			cover(outline, reader, chunks,
			      (struct track_part){ time.from_ns, stored.first->first_ns },
			      levels - 1);
		if (!add_stored(outline, reader, stored.first))
			cover(outline, reader, chunks,
			      (struct track_part){ MAX(time.from_ns, stored.first->first_ns),
						   end_ns },
			      levels - 1);
		time.from_ns = end_ns;
	}
	if (time.from_ns < time.to_ns)
		cover(outline, reader, chunks, time, levels - 1);
}

void frame_rows_find(struct outline *outline, struct store_reader *reader,
		     const struct task_chunks *chunks)
{
	const struct track_part time = { MAX(outline->from_ns, chunks->first_ns),
					 MIN(outline->to_ns, chunks->last_ns) };

	if (time.from_ns < time.to_ns)
		cover(outline, reader, chunks, time, OUTLINE_LEVELS);
}
