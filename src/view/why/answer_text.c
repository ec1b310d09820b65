/* An answer for people: the cause, then each part with its evidence, on one screen. */
#include "base/duration.h"
#include "base/text.h"
#include "view/why/answer.h"
#include "view/why/language_stacks.h"
#include "view/why/phrases.h"

#include <inttypes.h>

enum {
	PART_LINES = 3,
	WAKER_LINES = 2,
	INNER_FRAMES = 3,
	/* The place of a wait that is most of the time matters more. */
	MAIN_INNER_FRAMES = 8,
	PORTION_LINES = 6,
	EVIDENCE_COLUMN = 30,
	NAME_COLUMN_LIMIT = 40
};

struct mention {
	uint32_t function;
	const struct explanation *computing; /* in which it first computed; or NULL */
};

/* The functions that the text has named, in that order, for the list of their sources. */
struct mentions {
	const struct labels *labels;
	ARRAY(struct mention) functions;
	const struct explanation *computing; /* while evidence of its computing is being put */
};

/* A function has one id as a call and another in samples. A language's has one for each line. */
static bool is_same_function(const struct labels *labels, uint32_t one, uint32_t other)
{
	return strcmp(labels_function(labels, one)->text, labels_function(labels, other)->text) ==
	       0;
}

static void mention(struct mentions *mentions, uint32_t function)
{
	ARRAY_EACH(known, mentions->functions) {
		if (!is_same_function(mentions->labels, known->function, function))
			continue;
		known->computing = known->computing ? known->computing : mentions->computing;
		return;
	}
	ARRAY_PUSH(mentions->functions, (struct mention){ function, mentions->computing });
}

/* The standard libraries of C++ and Rust are compiled into the program. */
static bool is_standard(const struct labels *labels, uint32_t function)
{
	static const char *const starts[] = { "std::",	 "__gnu_cxx::", "core::", "alloc::",
					      "<core::", "<alloc::",	"<std::", NULL };

	return (labels->catalog->functions.items[function].flags & FUNCTION_IMPORT) ||
	       text_starts_with_any(labels_function(labels, function)->text, starts);
}

/* Where it was, and the program's own nearest frames, with no framework. */
static bool is_shown(const struct labels *labels, const struct shown_stack *stack, uint32_t index,
		     uint32_t inner)
{
	const struct catalog *catalog = labels->catalog;
	const size_t owner = language_stack_owner(catalog, stack->functions, stack->count);
	uint32_t first_own = 0;

	while (first_own < stack->count && is_standard(labels, stack->functions[first_own]))
		first_own++;
	if (owner == stack->count)
		return index < inner || index == first_own || index + 1 == stack->count ||
		       stack->count <= inner + 2;
	return !index || index == owner ||
	       (index > owner && index < owner + INNER_FRAMES &&
		!(catalog->functions.items[stack->functions[index]].flags &
		  (FUNCTION_OF_PACKAGE | FUNCTION_STANDARD)));
}

static void put_stack(struct buffer *out, struct mentions *mentions, const char *before,
		      const struct shown_stack *stack, uint32_t inner)
{
	for (uint32_t i = 0, next = 0; i < stack->count; i++) {
		if (!is_shown(mentions->labels, stack, i, inner)) {
			buffer_put_text(out, i == next ? " < ..." : "");
			continue;
		}
		buffer_printf(out, "%s%s", i ? " < " : before,
			      labels_function(mentions->labels, stack->functions[i])->text);
		mention(mentions, stack->functions[i]);
		next = i + 1;
	}
}

static void put_disk(struct buffer *out, const struct evidence *evidence)
{
	if (evidence->device)
		buffer_printf(out, ": %" PRIu64 " request%s, %" PRIu64 " KiB, to %s",
			      evidence->requests, evidence->requests == 1 ? "" : "s",
			      evidence->request_bytes >> 10, evidence->device);
}

static void put_waker(struct buffer *out, struct mentions *mentions,
		      const struct evidence *evidence, int column);

/* NOLINTNEXTLINE(misc-no-recursion): CHAIN_LIMIT bounds it. */
static void put_evidence(struct buffer *out, struct mentions *mentions,
			 const struct explanation *whole, const struct evidence *evidence,
			 int column)
{
	duration_put(out, evidence->ns);
	if (evidence->waits > 1)
		buffer_printf(out, " in %" PRIu64 " waits", evidence->waits);
	buffer_put_text(out, ": ");
	phrase_subject(out, evidence);
	mentions->computing = evidence->part == PART_CPU ? whole : NULL;
	mention(mentions, evidence->function_id);
	put_stack(out, mentions, " in ", &evidence->stack,
		  explanation_percent(whole, evidence->ns) >= 50 ? MAIN_INNER_FRAMES
								 : INNER_FRAMES);
	mentions->computing = NULL;
	put_disk(out, evidence);
	if (whole->portions.count != 1 || whole->portions.items->kind != PORTION_PROCESS)
		phrase_owner(out, evidence_portion(whole, evidence));
	buffer_put_byte(out, '\n');
	if (evidence->task_name && evidence->part != PART_RUNQUEUE)
		put_waker(out, mentions, evidence, column + 2);
}

/* NOLINTNEXTLINE(misc-no-recursion): CHAIN_LIMIT bounds it. */
static void put_waker(struct buffer *out, struct mentions *mentions,
		      const struct evidence *evidence, int column)
{
	const struct explanation *waker = evidence->waker;
	const bool is_upstream = waker && waker->request,
		   is_woken = waker && !is_upstream && !evidence->lock;

	buffer_printf(out, "%*s%s by ", column, "",
		      is_upstream      ? "answered"
		      : evidence->lock ? "held"
				       : "woken");
	phrase_task(out, evidence->task_name, evidence->tid);
	if (is_woken && waker->last_syscall)
		buffer_printf(out, " with %s", waker->last_syscall);
	if (is_woken)
		put_stack(out, mentions, " in ", &waker->last_stack,
			  waker->portions.count ? MAIN_INNER_FRAMES : INNER_FRAMES);
	buffer_put_text(out, !waker ? "\n"
			     : evidence->waits > 1 && !evidence->lock
				     ? ", which during the longest:\n"
				     : ", which meanwhile:\n");
	for (size_t lines = 0;
	     waker && lines < MIN(waker->evidence.count, WAKER_LINES) &&
	     (!lines || explanation_percent(waker, waker->evidence.items[lines].ns) >= 20);
	     lines++) {
		buffer_printf(out, "%*s%s ", column, "",
			      part_names[waker->evidence.items[lines].part]);
		put_evidence(out, mentions, waker, &waker->evidence.items[lines], column);
	}
}

static void put_share(struct buffer *out, const char *title, const struct explanation *whole,
		      uint64_t ns)
{
	buffer_printf(out, "  %-9s ", title);
	buffer_commit(out, duration_write(buffer_reserve(out, DURATION_WIDTH), ns));
	buffer_printf(out, " %4u%%  ", explanation_percent(whole, ns));
}

static void put_part(struct buffer *out, const struct answer *answer, struct mentions *mentions,
		     enum part part)
{
	const struct explanation *own = answer->own;
	size_t lines = 0;

	put_share(out, part_names[part], own, own->parts[part]);
	ARRAY_EACH(evidence, own->evidence) {
		if (evidence->part != part || lines == PART_LINES ||
		    (lines && explanation_percent(own, evidence->ns) < 3))
			continue;
		buffer_printf(out, "%*s", lines++ ? EVIDENCE_COLUMN : 0, "");
		/* The chain of a small part would crowd out the rest. */
		struct evidence shown = *evidence;

		shown.waker = explanation_percent(own, evidence->ns) < 10 ? NULL : shown.waker;
		put_evidence(out, mentions, own, &shown, EVIDENCE_COLUMN);
	}
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE(((const struct portion *)right)->ns, ((const struct portion *)left)->ns);
}

static void put_portions(struct buffer *out, const struct explanation *own)
{
	SCOPED ARRAY(struct portion) shown = { 0 };

	ARRAY_EACH(portion, own->portions)
		if (portion->kind == PORTION_OWN || explanation_percent(own, portion->ns))
			ARRAY_PUSH(shown, *portion);
	ARRAY_SORT(shown, longest_first);
	shown.count = shown.count == 1 && shown.items->kind != PORTION_UPSTREAM
			      ? 0
			      : MIN(shown.count, PORTION_LINES);
	ARRAY_EACH(portion, shown) {
		put_share(out, portion_names[portion->kind], own, portion->ns);
		phrase_portion(out, portion);
		buffer_put_byte(out, '\n');
	}
	buffer_put_text(out, shown.count ? "\n" : "");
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
	const char *separator = "";

	buffer_printf(out, "\nAgainst the median %s: ", suspect_kind_names[answer->suspect->kind]);
	for (enum part part = 0; part < PART_COUNT; part++) {
		const uint64_t own_ns = answer->own->parts[part],
			       usual_ns = answer->usual->parts[part],
			       change_ns = MAX(own_ns, usual_ns) - MIN(own_ns, usual_ns);

		if (!explanation_percent(answer->own, change_ns))
			continue;
		buffer_printf(out, "%s%s %c", separator, part_names[part],
			      own_ns > usual_ns ? '+' : '-');
		duration_put(out, change_ns);
		separator = ", ";
	}
	buffer_put_text(out, separator[0] ? "\n" : "no part differs by 1%\n");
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

	ARRAY_EACH(one, mentions->functions)
		if (source_lines_find(answer->lines, one->function).file)
			width = MAX(width, labels_function(answer->labels, one->function)->size);
	ARRAY_EACH(one, mentions->functions) {
		const uint32_t id = one->function;
		struct source_line source = source_lines_find(answer->lines, id);

		if (!source.file)
			continue;

		const struct source_line busiest =
			one->computing && !functions[id].flags
				? sampled_places_busiest(&one->computing->places, answer->lines,
							 answer->names, id)
				: (struct source_line){ 0 };

		source = busiest.file ? busiest : source;
		buffer_printf(out, "%s  %-*s  ", heading, (int)MIN(width, NAME_COLUMN_LIMIT),
			      labels_function(answer->labels, id)->text);
		text_escape(out, source.file, strlen(source.file));
		buffer_printf(out, ":%" PRIu32 "%s\n", source.line,
			      busiest.file || (functions[id].flags &
					       (FUNCTION_AT_LINE | FUNCTION_OF_LANGUAGE)) ==
						      FUNCTION_AT_LINE
				      ? " (its busiest line)"
				      : "");
		heading = "";
	}
}

static void put_details(struct buffer *out, const struct answer *answer, struct mentions *mentions)
{
	buffer_put_byte(out, '\n');
	put_portions(out, answer->own);
	put_parts(out, answer, mentions);
	if (answer->usual)
		put_difference(out, answer);
	put_sources(out, answer, mentions);
	ARRAY_EACH(doubt, answer->doubts)
		buffer_printf(out, "%sUncertain: %s.\n", doubt == answer->doubts.items ? "\n" : "",
			      *doubt);
}

static void put_place(struct buffer *out, const struct answer *answer, struct mentions *mentions)
{
	const struct suspect *suspect = answer->suspect;
	const struct explanation *own = answer->own;
	SCOPED char *comm = text_escaped(own->task->name);

	buffer_put_text(out, "\n  at ");
	duration_put(out, suspect->call.start_ns - MIN(suspect->call.start_ns, answer->start_ns));
	buffer_put_text(out, suspect->kind == SUSPECT_RUN
				     ? ", along the critical path to the end of "
				     : " in ");
	phrase_task(out, comm, own->task->tid);
	put_stack(out, mentions, ", called from ", &own->callers, INNER_FRAMES);
	if (own->peer)
		buffer_printf(out, ", from %s", own->peer);
	if (suspect->count > 1) {
		buffer_printf(out, "\n  the median of its %" PRIu64 " %ss took ", suspect->count,
			      suspect->kind == SUSPECT_REQUEST ? "request" : "call");
		duration_put(out, suspect->median.ns);
	}
	buffer_put_byte(out, '\n');
}

void answer_text(struct buffer *out, const struct answer *answer, bool is_brief)
{
	const struct suspect *suspect = answer->suspect;
	struct mentions mentions = { answer->labels };
	SCOPED char *comm = text_escaped(answer->own->task->name);

	mention(&mentions, answer_function(answer));
	buffer_printf(out, suspect->kind == SUSPECT_THREAD ? "%s spent " : "%s took ",
		      answer->title);
	duration_put(out, suspect->call.ns);
	if (suspect->kind == SUSPECT_REQUEST) {
		buffer_put_text(out, " in ");
		phrase_task(out, comm, answer->own->task->tid);
	}
	buffer_put_text(out, ": ");
	phrase_cause(out, answer->labels, answer->own);
	put_place(out, answer, &mentions);
	if (!is_brief)
		put_details(out, answer, &mentions);
	buffer_printf(out, "%sLook deeper: %s\n", is_brief ? "  " : "\n", answer->next);
	free(mentions.functions.items);
}
