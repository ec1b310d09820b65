/* The single calls, syscalls or requests of a name, and why they were slow. */
#include <inttypes.h>

#include "query/summary/summary.h"
#include "view/sql/sql.h"
#include "view/web/questions.h"
#include "view/why/search.h"
#include "view/why/why.h"

enum {
	POWERS = 65,
	LISTED = 50,
	ANSWERS = 5,
	QUERY_ROWS = 1000
};

struct listing {
	const struct question *question;
	struct figures found; /* only its slowest */
	bool has_enough;
};

static void keep_slow(const struct search *search, struct tally *tally, struct instance instance)
{
	struct figures *found = &((struct listing *)search->context)->found;

	figures_offer_slow(found, instance);
	tally->floor_ns = found->floor_ns;
}

static void keep_within(const struct search *search, struct tally *tally, struct instance instance)
{
	struct listing *listing = search->context;

	(void)tally;
	if (!listing->has_enough && instance.ns <= listing->question->most_ns)
		ARRAY_PUSH(listing->found.slowest, instance);
	listing->has_enough = listing->found.slowest.count == LISTED;
}

static void put_counts(struct buffer *out, const struct durations *durations)
{
	uint64_t counts[POWERS] = { 0 };

	for (unsigned octave = 0; octave < DURATION_OCTAVES; octave++)
		for (unsigned step = 0; durations->octaves[octave] && step < DURATION_STEPS; step++)
			counts[octave ? octave + DURATION_STEP_BITS
			       : step ? 32 - (unsigned)__builtin_clz(step)
				      : 0] += durations->octaves[octave][step].count;
	for (size_t bits = 0; bits < POWERS; bits++)
		buffer_printf(out, "%s%" PRIu64, bits ? "," : "\"counts\":[", counts[bits]);
	buffer_put_text(out, "],");
}

static void list(struct reading *reading, const struct question *question, bool is_of_all)
{
	struct buffer *out = &reading->output->text;
	struct listing listing = { question };
	struct tally *tally = memory_zeroed(1, sizeof(*tally));
	struct name_groups names;

	name_groups_init(&names, &reading->labels);

	SCOPED bool *is_named = search_find_named(&names, question->text);
	SCOPED struct tally **tallies =
		memory_zeroed(names.groups.count + 1, sizeof(struct tally *));

	for (size_t name = 0; name < names.groups.count; name++)
		tallies[name] = is_named[name] ? tally : NULL;
	tally->floor_ns = is_of_all ? 0 : question->least_ns;
	search_run(&(struct search){ reading, &names, &(struct why_options){ 0 }, tallies,
				     is_of_all ? keep_slow : keep_within, &listing,
				     .slowest = is_of_all ? SLOWEST_KEPT : 0,
				     .has_enough = &listing.has_enough });
	buffer_put_byte(out, '{');
	if (is_of_all)
		put_counts(out, &tally->durations);
	buffer_put_text(out, "\"instances\":[");
	ARRAY_EACH(one, listing.found.slowest)
		buffer_printf(out,
			      "%s{\"tid\":%" PRIu32 ",\"from\":%" PRId64 ",\"dur\":%" PRIu64 "}",
			      one == listing.found.slowest.items ? "" : ",", one->chunks->task->tid,
			      since_start(reading, one->start_ns), one->ns);
	buffer_put_text(out, "]}");
	free(listing.found.slowest.items);
	tally_destroy(tally);
	name_groups_free(&names);
}

int answer_durations(struct reading *reading, const struct question *question, struct error *error)
{
	(void)error;
	list(reading, question, true);
	return 0;
}

int answer_instances(struct reading *reading, const struct question *question, struct error *error)
{
	(void)error;
	list(reading, question, false);
	return 0;
}

int answer_causes(struct reading *reading, const struct question *question, struct error *error)
{
	const struct why_options options = { .name = question->text[0] ? question->text : NULL,
					     .count = question->from_ns ? 1 : ANSWERS,
					     .at_ns = question->from_ns,
					     .tids = question->tids.count ? &question->tids : NULL,
					     .is_json = true,
					     .has_text_too = true };

	return why_write(&reading->output->text, reading, &options, error);
}

int answer_query(struct reading *reading, const struct question *question, struct error *error)
{
	return sql_run(reading, question->text, (struct sql_style){ SQL_TSV, QUERY_ROWS + 1 },
		       error);
}
