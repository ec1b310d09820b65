#include "source/counters/counting.h"

#include "source/series.h"
#include "source/source.h"

struct counting {
	const struct counting_options *options;
	struct tallies tallies;
	struct series_writer series;
	uint64_t start_ns, read_ns, next_ns;
};

static int open_counting(struct source_context *context, void **source, struct error *error)
{
	const struct counting_options *options = context->options->counting;

	if (!options)
		return 0;

	struct counting *counting = *source = memory_zeroed(1, sizeof(*counting));
	const int result = tallies_open(&counting->tallies, options->specs, context->scope,
					options->is_per_cpu, error);

	counting->options = options;
	counting->series = (struct series_writer){ context->sink.pipeline, "stat" };
	if (result < 0)
		return result;
	ARRAY_EACH(event, counting->tallies.events)
		if (!event->problem.text[0])
			return 0;
	*error = counting->tallies.events.items[0].problem;
	return -ENOTSUP;
}

/* What was counted while the rest was being opened is left out. */
static int begin(void *source, struct error *error)
{
	struct counting *counting = source;
	const uint64_t interval_ns = counting->options->interval_ns;

	(void)error;
	counting->start_ns = counting->read_ns = clock_now_ns();
	counting->next_ns = interval_ns ? counting->start_ns + interval_ns : UINT64_MAX;
	tallies_read(&counting->tallies);
	return 0;
}

static void read_counts(struct counting *counting)
{
	const uint64_t now_ns = clock_now_ns();

	tallies_read(&counting->tallies);
	counting->options->show(counting->options->context, &counting->tallies,
				now_ns - counting->start_ns, now_ns - counting->read_ns);
	ARRAY_EACH(event, counting->tallies.events) {
		const struct tally sum = tallies_sum(event, -1);

		if (sum.running_ns)
			series_put(&counting->series, (struct series_owner){ "host", 0, "counts" },
				   now_ns,
				   (struct series_point){ event->spec->name,
							  perf_spec_is_clock(event->spec) ? "ns"
											  : "count",
							  "change", sum.value });
	}
	counting->read_ns = now_ns;
}

static uint64_t drain(void *source, uint64_t now_ns)
{
	struct counting *counting = source;

	if (now_ns >= counting->next_ns) {
		read_counts(counting);
		counting->next_ns +=
			ROUND_UP(now_ns - counting->next_ns + 1, counting->options->interval_ns);
	}
	return counting->next_ns;
}

static void stop(void *source, enum source_ending ending)
{
	if (ending != SOURCE_FAILED)
		read_counts(source);
}

static void close_counting(void *source)
{
	struct counting *counting = source;

	series_free(&counting->series);
	tallies_close(&counting->tallies);
	free(counting);
}

const struct source_type counting_source = { open_counting, .begin = begin, drain, .stop = stop,
					     close_counting };
