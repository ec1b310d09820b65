/* Stored summaries and outlines, of a small recording that the target makes itself. */
#include "fuzz.h"
#include "pipeline/pipeline.h"
#include "query/summary/codec.h"
#include "query/summary/outline.h"
#include "query/summary/summing.h"

enum {
	FUNCTIONS = 5,
	TID = 1,
	SPAN_NS = 1000
};

static struct store_reader *open_recording(void)
{
	const struct event loss = event_loss(TID, 1, 0, 1, "calls", "none");
	struct store_reader *reader;
	struct pipeline *pipeline;
	struct error error;

	if (pipeline_create_file("small", &pipeline, &error) < 0)
		abort();
	for (size_t i = 0; i < FUNCTIONS; i++)
		pipeline_function(pipeline, &(struct function){ "f" });
	pipeline_event(pipeline, &loss);
	if (pipeline_finish(pipeline, &error) < 0 ||
	    store_reader_open("small", &reader, &error) < 0)
		abort();
	return reader;
}

static void read_summary(struct cursor input, struct store_reader *reader)
{
	SCOPED struct buffer again = { 0 };
	struct summary summary;
	struct summing summing = { &summary, { TOPIC_SUMS | TOPIC_PATHS | TOPIC_TREE } };

	summary_init(&summary, store_reader_catalog(reader));
	if (summary_decode(input, &summary, TOPICS_ALL, reader) &&
	    summing_join(&summing, store_reader_task(reader, TID)))
		summary_encode(&again, &summary, TOPIC_SUMS | TOPIC_PATHS | TOPIC_PERCENTILES,
			       NULL);
	summing_free(&summing);
	summary_free(&summary);
}

static void read_outline(struct cursor input, const struct catalog *catalog)
{
	struct outline stored = { 0, SPAN_NS }, joined;

	outline_init(&joined, 1, SPAN_NS / 2, OUTLINE_COLUMNS / 32);
	if (outline_decode(input, &stored, catalog))
		outline_join(&joined, &stored);
	outline_limit(&joined, 2);
	outline_free(&stored);
	outline_free(&joined);
}

void fuzz_summaries(struct cursor input)
{
	static struct store_reader *reader;

	reader = reader ? reader : open_recording();
	read_summary(input, reader);
	read_outline(input, store_reader_catalog(reader));
}
