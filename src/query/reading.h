/* What every view and exporter is given: an open recording, and the user's filters. */
#pragma once

#include "base/output.h"
#include "event/clock.h"
#include "query/time_model.h"
#include "query/track.h"

struct reading {
	struct store_reader *reader;
	struct labels labels;
	struct step_rules rules;
	struct time_model model;
	struct loss_totals losses; /* those in the tracks read so far */
	struct output *output;
	struct shown_clock clock;
	const char *path; /* as the user named it */
};

struct task_list {
	const struct task_chunks *items;
	size_t count;
};

/* In the order in which they first did something. */
static inline struct task_list reading_tasks(const struct reading *reading)
{
	struct task_list tasks;

	tasks.items = store_reader_tasks(reading->reader, &tasks.count);
	return tasks;
}

static inline struct track *reading_track(struct reading *reading, const struct task_chunks *chunks)
{
	return track_open(reading->reader, chunks, &reading->rules, &reading->losses);
}

/* For a view of the steps themselves, in which the samples that `record` took and the causes of
 * waits would be clutter. */
static inline struct reading *reading_without_samples(struct reading *reading)
{
	reading->rules.hidden_classes |= 1U << EVENT_CAUSE;
	if (catalog_property(reading->labels.catalog, "samples.role"))
		reading->rules.hidden_classes |= 1U << EVENT_SAMPLE;
	return reading;
}

/* Reads every track under other rules, for what that adds to the losses or the switches. */
static inline void reading_pass_over(struct reading *reading, const struct step_rules *rules)
{
	struct batch batch;

	ARRAY_EACH(chunks, reading_tasks(reading)) {
		struct track *track = track_open(reading->reader, chunks, rules, &reading->losses);

		while (track_next(track, &batch))
			continue;
		track_close(track);
	}
}

/* Adds up the losses without reading anything else. */
static inline void reading_count_losses(struct reading *reading)
{
	reading_pass_over(reading,
			  &(struct step_rules){ .hide_calls = true,
						.hidden_classes = EVENT_CLASSES_HIDEABLE });
}
