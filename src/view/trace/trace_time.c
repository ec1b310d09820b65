#include "view/trace/trace_time.h"

#include <inttypes.h>
#include <time.h>

#include "base/duration.h"
#include "base/number.h"

enum {
	STEP_WIDTH = 6,
	NANOSECOND_DIGITS = 9
};

static void put_fraction(struct buffer *out, uint64_t ns, unsigned digits)
{
	if (!digits)
		return;
	buffer_printf(out, ".%09" PRIu64, ns % NS_PER_S);
	out->size -= NANOSECOND_DIGITS - digits;
}

static void put_clock(struct buffer *out, struct trace_times *times,
		      const struct trace_time_layout *layout, uint64_t wall_ns)
{
	const uint64_t second = wall_ns / NS_PER_S;
	struct tm parts;

	if (layout->clock == CLOCK_SHOWN_AS_UNIX) {
		number_put(out, second);
	} else {
		if ((second != times->second || !times->text[0]) &&
		    localtime_r(&(time_t){ (time_t)second }, &parts))
			strftime(times->text, sizeof(times->text), "%T", &parts);
		times->second = second;
		buffer_put_text(out, times->text);
	}
	put_fraction(out, wall_ns, layout->clock_digits);
}

/*
 * Lines come as their syscalls end, so one may have begun before the latest, and its step is then
 * negative. The latest comes again when its entry is replaced by its whole line.
 */
static void put_step(struct buffer *out, struct trace_times *times, unsigned digits,
		     const struct event *event)
{
	const uint64_t time_ns = event->time_ns;

	if (time_ns > times->latest_ns ||
	    (time_ns == times->latest_ns && event->tid != times->latest_tid)) {
		times->previous_ns = times->latest_ns ? times->latest_ns : time_ns;
		times->latest_ns = time_ns;
		times->latest_tid = event->tid;
	}

	const bool is_earlier = time_ns < times->latest_ns;
	const uint64_t ns = is_earlier ? times->latest_ns - time_ns : time_ns - times->previous_ns;
	SCOPED char *whole = string_format("%s%" PRIu64, is_earlier ? "-" : "", ns / NS_PER_S);

	buffer_printf(out, "%*s", STEP_WIDTH, whole);
	put_fraction(out, ns, digits);
}

void trace_time_put(struct buffer *out, struct trace_times *times,
		    const struct trace_time_layout *layout, const struct catalog *catalog,
		    const struct event *event)
{
	const size_t start = out->size;

	if (layout->clock) {
		put_clock(out, times, layout, catalog_wall_ns(catalog, event->time_ns));
		buffer_put_text(out, layout->has_steps ? " (+" : "");
	}
	if (layout->has_steps) {
		put_step(out, times, layout->step_digits, event);
		buffer_put_text(out, layout->clock ? ")" : "");
	}
	if (event->flags & EVENT_UNSTARTED) {
		memset(out->data + start, ' ', out->size - start);
		out->data[out->size - 1] = '?';
	}
	buffer_put_byte(out, ' ');
}
