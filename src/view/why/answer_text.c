/* An answer for people: the cause, then each part with its evidence, on one screen. */
#include "base/duration.h"
#include "base/text.h"
#include "view/why/answer.h"

#include <inttypes.h>

enum {
	PART_LINES = 3,
	WAKER_LINES = 2,
	INNER_FRAMES = 3,
	/* A function with less than one such part of the computing is not the cause alone. */
	LEADING_FRACTION = 8,
	EVIDENCE_COLUMN = 30,
	NAME_COLUMN_LIMIT = 40
};

static const char *const activities[PART_COUNT] = { "computing",
						    "waiting for a CPU",
						    "waiting for the disk",
						    "waiting for the network",
						    "waiting for a lock",
						    "sleeping",
						    "unexplained" };

/* The functions that the text has named, in that order, for the list of their sources. */
struct mentions {
	const struct labels *labels;
	ARRAY(uint32_t) functions;
};

static void mention(struct mentions *mentions, uint32_t function)
{
	ARRAY_EACH(known, mentions->functions)
		if (*known == function)
			return;
	ARRAY_PUSH(mentions->functions, function);
}

static void put_stack(struct buffer *out, struct mentions *mentions, const char *before,
		      const struct shown_stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		if (i >= INNER_FRAMES && i + 1 < stack->count && stack->count > INNER_FRAMES + 2) {
			buffer_put_text(out, i == INNER_FRAMES ? " < ..." : "");
			continue;
		}
		buffer_printf(out, "%s%s", i ? " < " : before,
			      labels_function(mentions->labels, stack->functions[i])->text);
		mention(mentions, stack->functions[i]);
	}
}

static void put_task(struct buffer *out, const char *name, uint32_t tid)
{
	buffer_printf(out, tid ? "%s [%" PRIu32 "]" : "%s", name, tid);
}

static void put_subject(struct buffer *out, const struct evidence *evidence)
{
	if (evidence->part == PART_RUNQUEUE && evidence->task_name) {
		put_task(out, evidence->task_name, evidence->tid);
		buffer_put_text(out, " had the CPU");
		return;
	}
	buffer_put_text(out, evidence->function		       ? evidence->function
			     : evidence->syscall	       ? evidence->syscall
			     : evidence->remark		       ? evidence->remark
			     : evidence->part == PART_RUNQUEUE ? "waking up, or behind brief tasks"
			     : evidence->waits		       ? "outside any syscall"
							       : "outside any traced function");
	if (evidence->marks)
		buffer_put_text(out,
				evidence->marks & MARK_SAMPLED ? " [sampled]" : " [estimated]");
	if (evidence->syscall && !evidence->waits)
		buffer_put_text(out, " (syscall)");
	if (evidence->syscall && evidence->remark)
		buffer_printf(out, " (%s)", evidence->remark);
	if (evidence->peer || evidence->file)
		buffer_printf(out, " %s %s", evidence->peer ? "with" : "on",
			      evidence->peer ? evidence->peer : evidence->file);
}

static void put_disk(struct buffer *out, const struct evidence *evidence)
{
	if (evidence->device)
		buffer_printf(out, ": %" PRIu64 " request%s, %" PRIu64 " KiB, to %s",
			      evidence->requests, evidence->requests == 1 ? "" : "s",
			      evidence->request_bytes >> 10, evidence->device);
}

/* The longest evidence of the longest part; or NULL. */
static const struct evidence *main_evidence(const struct explanation *explanation)
{
	const struct evidence *found = NULL;

	ARRAY_EACH(evidence, explanation->evidence)
		found = !found || explanation->parts[evidence->part] >
						explanation->parts[found->part]
				? evidence
				: found;
	return found;
}

static unsigned percent_of(uint64_t ns, const struct explanation *explanation)
{
	return (unsigned)(100.0 * (double)ns /
				  (double)MAX(explanation->to_ns - explanation->from_ns, 1) +
			  0.5);
}

static const char *activity_of(const struct evidence *evidence)
{
	return evidence->part == PART_LOCK && evidence->is_for_task ? "waiting for another task"
								    : activities[evidence->part];
}

void answer_cause(struct buffer *out, const struct answer *answer)
{
	const struct evidence *evidence = main_evidence(answer->own), *last = evidence;

	if (!evidence) {
		buffer_put_text(out, "it took no time");
		return;
	}
	buffer_printf(out, "%u%% %s", percent_of(answer->own->parts[evidence->part], answer->own),
		      activity_of(evidence));
	for (; evidence && evidence->task_name && evidence->part != PART_RUNQUEUE;
	     evidence = evidence->waker ? main_evidence(evidence->waker) : NULL) {
		buffer_put_text(out,
				evidence == last ? ", until woken by " : ", which waited for ");
		put_task(out, evidence->task_name, evidence->tid);
	}
	if (evidence && evidence != last)
		buffer_printf(out, ", which was %s", activity_of(evidence));
	if (!evidence && !last->peer)
		return;
	buffer_put_text(out, ": ");
	if (evidence == last && evidence->function &&
	    evidence->ns < answer->own->parts[evidence->part] / LEADING_FRACTION)
		buffer_put_text(out, "many functions, led by ");
	put_subject(out, evidence ? evidence : last);
}

/* NOLINTNEXTLINE(misc-no-recursion): CHAIN_LIMIT bounds it. */
static void put_evidence(struct buffer *out, struct mentions *mentions,
			 const struct evidence *evidence, int column)
{
	const struct explanation *waker = evidence->waker;
	size_t lines = 0;

	duration_put(out, evidence->ns);
	if (evidence->waits > 1)
		buffer_printf(out, " in %" PRIu64 " waits", evidence->waits);
	buffer_put_text(out, ": ");
	put_subject(out, evidence);
	mention(mentions, evidence->function_id);
	put_stack(out, mentions, " in ", &evidence->stack);
	put_disk(out, evidence);
	buffer_put_byte(out, '\n');
	if (!evidence->task_name || evidence->part == PART_RUNQUEUE)
		return;
	buffer_printf(out, "%*swoken by ", column + 2, "");
	put_task(out, evidence->task_name, evidence->tid);
	if (waker && waker->last_syscall)
		buffer_printf(out, " with %s", waker->last_syscall);
	if (waker)
		put_stack(out, mentions, " in ", &waker->last_stack);
	buffer_put_text(out, !waker		   ? "\n"
			     : evidence->waits > 1 ? ", which during the longest:\n"
						   : ", which meanwhile:\n");
	for (; waker && lines < MIN(waker->evidence.count, WAKER_LINES) &&
	       (!lines || percent_of(waker->evidence.items[lines].ns, waker) >= 20);
	     lines++) {
		buffer_printf(out, "%*s%s ", column + 2, "",
			      part_names[waker->evidence.items[lines].part]);
		put_evidence(out, mentions, &waker->evidence.items[lines], column + 2);
	}
}

static void put_part(struct buffer *out, const struct answer *answer, struct mentions *mentions,
		     enum part part)
{
	const struct explanation *own = answer->own;
	size_t lines = 0;

	buffer_printf(out, "  %-9s ", part_names[part]);
	buffer_commit(out, duration_write(buffer_reserve(out, DURATION_WIDTH), own->parts[part]));
	buffer_printf(out, " %4u%%  ", percent_of(own->parts[part], own));
	ARRAY_EACH(evidence, own->evidence) {
		if (evidence->part != part || lines == PART_LINES ||
		    (lines && percent_of(evidence->ns, own) < 3))
			continue;
		buffer_printf(out, "%*s", lines++ ? EVIDENCE_COLUMN : 0, "");
		/* The chain of a small part would crowd out the rest. */
		struct evidence shown = *evidence;

		shown.waker = percent_of(evidence->ns, own) < 10 ? NULL : shown.waker;
		put_evidence(out, mentions, &shown, EVIDENCE_COLUMN);
	}
}

static void put_parts(struct buffer *out, const struct answer *answer, struct mentions *mentions)
{
	const uint64_t *parts = answer->own->parts;

	for (unsigned done = 0;;) {
		enum part next = PART_COUNT;

		for (enum part part = 0; part < PART_COUNT; part++)
			if (parts[part] && !(done >> part & 1) &&
			    (next == PART_COUNT || parts[part] > parts[next]))
				next = part;
		if (next == PART_COUNT)
			return;
		done |= 1U << next;
		put_part(out, answer, mentions, next);
	}
}

static void put_difference(struct buffer *out, const struct answer *answer)
{
	const char *separator = "\nAgainst the median call: ";

	for (enum part part = 0; part < PART_COUNT; part++) {
		const uint64_t own_ns = answer->own->parts[part],
			       usual_ns = answer->usual->parts[part],
			       change_ns = MAX(own_ns, usual_ns) - MIN(own_ns, usual_ns);

		if (!percent_of(change_ns, answer->own))
			continue;
		buffer_printf(out, "%s%s %c", separator, part_names[part],
			      own_ns > usual_ns ? '+' : '-');
		duration_put(out, change_ns);
		separator = ", ";
	}
	buffer_printf(out, "%s\n",
		      separator[0] == ',' ? ""
					  : "\nAgainst the median call: no part differs by 1%");
	ARRAY_EACH(extra, answer->extra)
		buffer_printf(out, "  %s%s: %" PRIu64 " call%s, against %" PRIu64 "\n",
			      extra->function, extra->is_partial ? " [dropped]" : "", extra->count,
			      extra->count == 1 ? "" : "s", extra->usual_count);
}

static void put_sources(struct buffer *out, const struct answer *answer,
			const struct mentions *mentions)
{
	const struct function *functions = answer->labels->catalog->functions.items;
	const char *heading = "\nSource:\n";
	size_t width = 0;

	ARRAY_EACH(id, mentions->functions)
		if (source_lines_find(answer->lines, *id).file)
			width = MAX(width, labels_function(answer->labels, *id)->size);
	ARRAY_EACH(id, mentions->functions) {
		const struct source_line source = source_lines_find(answer->lines, *id);

		if (!source.file)
			continue;
		buffer_printf(out, "%s  %-*s  ", heading, (int)MIN(width, NAME_COLUMN_LIMIT),
			      labels_function(answer->labels, *id)->text);
		text_escape(out, source.file, strlen(source.file));
		buffer_printf(out, ":%" PRIu32 "%s\n", source.line,
			      functions[*id].flags & FUNCTION_AT_LINE ? " (its busiest line)" : "");
		heading = "";
	}
}

static void put_details(struct buffer *out, const struct answer *answer, struct mentions *mentions)
{
	buffer_put_byte(out, '\n');
	put_parts(out, answer, mentions);
	if (answer->usual)
		put_difference(out, answer);
	put_sources(out, answer, mentions);
	ARRAY_EACH(doubt, answer->doubts)
		buffer_printf(out, "%sUncertain: %s.\n", doubt == answer->doubts.items ? "\n" : "",
			      *doubt);
}

void answer_text(struct buffer *out, const struct answer *answer, bool is_brief)
{
	const struct suspect *suspect = answer->suspect;
	const struct task *task = answer->own->task;
	struct mentions mentions = { answer->labels };

	mention(&mentions, answer_function(answer));
	buffer_printf(out, "%s took ", suspect->name->shown);
	duration_put(out, suspect->call.ns);
	buffer_put_text(out, ": ");
	answer_cause(out, answer);
	buffer_put_text(out, "\n  at ");
	duration_put(out, suspect->call.start_ns - MIN(suspect->call.start_ns, answer->start_ns));
	buffer_put_text(out, " in ");
	text_escape(out, task->name, strlen(task->name));
	buffer_printf(out, " [%" PRIu32 "]", task->tid);
	put_stack(out, &mentions, ", called from ", &answer->own->callers);
	if (suspect->count > 1) {
		buffer_printf(out, "\n  the median of its %" PRIu64 " calls took ", suspect->count);
		duration_put(out, suspect->median.ns);
	}
	buffer_put_byte(out, '\n');
	if (!is_brief)
		put_details(out, answer, &mentions);
	free(mentions.functions.items);
}
