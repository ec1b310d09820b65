#include "query/summary/stored.h"

#include "query/summary/codec.h"

const unsigned summary_class_topics[SUMMARY_WHOLE_COUNT] = {
	[SUMMARY_SUMS] = TOPIC_SUMS | TOPIC_PATHS | TOPIC_SPREAD | TOPIC_MOMENTS,
	[SUMMARY_PERCENTILES] =
		TOPIC_SUMS | TOPIC_PATHS | TOPIC_SPREAD | TOPIC_MOMENTS | TOPIC_PERCENTILES,
	[SUMMARY_TREE] = TOPIC_SUMS | TOPIC_PATHS | TOPIC_TREE,
	[SUMMARY_SLOWEST] = TOPIC_SUMS | TOPIC_SLOWEST,
};

struct summing_rules summing_rules_of(const struct reading *reading, unsigned topics)
{
	return (struct summing_rules){ .topics = topics,
				       .hook_ps = (uint64_t)(reading->model.hook_ns * 1000 + 0.5),
				       .removes_waits = reading->model.is_on };
}

bool reading_is_unfiltered(const struct reading *reading)
{
	struct step_rules rules = reading->rules;

	rules.from_ns = rules.to_ns = 0;
	return !step_rules_need_filter(&rules) && !rules.hide_calls;
}

static void put_conditions(struct buffer *out, const struct reading *reading)
{
	const struct summing_rules rules = summing_rules_of(reading, 0);
	const uint64_t numbers[] = { reading->labels.catalog->functions.count,
				     reading->rules.hidden_classes, reading->rules.hide_preemption,
				     rules.hook_ps, rules.removes_waits };

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		buffer_put_varint(out, numbers[i]);
}

void stored_put_head(struct buffer *out, const struct reading *reading, unsigned topics)
{
	put_conditions(out, reading);
	buffer_put_varint(out, topics);
}

struct cursor stored_load(const struct reading *reading, struct store_reader *reader,
			  struct chunk_range chunks, unsigned topics, struct buffer *bytes)
{
	SCOPED struct buffer wanted = { 0 };

	bytes->size = 0;
	for (; chunks.first < chunks.end; chunks.first++)
		if (!store_reader_peek(reader, chunks.first, bytes))
			return (struct cursor){ .failed = true };
	put_conditions(&wanted, reading);

	struct cursor rest = cursor_over(bytes->data, bytes->size);
	const struct cursor conditions = cursor_take(&rest, wanted.size);

	if (rest.failed || memcmp(conditions.at, wanted.data, wanted.size) != 0 ||
	    (topics & ~cursor_varint(&rest)))
		cursor_fail(&rest);
	return rest;
}

bool stored_load_whole(const struct reading *reading, struct summary *summary, unsigned topics)
{
	SCOPED struct buffer bytes = { 0 };
	enum summary_class class = 0;

	while (class < SUMMARY_WHOLE_COUNT && (topics & ~summary_class_topics[class]))
		class ++;
	if (class == SUMMARY_WHOLE_COUNT || !reading_is_unfiltered(reading) ||
	    reading->rules.from_ns || reading->rules.to_ns ||
	    !store_reader_has_all_tasks(reading->reader))
		return false;

	const struct cursor body =
		stored_load(reading, reading->reader,
			    store_reader_summaries(reading->reader, 0, class), topics, &bytes);

	if (!body.failed && summary_decode(body, summary, topics, reading->reader))
		return true;
	summary_free(summary);
	summary_init(summary, reading->labels.catalog);
	return false;
}
