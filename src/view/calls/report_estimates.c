#include "view/calls/report_estimates.h"

#define OUTSIDE UINT32_MAX

/* How many of the samples in one traced function's self time had an untraced one on their stack. */
struct share {
	uint32_t host, group;
	uint64_t self_samples, total_samples;
};

static struct share *share_of(struct report_estimates *estimates, uint32_t host, uint32_t group)
{
	const uint64_t key = (uint64_t)host << 32 | group;
	struct share *share = map_get(&estimates->shares, key);

	if (!share)
		map_put(&estimates->shares, key,
			share = memory_copy(&(struct share){ host, group }, sizeof(*share)));
	return share;
}

/* Returns NULL if the row has counted the latest sample or wait already. */
static struct report_row *row_once(const struct report_estimates *estimates, uint32_t group)
{
	struct report_row *row = &estimates->rows[group];
	const bool is_new = row->stamp != estimates->stamp;

	row->stamp = estimates->stamp;
	return is_new ? row : NULL;
}

static void take_sample(struct report_estimates *estimates, const struct placed_sample *sample,
			const uint32_t *open, size_t depth)
{
	const uint32_t host = depth ? open[depth - 1] : OUTSIDE;
	size_t inside = sample->count;
	struct report_row *row;

	time_evidence_add(depth ? &estimates->rows[host].self : &estimates->outside, sample);
	for (size_t i = 0; i < depth; i++)
		if ((row = row_once(estimates, open[i])))
			time_evidence_add(&row->total, sample);
	/* What called the outermost traced frame, such as libc's start-up code, is of no interest.
	 */
	while (depth && inside > sample->untraced &&
	       estimates->rows[sample->groups[inside - 1]].stamp != estimates->stamp)
		inside--;
	if (sample->untraced)
		share_of(estimates, host, sample->groups[0])->self_samples += sample->times;
	for (size_t i = 0; i < inside; i++)
		if (row_once(estimates, sample->groups[i]))
			share_of(estimates, host, sample->groups[i])->total_samples +=
				sample->times;
}

void report_estimates_take_wait(struct report_estimates *estimates, uint64_t waited_ns,
				uint64_t preempted_ns, const uint32_t *open, size_t depth)
{
	struct report_row *row;

	if (!depth || !estimates->names->groups.items[open[depth - 1]].function)
		return;
	estimates->stamp++;
	estimates->rows[open[depth - 1]].self_waited_ns += waited_ns;
	estimates->rows[open[depth - 1]].self_preempted_ns += preempted_ns;
	for (size_t i = 0; i < depth; i++) {
		if (!(row = row_once(estimates, open[i])))
			continue;
		row->total_waited_ns += waited_ns;
		row->total_preempted_ns += preempted_ns;
	}
}

void report_estimates_take_samples(struct report_estimates *estimates, const struct sample_sum *sum,
				   const uint32_t *open, size_t depth)
{
	struct placed_sample sample;

	estimates->stamp++;
	if (time_model_place(estimates->model, estimates->names, sum, open, depth, &sample))
		take_sample(estimates, &sample, open, depth);
}

static void take_off(uint64_t *ns, uint64_t part_ns)
{
	*ns -= MIN(part_ns, *ns);
}

static void correct_total(const struct time_model *model, struct report_row *row)
{
	uint64_t *total_ns = &row->values[REPORT_TOTAL], computed_ns, spread_ns = *total_ns;

	take_off(&spread_ns, (uint64_t)((double)row->total.hooks * model->hook_ns));
	take_off(total_ns, row->total_waited_ns);
	computed_ns = *total_ns;
	take_off(&computed_ns, row->event_ns);
	row->total.untraced_samples = 0;

	const struct time_split split = time_model_split(model, computed_ns, &row->total);

	take_off(total_ns, split.weft_ns + time_split_stretch_ns(split, computed_ns,
								 row->total_preempted_ns));

	/*
	 * Single calls have lost only their counted hooks, and the total may have lost more. That
	 * is first taken from the time that lay in no call, as in the frames that a fork inherits.
	 */
	spread_ns = MIN(spread_ns, row->values[REPORT_TOTAL_AVG]);
	take_off(&row->values[REPORT_TOTAL_AVG], spread_ns - MIN(*total_ns, spread_ns));
}

/* Returns the time that each of its untraced samples stands for. */
static double correct_self(const struct report_estimates *estimates, struct report_row *row)
{
	uint64_t *values = row->values;

	take_off(&values[REPORT_SELF], row->self_waited_ns);

	const uint64_t self_ns = values[REPORT_SELF];
	const struct time_split split = time_model_split(estimates->model, self_ns, &row->self);
	const uint64_t stretch_ns = time_split_stretch_ns(split, self_ns, row->self_preempted_ns);

	values[REPORT_SELF] = time_split_rest_ns(split, self_ns, &row->self);
	if (stretch_ns) {
		take_off(&estimates->preemption->values[REPORT_TOTAL], stretch_ns);
		take_off(&estimates->preemption->values[REPORT_SELF], stretch_ns);
	}

	/* Samples say nothing of single calls, so each has the same share of untraced time. */
	const double own = row->self.untraced_samples
				   ? (double)values[REPORT_SELF] /
					     (double)MAX(self_ns - MIN(split.weft_ns, self_ns), 1)
				   : 1;

	values[REPORT_SELF_AVG] =
		MIN((uint64_t)((double)values[REPORT_SELF_AVG] * own), values[REPORT_SELF]);
	return split.sample_ns;
}

/* Where a row's time is that of its calls, their sum is that time, less what only samples saw. */
static void settle_sums_of_calls(struct report_row *row)
{
	uint64_t *values = row->values;

	if (row->has_other_time)
		return;
	values[REPORT_SELF_AVG] = values[REPORT_SELF] - row->sampled_self_ns;
	if (!row->has_nested)
		values[REPORT_TOTAL_AVG] = values[REPORT_TOTAL] - row->sampled_ns;
}

static bool has_enough_samples(const struct report_estimates *estimates)
{
	uint64_t count = estimates->outside.untraced_samples;

	for (size_t i = 0; i < estimates->names->groups.count; i++)
		count += estimates->rows[i].self.untraced_samples;
	return count >= LEAST_UNTRACED_SAMPLES;
}

/* `sample_ns` is by group. */
static void add_shares(const struct report_estimates *estimates, const double *sample_ns)
{
	const double outside_ns =
		time_model_split(estimates->model, UINT64_MAX, &estimates->outside).sample_ns;
	const struct share *share;

	for (size_t at = 0; (share = map_next(&estimates->shares, &at));) {
		const double each_ns = share->host == OUTSIDE ? outside_ns : sample_ns[share->host];
		struct report_row *row = &estimates->rows[share->group];

		row->sampled_self_ns += (uint64_t)((double)share->self_samples * each_ns);
		row->sampled_ns += (uint64_t)((double)share->total_samples * each_ns);
	}
	for (size_t i = 0; i < estimates->names->groups.count; i++) {
		struct report_row *row = &estimates->rows[i];

		if (row->is_seen && !estimates->names->groups.items[i].dropped_ns &&
		    MAX(row->sampled_ns, row->sampled_self_ns) <= STRAY_NS)
			row->sampled_ns = row->sampled_self_ns = 0;
		row->values[REPORT_SELF] += row->sampled_self_ns;
		row->shows_zeroes |= row->sampled_ns > 0;
		row->is_seen |= row->sampled_ns > 0;
	}
}

void report_estimates_finish(struct report_estimates *estimates)
{
	const size_t count = estimates->model->is_on ? estimates->names->groups.count : 0;
	const bool names_samples = has_enough_samples(estimates);
	double *sample_ns = memory_zeroed(count, sizeof(*sample_ns));
	struct {
		uint64_t total_ns, self_ns;
	} *raw = memory_zeroed(count, sizeof(*raw));

	for (size_t i = 0; i < count; i++) {
		raw[i].total_ns = estimates->rows[i].values[REPORT_TOTAL];
		raw[i].self_ns = estimates->rows[i].values[REPORT_SELF];
	}
	for (size_t i = 0; i < count; i++) {
		estimates->rows[i].self.untraced_samples *= names_samples;
		if (!estimates->names->groups.items[i].function)
			continue;
		correct_total(estimates->model, &estimates->rows[i]);
		sample_ns[i] = correct_self(estimates, &estimates->rows[i]);
	}
	if (names_samples)
		add_shares(estimates, sample_ns);
	for (uint32_t i = 0; i < count; i++) {
		struct report_row *row = &estimates->rows[i];
		uint64_t *values = row->values;

		values[REPORT_TOTAL] =
			MAX(values[REPORT_TOTAL] + row->sampled_ns, values[REPORT_SELF]);
		settle_sums_of_calls(row);
		/* Taking weft's time off may have left nothing. */
		row->shows_zeroes |= raw[i].self_ns && values[REPORT_TOTAL];
		name_groups_mark(
			estimates->names, i,
			time_model_marks(raw[i].total_ns,
					 MAX(difference_ns(raw[i].total_ns, values[REPORT_TOTAL]),
					     difference_ns(raw[i].self_ns, values[REPORT_SELF])),
					 row->sampled_ns));
	}
	time_model_tell_missing(estimates->model);
	map_free(&estimates->shares, free);
	free(sample_ns);
	free(raw);
}
