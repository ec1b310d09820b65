/* A first pass finds how long the two groups' members are, and a second takes a sample of each. */
#include "view/why/tail_groups.h"

enum {
	KEPT_LIMIT = 1 << 16,
	CHOSEN_LIMIT = 100,
	/* The median ones lie between these percentiles. */
	MEDIAN_LOW = 45,
	MEDIAN_HIGH = 55
};

/* An even sample of those between two durations. */
struct band {
	uint64_t low_ns, high_ns, count;
	ARRAY(struct instance) kept;
};

struct bands {
	struct durations chosen; /* those in the user's time and threads */
	struct band slowest, median;
	unsigned seed;
};

static void take_duration(const struct search *search, struct tally *tally,
			  struct instance instance)
{
	(void)tally;
	if (instance.closing != STEP_STILL_OPEN && !instance.is_guess)
		durations_add(&((struct bands *)search->context)->chosen, &instance);
}

static void add_to_band(struct band *band, struct instance instance, unsigned *seed)
{
	if (instance.ns < band->low_ns || instance.ns > band->high_ns)
		return;

	const uint64_t place = (uint64_t)rand_r(seed) % ++band->count;

	if (band->kept.count < KEPT_LIMIT)
		ARRAY_PUSH(band->kept, instance);
	else if (place < KEPT_LIMIT)
		band->kept.items[place] = instance;
}

static void take_member(const struct search *search, struct tally *tally, struct instance instance)
{
	struct bands *bands = search->context;

	(void)tally;
	if (instance.closing == STEP_STILL_OPEN || instance.is_guess)
		return;
	add_to_band(&bands->slowest, instance, &bands->seed);
	add_to_band(&bands->median, instance, &bands->seed);
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE(((const struct instance *)right)->ns, ((const struct instance *)left)->ns);
}

/* The group is the longest `count` of the band. */
static struct tail_group choose(struct band *band, uint64_t count)
{
	const size_t members = MIN(band->kept.count, (count * band->kept.count + band->count - 1) /
							     MAX(band->count, 1));
	struct tail_group group = { .count = MIN(count, band->count) };
	uint64_t total_ns = 0, passed_ns = 0;

	ARRAY_SORT(band->kept, longest_first);
	for (size_t i = 0; i < members; i++)
		total_ns += band->kept.items[i].ns;
	group.mean_ns = total_ns / MAX(members, 1);
	for (size_t i = 0; i < members; i++)
		for (passed_ns += band->kept.items[i].ns;
		     group.chosen.count < CHOSEN_LIMIT &&
		     total_ns * (2 * group.chosen.count + 1) / 2 / CHOSEN_LIMIT < passed_ns;)
			ARRAY_PUSH(group.chosen, band->kept.items[i]);
	free(band->kept.items);
	return group;
}

/* An example may lie anywhere in its bucket. */
static uint64_t edge_ns(const struct durations *all, uint64_t rank, int direction)
{
	const uint64_t ns = durations_at_rank(all, rank).ns;

	return direction < 0 ? ns - ns / DURATION_STEPS : ns + ns / DURATION_STEPS;
}

struct tail_groups tail_groups_find(struct search search, const bool *is_sought)
{
	const struct name_groups *names = search.names;
	struct tally *tally = memory_zeroed(1, sizeof(*tally));
	SCOPED struct tally **tallies =
		memory_zeroed(names->groups.count + 1, sizeof(struct tally *));
	struct bands bands = { 0 };
	const struct durations *all = &bands.chosen;
	struct tail_groups groups = { 0 };

	for (size_t name = 0; name < names->groups.count; name++)
		tallies[name] = is_sought[name] ? tally : NULL;
	search.tallies = tallies;
	search.context = &bands;
	search.take = take_duration;
	search_run(&search);
	if ((groups.count = all->count) > 1) {
		const uint64_t slowest = (all->count + 99) / 100;

		bands.slowest =
			(struct band){ edge_ns(all, all->count - slowest + 1, -1), UINT64_MAX };
		bands.median = (struct band){
			edge_ns(all, (all->count * MEDIAN_LOW + 99) / 100, -1),
			edge_ns(all, MAX(all->count * MEDIAN_HIGH / 100, (all->count + 1) / 2), 1)
		};
		tally->floor_ns = bands.median.low_ns;
		search.take = take_member;
		search_run(&search);
		groups.slowest = choose(&bands.slowest, slowest);
		groups.median = choose(&bands.median, bands.median.count);
	}
	durations_free(&bands.chosen);
	tally_destroy(tally);
	return groups;
}
