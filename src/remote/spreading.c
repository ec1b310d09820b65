#include "remote/spreading.h"

#include <unistd.h>

#include "base/duration.h"
#include "event/clock.h"
#include "remote/pull.h"
#include "remote/push.h"
#include "remote/target.h"

#define CATCH_UP_NS (5 * NS_PER_S)

struct pushed {
	const char *target;
	struct push *push;
	uint64_t serial; /* of the last event, which several selectors may pass */
};

struct pulled {
	const struct selector *selector;
	struct pull *pull;
};

struct spreading {
	struct feed *feed;
	ARRAY(struct pushed) pushes;
	ARRAY(struct pulled) pulls;
};

static void tap(void *context, const struct hit *hit)
{
	struct spreading *spreading = context;
	const char *target = hit->selected ? hit->selected->selector->push : NULL;

	ARRAY_EACH(pushed, spreading->pushes) {
		if (pushed->serial == hit->serial ||
		    (target ? strcmp(target, pushed->target) != 0
			    : hit->event->schema->class != EVENT_LOSS))
			continue;
		pushed->serial = hit->serial;
		push_event(pushed->push, feed_world(spreading->feed)->catalog, hit->event);
	}
}

static int add_push(struct spreading *spreading, const struct spreading_options *options,
		    const char *target, struct error *error)
{
	struct pushed added = { target };
	struct endpoint endpoint;

	ARRAY_EACH(pushed, spreading->pushes)
		if (strcmp(pushed->target, target) == 0)
			return 0;
	if (!options->pipeline && target_is_tcp(target, &endpoint))
		return error_set(error, EINVAL,
				 "cannot push a recording's events to a port: no one could connect "
				 "in time (push to a file)");

	const int result = push_open(target, &added.push, error);

	ARRAY_PUSH(spreading->pushes, added);
	return result;
}

static int add_pull(struct spreading *spreading, const struct spreading_options *options,
		    const struct selector *selector, struct error *error)
{
	const char *vm = selector->vm ? selector->vm : "";
	struct pulled added = { selector };

	ARRAY_EACH(pulled, spreading->pulls)
		if (strcmp(pulled->selector->pull, selector->pull) == 0)
			return strcmp(vm, pulled->selector->vm ? pulled->selector->vm : "") == 0
				       ? 0
				       : error_set(error, EINVAL,
						   "give every event with pull=%s the same vm=",
						   selector->pull);
	if (!options->pipeline)
		return error_set(error, EINVAL,
				 "cannot use pull= with a recording (join recordings with `weft "
				 "merge`)");
	if (spreading->pulls.count + 1 == HOST_LIMIT)
		return error_set(error, E2BIG, "cannot pull from more than %d places",
				 HOST_LIMIT - 1);

	const int result = pull_open(
		&(struct pull_options){ selector->pull, selector->vm,
					(uint32_t)(spreading->pulls.count + 1) * HOST_ID_STEP,
					options->has_offset, options->offset_ns },
		options->pipeline, &added.pull, error);

	ARRAY_PUSH(spreading->pulls, added);
	return result;
}

int spreading_open(const struct spreading_options *options, struct spreading **out,
		   struct error *error)
{
	struct spreading *spreading = *out = memory_zeroed(1, sizeof(*spreading));
	int result = 0;

	spreading->feed = options->feed;
	ARRAY_EACH(selector, options->selectors->items)
		if (result == 0 && selector->push)
			result = add_push(spreading, options, selector->push, error);
	ARRAY_EACH(selector, options->selectors->items)
		if (result == 0 && selector->pull)
			result = add_pull(spreading, options, selector, error);
	if (result == 0 && options->has_offset && !spreading->pulls.count)
		return error_set(error, EINVAL, "--clock-offset applies only to events with pull=");
	if (spreading->pushes.count)
		feed_tap(options->feed, tap, spreading);
	return result;
}

static uint64_t horizon_ns(const struct spreading *spreading)
{
	uint64_t until_ns = UINT64_MAX;

	ARRAY_EACH(pulled, spreading->pulls)
		until_ns = MIN(until_ns, pull_horizon_ns(pulled->pull));
	return until_ns;
}

bool spreading_pull(struct spreading *spreading)
{
	bool is_busy = false;

	ARRAY_EACH(pulled, spreading->pulls)
		is_busy |= pull_step(pulled->pull);
	feed_hold(spreading->feed, horizon_ns(spreading));
	return is_busy;
}

void spreading_mark(struct spreading *spreading, uint64_t released_ns)
{
	ARRAY_EACH(pushed, spreading->pushes)
		push_mark(pushed->push, released_ns);
}

bool spreading_pulls_have_ended(const struct spreading *spreading)
{
	ARRAY_EACH(pulled, spreading->pulls)
		if (!pull_has_ended(pulled->pull))
			return false;
	return true;
}

uint64_t spreading_catch_up(struct spreading *spreading)
{
	const uint64_t end_ns = clock_now_ns();
	uint64_t latest_ns = 0;

	for (bool is_busy = spreading_pull(spreading);
	     horizon_ns(spreading) < end_ns && clock_now_ns() < end_ns + CATCH_UP_NS;
	     is_busy = spreading_pull(spreading))
		if (!is_busy)
			usleep(NS_PER_MS / NS_PER_US);
	ARRAY_EACH(pulled, spreading->pulls) {
		if (pull_horizon_ns(pulled->pull) < end_ns)
			notice("%s was still behind at the end, so its last events are missing",
			       pulled->selector->pull);
		latest_ns = MAX(latest_ns, pull_latest_ns(pulled->pull));
	}
	return latest_ns;
}

int spreading_finish(struct spreading *spreading, struct error *error)
{
	int result = 0;

	ARRAY_EACH(pushed, spreading->pushes) {
		const int finished = push_finish(pushed->push, error);

		result = MIN(result, finished);
	}
	return result;
}

void spreading_close(struct spreading *spreading)
{
	if (!spreading)
		return;
	feed_tap(spreading->feed, NULL, NULL);
	ARRAY_EACH(pushed, spreading->pushes)
		push_close(pushed->push);
	ARRAY_EACH(pulled, spreading->pulls)
		pull_close(pulled->pull);
	free(spreading->pushes.items);
	free(spreading->pulls.items);
	free(spreading);
}
