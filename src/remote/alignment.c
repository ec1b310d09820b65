#include "remote/alignment.h"

#include "store/extent.h"

/* How far a clock is taken to drift when it could not be measured again: 50 parts in a million. */
#define NS_PER_DRIFTED_NS 20000

/* A clock, and how far it is ahead of a recording's. */
struct anchor {
	const char *clock;
	int64_t offset_ns;
	uint64_t uncertainty_ns;
};

enum {
	OWN_CLOCK,
	RECEIVERS_CLOCK,
	ANCHOR_COUNT
};

static struct anchor anchor_of(const struct catalog *catalog, size_t which)
{
	const uint64_t end_ns = (uint64_t)catalog_number(catalog, "end_ns", 0),
		       measured_ns = (uint64_t)catalog_number(catalog, "link.measured_ns", 0);

	if (which == OWN_CLOCK)
		return (struct anchor){ catalog_property(catalog, "clock.id") };
	return (struct anchor){ catalog_property(catalog, "link.clock"),
				catalog_number(catalog, "link.offset_ns", 0),
				(uint64_t)catalog_number(catalog, "link.uncertainty_ns", 0) +
					(end_ns - MIN(end_ns, measured_ns)) / NS_PER_DRIFTED_NS };
}

static int64_t moved(const struct host *other, int64_t own_ns, int64_t others_ns)
{
	return (int64_t)((uint64_t)other->offset_ns + (uint64_t)own_ns - (uint64_t)others_ns);
}

/* Through a clock that both know, if that is better than what the host has. */
static void try_anchors(struct host *host, const struct catalog *own, const struct host *other,
			const struct catalog *others)
{
	for (size_t pair = 0; pair < ANCHOR_COUNT * ANCHOR_COUNT; pair++) {
		const struct anchor ours = anchor_of(own, pair % ANCHOR_COUNT),
				    theirs = anchor_of(others, pair / ANCHOR_COUNT);
		const uint64_t uncertainty_ns =
			other->uncertainty_ns + ours.uncertainty_ns + theirs.uncertainty_ns;
		const bool is_exact = !uncertainty_ns;

		if (!ours.clock || !theirs.clock || strcmp(ours.clock, theirs.clock) != 0 ||
		    (host->alignment &&
		     (!host_is_measured(other) ||
		      (host_is_measured(host) && host->uncertainty_ns <= uncertainty_ns))))
			continue;
		host->offset_ns = moved(other, ours.offset_ns, theirs.offset_ns);
		host->uncertainty_ns = uncertainty_ns;
		host->alignment = !host_is_measured(other) ? other->alignment
				  : is_exact		   ? ALIGNED_AS_BASE
							   : ALIGNED_BY_LINK;
	}
}

static void use_wall_clocks(struct host *host, const struct catalog *own, const struct host *base,
			    const struct catalog *bases)
{
	static const char key[] = "clock.wall_offset_ns";
	const bool are_known = catalog_property(own, key) && catalog_property(bases, key);

	host->alignment = are_known ? ALIGNED_BY_WALL : ALIGNED_NOT;
	if (are_known)
		host->offset_ns =
			moved(base, catalog_number(own, key, 0), catalog_number(bases, key, 0));
}

void align_hosts(struct store_reader *const *readers, struct host *hosts, size_t count)
{
	int64_t earliest_ns = 1;

	hosts[0].alignment = ALIGNED_AS_BASE;
	for (size_t i = 1; i < count; i++) {
		const struct catalog *own = store_reader_catalog(readers[i]);
		size_t task_count;

		for (size_t k = 0; k < i; k++)
			try_anchors(&hosts[i], own, &hosts[k], store_reader_catalog(readers[k]));
		if (!hosts[i].alignment)
			use_wall_clocks(&hosts[i], own, hosts, store_reader_catalog(readers[0]));
		store_reader_tasks(readers[i], &task_count);

		const uint64_t first_ns =
				       task_count ? store_reader_start_ns(readers[i]) : INT64_MAX,
			       start_ns =
				       MIN(first_ns, (uint64_t)catalog_number(own, "start_ns", -1));

		if (start_ns < INT64_MAX)
			earliest_ns = MIN(earliest_ns, moved(&hosts[i], (int64_t)start_ns, 0));
	}
	/* Another recording may have begun before the first host booted. */
	for (size_t i = 0; i < count; i++)
		hosts[i].offset_ns = moved(&hosts[i], 1, earliest_ns);
}
