#include "remote/clock_probe.h"

#include "event/clock.h"

static void ping(struct clock_probe *probe, struct link *link)
{
	link_put(link, MESSAGE_PING, probe->sent_ns = clock_now_ns(), 0, NULL);
	link_flush(link);
}

void clock_probe_begin(struct clock_probe *probe, struct link *link)
{
	*probe = (struct clock_probe){ { INT64_MIN, INT64_MAX } };
	ping(probe, link);
}

void clock_probe_take(struct clock_probe *probe, struct link *link, const struct message *pong)
{
	const int64_t low_ns = (int64_t)(pong->header.last_ns - link->heard_ns),
		      high_ns = (int64_t)(pong->header.last_ns - probe->sent_ns);
	struct clock_bounds *bounds = &probe->bounds;

	if (!probe->sent_ns || pong->header.first_ns != probe->sent_ns)
		return;
	*bounds =
		(struct clock_bounds){ MAX(bounds->low_ns, low_ns), MIN(bounds->high_ns, high_ns) };
	/* The clocks have drifted by more than the bounds allow. */
	if (bounds->low_ns > bounds->high_ns)
		*bounds = (struct clock_bounds){ low_ns, high_ns };
	probe->sent_ns = 0;
	if (++probe->answers < CLOCK_PROBE_PINGS)
		ping(probe, link);
}

void clock_probe_answer(struct link *link, const struct message *ping_message)
{
	link_put(link, MESSAGE_PONG, ping_message->header.first_ns, clock_now_ns(), NULL);
	link_flush(link);
}
