#include "view/why/tail.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/duration.h"
#include "base/text.h"
#include "event/goroutine.h"
#include "view/why/answering.h"
#include "view/why/next_command.h"
#include "view/why/phrases.h"
#include "view/why/search.h"
#include "view/why/suspects.h"
#include "view/why/tail_groups.h"

enum {
	SHOWN_ROWS = 6,
	JSON_ROWS = 20,
	LEAST_SECOND_PERCENT = 20,
	/* With fewer, the slowest 1% is one instance, which may be chance. */
	ENOUGH_INSTANCES = 100
};

enum side {
	SLOWEST,
	MEDIAN
};

enum ranking {
	CAUSES,
	FUNCTIONS,
	WAITS,
	RANKINGS
};

/* The mean time that each group gave to one thing. */
struct row {
	char *text;
	enum part part;
	double ns[2];
};

struct comparison {
	const struct explainer *explainer;
	enum suspect_kind kind;
	const char *name; /* or NULL for all requests */
	struct tail_groups groups;
	struct map rows[RANKINGS];
	double gained_ns[RANKINGS];
	bool has_unsure;
};

/* Takes the text. */
static void add_to_row(struct map *rows, struct buffer text, enum part part, enum side side,
		       double ns)
{
	struct row *row =
		map_ensure(rows, XXH3_64bits_withSeed(text.data, text.size, part), sizeof(*row));

	if (row->text)
		buffer_free(&text);
	else
		*row = (struct row){ buffer_string(&text), part };
	row->ns[side] += ns;
}

/* These leave out what differs between instances of one thing: clients' ports, tasks' ids and
 * inodes. */
static struct buffer describe_cause(const struct labels *labels, const struct portion *portion,
				    const struct evidence *evidence)
{
	struct buffer text = { 0 };

	if (portion && portion->kind == PORTION_UPSTREAM) {
		buffer_printf(&text, "waiting for the upstream %s", portion->peer);
		return text;
	}
	if (portion && portion->kind == PORTION_QUEUED && evidence->part != PART_RUNQUEUE)
		buffer_printf(&text, "queued behind %s, ",
			      !portion->name	 ? "work outside any request"
			      : portion->name[0] ? portion->name
						 : "other requests");
	buffer_put_text(&text, phrase_activity(labels, evidence));
	return text;
}

static struct buffer describe_evidence(const struct labels *labels, const struct portion *portion,
				       struct evidence evidence)
{
	SCOPED char *file = evidence.file ? string_copy(evidence.file) : NULL;
	char *inode = file && !text_starts_with(file, "anon_inode:") ? strstr(file, ":[") : NULL;
	char goroutine[] = "another goroutine";
	struct buffer text = { 0 };

	if (portion && portion->kind == PORTION_UPSTREAM) {
		buffer_printf(&text, "%s to %s", portion->name, portion->peer);
		return text;
	}
	if (inode)
		*inode = 0;
	evidence.file = file;
	if (evidence.task_name && task_is_goroutine(evidence.tid))
		evidence.task_name = goroutine;
	evidence.tid = evidence.marks = 0;
	evidence.retransmits = 0;
	evidence.peer = portion ? NULL : evidence.peer;
	phrase_subject(&text, &evidence);
	for (uint32_t i = 0; evidence.part != PART_CPU && i < MIN(evidence.stack.count, 3); i++)
		buffer_printf(&text, " %s %s", i ? "<" : "in",
			      labels_function(labels, evidence.stack.functions[i])->text);
	if (evidence.task_name && evidence.part == PART_LOCK)
		buffer_printf(&text, ", ended by %s", evidence.task_name);
	return text;
}

static void add_explanation(struct comparison *comparison, const struct explanation *own,
			    enum side side, double scale)
{
	const struct labels *labels = &comparison->explainer->reading->labels;

	comparison->has_unsure |= own->doubts & DOUBT_BOUNDARY;
	ARRAY_EACH(evidence, own->evidence) {
		const struct portion *portion = evidence_portion(own, evidence);
		const double ns = (double)evidence->ns * scale;

		add_to_row(&comparison->rows[CAUSES], describe_cause(labels, portion, evidence),
			   evidence->part, side, ns);
		add_to_row(&comparison->rows[evidence->part == PART_CPU ? FUNCTIONS : WAITS],
			   describe_evidence(labels, portion, *evidence), evidence->part, side, ns);
	}
}

static void add_group(struct comparison *comparison, const struct tail_group *group, enum side side)
{
	const struct instance *const end = group->chosen.items + group->chosen.count;

	for (const struct instance *first = group->chosen.items, *next; first < end; first = next) {
		struct explanation *own =
			answer_explain(comparison->explainer, comparison->kind, first);

		for (next = first; next < end && next->chunks == first->chunks &&
				   next->start_ns == first->start_ns && next->ns == first->ns;)
			next++;
		add_explanation(comparison, own, side,
				(double)group->mean_ns * (double)(next - first) /
					(double)group->chosen.count / (double)MAX(first->ns, 1));
		explanation_destroy(own);
	}
}

struct ranked {
	ARRAY(struct row) rows;
};

static double gain_ns(const struct row *row)
{
	return row->ns[SLOWEST] - row->ns[MEDIAN];
}

static int by_gain(const void *left, const void *right)
{
	return COMPARE(gain_ns(right), gain_ns(left));
}

/* The slowest may give less time to some things, so the gains can exceed the difference. */
static void sum_gains(struct comparison *comparison)
{
	double *sums = comparison->gained_ns;

	for (enum ranking ranking = 0; ranking < RANKINGS; ranking++)
		MAP_EACH(const struct row, row, comparison->rows[ranking])
			sums[ranking] += MAX(gain_ns(row), 0);
	sums[FUNCTIONS] = sums[WAITS] += sums[FUNCTIONS];
}

static unsigned percent_of(const struct comparison *comparison, enum ranking ranking,
			   const struct row *row)
{
	const double whole_ns = MAX((double)difference_ns(comparison->groups.slowest.mean_ns,
							  comparison->groups.median.mean_ns),
				    comparison->gained_ns[ranking]);

	return (unsigned)(100 * MAX(gain_ns(row), 0) / MAX(whole_ns, 1) + 0.5);
}

static struct ranked rank(const struct comparison *comparison, enum ranking ranking, size_t limit)
{
	struct ranked ranked = { 0 };

	MAP_EACH(const struct row, row, comparison->rows[ranking])
		if (percent_of(comparison, ranking, row))
			ARRAY_PUSH(ranked.rows, *row);
	ARRAY_SORT(ranked.rows, by_gain);
	ranked.rows.count = MIN(ranked.rows.count, limit);
	return ranked;
}

static void put_cause(struct buffer *out, const struct comparison *comparison)
{
	SCOPED const struct ranked causes = rank(comparison, CAUSES, 2);

	if (!causes.rows.count) {
		buffer_put_text(out, "nothing differs");
		return;
	}

	const struct row *cause = causes.rows.items;
	SCOPED const struct ranked details =
		rank(comparison, cause->part == PART_CPU ? FUNCTIONS : WAITS, 1);

	buffer_printf(out, "%u%% of the difference is %s", percent_of(comparison, CAUSES, cause),
		      cause->text);
	if (details.rows.count && details.rows.items->part == cause->part)
		buffer_printf(out, ": %s", details.rows.items->text);
	if (causes.rows.count > 1 &&
	    percent_of(comparison, CAUSES, cause + 1) >= LEAST_SECOND_PERCENT)
		buffer_printf(out, "; %u%% more is %s", percent_of(comparison, CAUSES, cause + 1),
			      cause[1].text);
}

static void put_column(struct buffer *out, double ns)
{
	buffer_put_text(out, "  ");
	buffer_commit(out, duration_write(buffer_reserve(out, DURATION_WIDTH), (uint64_t)ns));
}

static const char *const ranking_names[] = { "causes", "functions", "waits" };

static const char *find_doubt(const struct comparison *comparison)
{
	return comparison->groups.count < ENOUGH_INSTANCES
		       ? "with fewer than 100, the slowest 1% is only the slowest one"
	       : comparison->has_unsure ? "some requests' starts and ends are a guess from the "
					  "turns on their connections"
					: NULL;
}

static void put_text(struct buffer *out, const struct comparison *comparison, const char *next)
{
	const struct tail_groups *groups = &comparison->groups;

	buffer_printf(out, "The slowest 1%% of %s took ",
		      comparison->name ? comparison->name : "the requests");
	duration_put(out, groups->slowest.mean_ns);
	buffer_put_text(out, ", and the median ones ");
	duration_put(out, groups->median.mean_ns);
	buffer_put_text(out, ": ");
	put_cause(out, comparison);
	buffer_printf(out,
		      "\n  these are the means of %" PRIu64 " and of %" PRIu64 ", out of %" PRIu64
		      " %ss\n",
		      groups->slowest.count, groups->median.count, groups->count,
		      suspect_kind_names[comparison->kind]);
	for (enum ranking ranking = 0; ranking < RANKINGS; ranking++) {
		SCOPED const struct ranked ranked = rank(comparison, ranking, SHOWN_ROWS);

		if (ranked.rows.count)
			buffer_printf(out, "\n  share  difference     slowest      median  %s\n",
				      ranking_names[ranking]);
		ARRAY_EACH(row, ranked.rows) {
			buffer_printf(out, "  %4u%%", percent_of(comparison, ranking, row));
			put_column(out, gain_ns(row));
			put_column(out, row->ns[SLOWEST]);
			put_column(out, row->ns[MEDIAN]);
			buffer_printf(out, "  %s\n", row->text);
		}
	}
	if (find_doubt(comparison))
		buffer_printf(out, "\nUncertain: %s.\n", find_doubt(comparison));
	buffer_printf(out, "\nLook deeper: %s\n", next);
}

static void put_json(struct buffer *out, const struct comparison *comparison, const char *next)
{
	const struct tail_groups *groups = &comparison->groups;
	SCOPED struct buffer cause = { 0 };

	put_cause(&cause, comparison);
	text_json_after(out, "{\"kind\":", suspect_kind_names[comparison->kind]);
	text_json_after(out, ",\"name\":", comparison->name);
	buffer_printf(out,
		      ",\"count\":%" PRIu64 ",\"slowest\":{\"count\":%" PRIu64 ",\"dur\":%" PRIu64
		      "},\"median\":{\"count\":%" PRIu64 ",\"dur\":%" PRIu64 "}",
		      groups->count, groups->slowest.count, groups->slowest.mean_ns,
		      groups->median.count, groups->median.mean_ns);
	text_json_after(out, ",\"cause\":", buffer_string(&cause));
	for (enum ranking ranking = 0; ranking < RANKINGS; ranking++) {
		SCOPED const struct ranked ranked = rank(comparison, ranking, JSON_ROWS);

		buffer_printf(out, ",\"%s\":[", ranking_names[ranking]);
		ARRAY_EACH(row, ranked.rows) {
			text_json_after(
				out,
				row == ranked.rows.items ? "{\"what\":" : ",{\"what\":", row->text);
			buffer_printf(out, ",\"part\":\"%s\",\"dur\":%.0f,\"median_dur\":%.0f}",
				      part_names[row->part], row->ns[SLOWEST], row->ns[MEDIAN]);
		}
		buffer_put_byte(out, ']');
	}
	buffer_put_text(out, ",\"uncertain\":[");
	text_json_after(out, "", find_doubt(comparison));
	text_json_after(out, "],\"next\":", next);
	buffer_put_text(out, "}\n");
}

/* With no requests, it is the name of the worst outlier; or NULL. */
static const char *default_name(const struct explainer *explainer,
				const struct why_options *options)
{
	SCOPED struct suspects suspects = { 0 };

	suspects_find_calls(&suspects, explainer->reading, &explainer->names, options);
	ARRAY_EACH(suspect, suspects.found)
		if (suspect->count > 1)
			return suspect->name->name;
	return NULL;
}

static const char *slowest_server(const struct explainer *explainer, struct why_options options)
{
	const char *first = search_next_server(explainer->reading, NULL);
	SCOPED struct suspects slowest = { 0 };
	struct error ignored;

	options.name = options.name ? options.name : REQUEST_PREFIX "*";
	options.count = 1;
	return search_next_server(explainer->reading, first) &&
			       suspects_find_named(&slowest, explainer->reading, &explainer->names,
						   &options, &ignored) == 0
		       ? search_program_of(explainer->reading, slowest.found.items->call.chunks)
		       : first;
}

static void free_row(void *row)
{
	free(((struct row *)row)->text);
	free(row);
}

int tail_write(struct buffer *out, const struct explainer *explainer,
	       const struct why_options *options, struct error *error)
{
	struct reading *reading = explainer->reading;
	const struct name_groups *names = &explainer->names;
	struct comparison comparison = { explainer,
					 .name = options->name || explainer->has_requests
							 ? options->name
							 : default_name(explainer, options) };
	SCOPED bool *is_sought =
		search_find_named(names, comparison.name ? comparison.name : REQUEST_PREFIX "*");

	if ((comparison.kind = search_kind_among(names, is_sought)) == SUSPECT_KINDS)
		return options->name
			       ? search_tell_unknown(reading, options->name, error)
			       : error_set(
					 error, ENOENT,
					 "%s has no requests, and no call that ran more than once",
					 reading->path);
	comparison.groups = tail_groups_find(
		(struct search){ reading, names, options,
				 .program = comparison.kind == SUSPECT_REQUEST
						    ? slowest_server(explainer, *options)
						    : NULL },
		is_sought);
	if (comparison.groups.count < 2)
		return error_set(error, ENOENT,
				 "--tail needs at least two to compare, and %s has %s of %s",
				 reading->path, comparison.groups.count ? "one" : "none",
				 comparison.name ? comparison.name : "the requests");

	SCOPED char *next = next_command_for_name(reading, comparison.name, NULL);
	SCOPED char *shown = comparison.name ? text_escaped(comparison.name) : NULL;

	comparison.name = shown;
	add_group(&comparison, &comparison.groups.slowest, SLOWEST);
	add_group(&comparison, &comparison.groups.median, MEDIAN);
	sum_gains(&comparison);
	(options->is_json ? put_json : put_text)(out, &comparison, next);
	for (enum ranking ranking = 0; ranking < RANKINGS; ranking++)
		map_free(&comparison.rows[ranking], free_row);
	free(comparison.groups.slowest.chosen.items);
	free(comparison.groups.median.chosen.items);
	return 0;
}
