#include "query/summary/codec.h"

struct encoding {
	const struct summary *summary;
	unsigned topics;
	const uint32_t *examples;
};

struct decoding {
	struct cursor bytes;
	struct summary *summary;
	const struct store_reader *reader;
	const struct task_chunks *task; /* of the latest instance */
};

static uint64_t take(struct decoding *decoding)
{
	return cursor_varint(&decoding->bytes);
}

/* A number that must be below a limit. */
static uint32_t take_below(struct decoding *decoding, size_t limit)
{
	const uint64_t number = take(decoding);

	if (number >= limit)
		cursor_fail(&decoding->bytes);
	return number < limit ? (uint32_t)number : 0;
}

static bool has_more(const struct decoding *decoding)
{
	return cursor_left(&decoding->bytes);
}

static struct figures *take_figures(struct decoding *decoding)
{
	return summary_figures(decoding->summary,
			       take_below(decoding, summary_id_count(decoding->summary->catalog)));
}

static void put_spread(struct buffer *out, const struct spread *spread)
{
	buffer_put_varint(out, spread->sum);
	buffer_put_varint(out, spread->least);
	buffer_put_varint(out, spread->most);
}

static void take_spread(struct decoding *decoding, struct spread *spread)
{
	const uint64_t sum = take(decoding), least = take(decoding), most = take(decoding);

	spread_join(spread, &(struct spread){ sum, least, most });
}

static void put_instance(struct buffer *out, const struct instance *call)
{
	buffer_put_varint(out, call->chunks->task->tid);
	buffer_put_varint(out, call->start_ns - call->chunks->first_ns);
	buffer_put_varint(out, call->ns);
	buffer_put_varint(out, call->depth);
	buffer_put_varint(out, call->closing);
}

static struct instance take_instance(struct decoding *decoding)
{
	const uint32_t tid = take_below(decoding, UINT32_MAX);
	struct instance call = { 0 };

	if (!decoding->task || decoding->task->task->tid != tid)
		decoding->task = store_reader_task(decoding->reader, tid);
	if (!(call.chunks = decoding->task)) {
		cursor_fail(&decoding->bytes);
		return call;
	}
	call.start_ns = call.chunks->first_ns + take(decoding);
	call.ns = take(decoding);
	call.depth = (uint16_t)take(decoding);
	call.closing = (uint8_t)take_below(decoding, STEP_BEGIN);
	return call;
}

static void put_sums(struct buffer *out, const struct encoding *encoding)
{
	static const uint64_t none[SUM_COUNT];

	ARRAY_EACH(figures, encoding->summary->figures) {
		if (memcmp((*figures)->sums, none, sizeof(none)) == 0)
			continue;
		buffer_put_varint(out, (*figures)->id);
		for (enum sum sum = 0; sum < SUM_COUNT; sum++)
			buffer_put_varint(out, (*figures)->sums[sum]);
	}
}

static void take_sums(struct decoding *decoding)
{
	struct figures *figures = take_figures(decoding);

	for (enum sum sum = 0; sum < SUM_COUNT; sum++)
		figures->sums[sum] += take(decoding);
}

/* Returns the number that each node is written under; or 0 if it is left out. */
static uint32_t *number_nodes(const struct summary *summary, bool keeps_all, uint32_t *count)
{
	const struct path_node *nodes = summary->nodes.items;
	uint32_t *numbers = memory_zeroed(summary->nodes.count, sizeof(*numbers));

	ARRAY_EACH(sample, summary->samples)
		numbers[(*sample)->node] = 1;
	for (size_t i = summary->nodes.count; i-- > 1;)
		numbers[nodes[i].parent] |= numbers[i] |=
			keeps_all || nodes[i].waited_ns || nodes[i].preempted_ns;
	numbers[0] = *count = 0;
	for (size_t i = 1; i < summary->nodes.count; i++)
		numbers[i] = numbers[i] ? ++*count : 0;
	return numbers;
}

static void put_paths(struct buffer *out, const struct encoding *encoding)
{
	const struct summary *summary = encoding->summary;
	const bool has_tree = encoding->topics & TOPIC_TREE;
	uint32_t count;
	SCOPED uint32_t *numbers = number_nodes(summary, has_tree, &count);
	uint64_t previous_ns = 0;

	buffer_put_varint(out, has_tree);
	buffer_put_varint(out, count);
	for (size_t i = 1; i < summary->nodes.count; i++) {
		const struct path_node *node = &summary->nodes.items[i];

		if (!numbers[i])
			continue;
		buffer_put_varint(out, numbers[i] - 1 - numbers[node->parent]);
		buffer_put_varint(out, node->id);
		buffer_put_varint(out, node->waited_ns);
		buffer_put_varint(out, node->preempted_ns);
		if (!has_tree)
			continue;
		buffer_put_varint(out, node->calls);
		buffer_put_varint(out, node->total_ns);
		buffer_put_varint(out, node->remainder_ns);
		buffer_put_zigzag(out, (int64_t)(node->first_ns - previous_ns));
		previous_ns = node->first_ns;
	}
	ARRAY_EACH(sample, summary->samples) {
		buffer_put_varint(out, numbers[(*sample)->node]);
		buffer_put_varint(out, (*sample)->schema);
		buffer_put_varint(out, (*sample)->count);
		buffer_put_varint(out, (*sample)->has_wait);
		buffer_put_zigzag(out, (int64_t)((*sample)->first_ns - previous_ns));
		previous_ns = (*sample)->first_ns;
		put_spread(out, &(*sample)->weight);
		buffer_put_sized(out, (*sample)->stack.text, (*sample)->stack.number);
	}
}

static void take_paths(struct decoding *decoding)
{
	struct summary *summary = decoding->summary;
	const bool has_tree = take(decoding);
	const uint32_t count = take_below(decoding, cursor_left(&decoding->bytes));
	SCOPED uint32_t *nodes = memory_zeroed(count + 1, sizeof(*nodes));
	uint64_t time_ns = 0;

	nodes[0] = summary->decoding_root;
	for (uint32_t i = 1; i <= count && has_more(decoding); i++) {
		const uint32_t parent = nodes[i - 1 - take_below(decoding, i)];

		nodes[i] = summary_child(
			summary, parent,
			take_below(decoding, summary_id_count(summary->catalog) +
						     (parent ? 0 : summary->program_count)));

		struct path_node *node = &summary->nodes.items[nodes[i]];

		node->waited_ns += take(decoding);
		node->preempted_ns += take(decoding);
		if (!has_tree)
			continue;
		node->calls += take(decoding);
		node->total_ns += take(decoding);
		node->remainder_ns += take(decoding);
		time_ns += (uint64_t)cursor_zigzag(&decoding->bytes);
		node->first_ns = MIN(node->first_ns, time_ns);
	}
	while (has_more(decoding)) {
		struct sample_sum sample = { .weight = SPREAD_EMPTY };

		sample.node = nodes[take_below(decoding, count + 1)];
		sample.schema = take_below(decoding, summary->catalog->schemas.count);
		sample.count = take(decoding);
		sample.has_wait = take(decoding);
		sample.first_ns = time_ns += (uint64_t)cursor_zigzag(&decoding->bytes);
		take_spread(decoding, &sample.weight);

		const struct cursor stack = cursor_sized(&decoding->bytes);

		sample.stack = (struct value){ cursor_left(&stack), (const char *)stack.at };
		if (sample.stack.number)
			summary_add_sample(summary, &sample);
	}
}

static void put_spreads(struct buffer *out, const struct encoding *encoding)
{
	ARRAY_EACH(figures, encoding->summary->figures) {
		if (spread_is_empty(&(*figures)->total))
			continue;
		buffer_put_varint(out, (*figures)->id);
		put_spread(out, &(*figures)->total);
		put_spread(out, &(*figures)->self);
	}
}

static void take_spreads(struct decoding *decoding)
{
	struct figures *figures = take_figures(decoding);

	take_spread(decoding, &figures->total);
	take_spread(decoding, &figures->self);
}

/* A bucket is written as its distance from the one before. A distance of 0 ends the list. */
/* As a mean and a variance, they keep their precision in floats. */
static void put_one_moments(struct buffer *out, const struct moments *moments)
{
	const float numbers[] = { (float)(moments->sum / moments->count),
				  (float)moments_variance(moments) };

	buffer_put(out, numbers, sizeof(numbers));
}

static void put_moments(struct buffer *out, const struct encoding *encoding)
{
	ARRAY_EACH(figures, encoding->summary->figures) {
		if ((*figures)->total_moments.count == 0)
			continue;
		buffer_put_varint(out, (*figures)->id);
		buffer_put_varint(out, (uint64_t)(*figures)->total_moments.count);
		put_one_moments(out, &(*figures)->total_moments);
		put_one_moments(out, &(*figures)->self_moments);
	}
}

static void take_one_moments(struct decoding *decoding, double count, struct moments *moments)
{
	const uint64_t bits = cursor_unsigned(&decoding->bytes, sizeof(bits));
	float numbers[2];

	memcpy(numbers, &bits, sizeof(numbers));

	const double mean = numbers[0], variance = numbers[1];

	moments_join(moments,
		     &(struct moments){ count, count * mean, count * (variance + mean * mean) });
}

static void take_moments(struct decoding *decoding)
{
	struct figures *figures = take_figures(decoding);
	const double count = (double)take(decoding);

	take_one_moments(decoding, count, &figures->total_moments);
	take_one_moments(decoding, count, &figures->self_moments);
}

static void put_percentiles(struct buffer *out, const struct encoding *encoding)
{
	ARRAY_EACH(figures, encoding->summary->figures) {
		const struct histogram *totals = &(*figures)->totals;

		if (!totals->count)
			continue;
		buffer_put_varint(out, (*figures)->id);
		buffer_put_varint(out, totals->least);
		buffer_put_varint(out, totals->most);
		for (uint32_t bucket = 0, next = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
			const uint64_t *steps = totals->octaves[bucket / HISTOGRAM_STEPS];

			if (!steps)
				bucket += HISTOGRAM_STEPS - 1;
			if (!steps || !steps[bucket % HISTOGRAM_STEPS])
				continue;
			buffer_put_varint(out, bucket + 1 - next);
			buffer_put_varint(out, steps[bucket % HISTOGRAM_STEPS]);
			next = bucket + 1;
		}
		buffer_put_varint(out, 0);
	}
}

static void take_percentiles(struct decoding *decoding)
{
	struct histogram *totals = &take_figures(decoding)->totals;
	const uint64_t least = take(decoding), most = take(decoding);

	totals->least = totals->count ? MIN(totals->least, least) : least;
	totals->most = MAX(totals->most, most);
	for (uint32_t next = 0, step;
	     (step = take_below(decoding, HISTOGRAM_BUCKETS + 1 - next));) {
		const uint64_t count = take(decoding);

		*histogram_bucket(totals, (next += step) - 1) += count;
		totals->count += count;
	}
}

static void put_durations(struct buffer *out, const struct durations *durations,
			  const uint32_t *kept)
{
	for (uint32_t index = 0, next = 0; index < DURATION_BUCKETS; index++) {
		const struct duration_bucket *steps = durations->octaves[index / DURATION_STEPS];

		if (!steps)
			index += DURATION_STEPS - 1;
		if (!steps || !steps[index % DURATION_STEPS].count)
			continue;

		const bool has_example = !kept || *kept == index;

		buffer_put_varint(out, index + 1 - next);
		buffer_put_varint(out, steps[index % DURATION_STEPS].count * 2 + has_example);
		if (has_example)
			put_instance(out, &steps[index % DURATION_STEPS].example);
		next = index + 1;
	}
	buffer_put_varint(out, 0);
}

static void put_slowest(struct buffer *out, const struct encoding *encoding)
{
	ARRAY_EACH(figures, encoding->summary->figures) {
		if (!(*figures)->durations.count)
			continue;
		buffer_put_varint(out, (*figures)->id);
		buffer_put_varint(out, (*figures)->slowest.count);
		ARRAY_EACH(call, (*figures)->slowest)
			put_instance(out, call);
		put_durations(out, &(*figures)->durations,
			      encoding->examples ? &encoding->examples[(*figures)->id] : NULL);
	}
}

static void take_slowest(struct decoding *decoding)
{
	struct figures *figures = take_figures(decoding);

	for (uint32_t left = take_below(decoding, SLOWEST_KEPT + 1); left; left--)
		figures_offer_slow(figures, take_instance(decoding));
	for (uint32_t next = 0, step; (step = take_below(decoding, DURATION_BUCKETS + 1 - next));) {
		const uint64_t number = take(decoding);
		const struct instance example =
			number % 2 ? take_instance(decoding) : (struct instance){ 0 };

		durations_add_at(&figures->durations, (next += step) - 1, &example, number / 2);
	}
}

static void put_seams(struct buffer *out, const struct encoding *encoding)
{
	buffer_put(out, encoding->summary->seams.data, encoding->summary->seams.size);
}

static void take_seams(struct decoding *decoding)
{
	const struct cursor seams = cursor_take(&decoding->bytes, cursor_left(&decoding->bytes));

	buffer_put(&decoding->summary->seams, seams.at, cursor_left(&seams));
}

/* Each is a string. `take` is called until nothing of it is left. */
static const struct {
	unsigned topics;
	void (*put)(struct buffer *out, const struct encoding *encoding);
	void (*take)(struct decoding *decoding);
} sections[] = {
	{ TOPIC_SUMS, put_sums, take_sums },
	{ TOPIC_PATHS, put_paths, take_paths },
	{ TOPIC_SPREAD, put_spreads, take_spreads },
	{ TOPIC_PERCENTILES, put_percentiles, take_percentiles },
	{ TOPIC_SLOWEST, put_slowest, take_slowest },
	{ TOPIC_SUMS, put_seams, take_seams },
	{ TOPIC_MOMENTS, put_moments, take_moments },
};

void summary_encode(struct buffer *out, const struct summary *summary, unsigned topics,
		    const uint32_t *examples)
{
	SCOPED struct buffer section = { 0 };

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		section.size = 0;
		if (topics & sections[i].topics)
			sections[i].put(&section, &(struct encoding){ summary, topics, examples });
		buffer_put_sized(out, section.data, section.size);
	}
}

bool summary_decode(struct cursor bytes, struct summary *summary, unsigned topics,
		    const struct store_reader *reader)
{
	/* A summary that lacks the last topic may lack its string too. */
	for (size_t i = 0; i < COUNT_OF(sections) - !cursor_left(&bytes); i++) {
		struct decoding decoding = { cursor_sized(&bytes), summary, reader };

		while ((topics & sections[i].topics) && has_more(&decoding))
			sections[i].take(&decoding);
		if (decoding.bytes.failed)
			return false;
	}
	return true;
}
