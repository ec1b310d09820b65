#include "view/stat.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/duration.h"
#include "base/text.h"

struct line {
	char count[32];
	const char *unit, *name;
	struct tally tally;
	double percent; /* of the time, that it had the hardware */
};

static struct line line_of(const struct tallied_event *event)
{
	const bool is_clock = perf_spec_is_clock(event->spec);
	struct line line = { "", is_clock ? "msec" : "", event->spec->name, tallies_sum(event, -1),
			     100 };

	if (line.tally.enabled_ns)
		line.percent =
			100.0 * (double)line.tally.running_ns / (double)line.tally.enabled_ns;
	if (!event->counters.opened.count || !line.tally.running_ns)
		snprintf(line.count, sizeof(line.count),
			 event->counters.opened.count ? "<not counted>" : "<not supported>");
	else
		snprintf(line.count, sizeof(line.count), "%.*f", is_clock ? 2 : 0,
			 line.tally.value / (is_clock ? (double)NS_PER_MS : 1));
	return line;
}

static double hardware_count(const struct tallies *tallies, uint64_t config)
{
	ARRAY_EACH(event, tallies->events)
		if (event->spec->attributes.type == PERF_TYPE_HARDWARE &&
		    event->spec->attributes.config == config)
			return tallies_sum(event, -1).value;
	return 0;
}

static void put_meaning(struct buffer *out, const struct tallies *tallies,
			const struct perf_spec *spec, double value, uint64_t span_ns)
{
	static const struct {
		uint64_t config, of;
		double scale;
		const char *text;
	} ratios[] = { { PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1,
			 "  insn per cycle" },
		       { PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100,
			 "% of all branches" },
		       { PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100,
			 "% of all cache refs" } };

	if (perf_spec_is_clock(spec))
		buffer_printf(out, " # %8.3f CPUs utilized", value / (double)MAX(span_ns, 1));
	for (size_t i = 0; spec->attributes.type == PERF_TYPE_HARDWARE && i < COUNT_OF(ratios); i++)
		if (spec->attributes.config == ratios[i].config &&
		    hardware_count(tallies, ratios[i].of) > 0)
			buffer_printf(out, " # %7.2f%s",
				      ratios[i].scale * value /
					      hardware_count(tallies, ratios[i].of),
				      ratios[i].text);
}

static void put_json(struct buffer *out, const struct line *line)
{
	buffer_printf(out,
		      "\"counter-value\" : \"%s\", \"unit\" : \"%s\", \"event\" : ", line->count,
		      line->unit);
	text_json(out, line->name, strlen(line->name));
	buffer_printf(out, ", \"event-runtime\" : %" PRIu64 ", \"pcnt-running\" : %.2f}",
		      line->tally.running_ns, line->percent);
}

static void put_line(struct buffer *out, const struct stat_layout *layout,
		     const struct tallies *tallies, const struct tallied_event *event,
		     uint64_t span_ns)
{
	const struct line line = line_of(event);
	const char *comma = layout->separator;

	if (layout->is_json) {
		put_json(out, &line);
	} else if (comma) {
		buffer_printf(out, "%s%s%s%s%s%s%" PRIu64 "%s%.2f%s%s", line.count, comma,
			      line.unit, comma, line.name, comma, line.tally.running_ns, comma,
			      line.percent, comma, comma);
	} else {
		buffer_printf(out, "%18s %-4s %-32s", line.count, line.unit, line.name);
		if (line.tally.running_ns)
			put_meaning(out, tallies, event->spec, line.tally.value, span_ns);
		if (line.tally.running_ns < line.tally.enabled_ns)
			buffer_printf(out, "  (%.2f%%)", line.percent);
		while (out->data[out->size - 1] == ' ')
			out->size--;
	}
	buffer_put_byte(out, '\n');
}

void stat_print(struct buffer *out, const struct stat_layout *layout, const struct tallies *tallies,
		uint64_t elapsed_ns, uint64_t span_ns)
{
	const bool is_table = !layout->separator && !layout->is_json;
	const double seconds = (double)elapsed_ns / (double)NS_PER_S;

	if (is_table && !layout->has_intervals)
		buffer_printf(out, "\n Performance counter stats for %s:\n\n", layout->title);
	else if (is_table && elapsed_ns == span_ns)
		buffer_put_text(out, "#           time             counts unit events\n");
	ARRAY_EACH(event, tallies->events) {
		buffer_put_text(out, layout->is_json ? "{" : "");
		if (layout->has_intervals && layout->is_json)
			buffer_printf(out, "\"interval\" : %.9f, ", seconds);
		else if (layout->has_intervals)
			buffer_printf(out, "%16.9f%s", seconds,
				      layout->separator ? layout->separator : " ");
		put_line(out, layout, tallies, event, span_ns);
	}
	if (is_table && !layout->has_intervals)
		buffer_printf(out, "\n%18.9f seconds time elapsed\n\n", seconds);
}
