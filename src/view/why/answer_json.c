/* An answer as a line of JSON. docs/why.md gives the keys. */
#include "base/text.h"
#include "view/trace/trace_json.h"
#include "view/why/answer.h"
#include "view/why/phrases.h"

#include <inttypes.h>

enum {
	EVIDENCE_PER_PART = 8
};

static void put_line(struct buffer *out, const char *before, struct source_line source)
{
	buffer_put_text(out, before);
	text_json_after(out, "{\"file\":", source.file);
	buffer_printf(out, source.file ? ",\"line\":%" PRIu32 "}" : "null", source.line);
}

static void put_source(struct buffer *out, const struct answer *answer, uint32_t function)
{
	const struct source_line source = source_lines_find(answer->lines, function);

	if (source.file)
		put_line(out, ",\"source\":", source);
}

static void put_stack(struct buffer *out, const struct answer *answer, const char *key,
		      const struct shown_stack *stack)
{
	bool has_sources = false;

	buffer_printf(out, ",\"%s\":[", key);
	for (uint32_t i = 0; i < stack->count; i++) {
		text_json_after(out, i ? "," : "",
				labels_function(answer->labels, stack->functions[i])->text);
		has_sources |= source_lines_find(answer->lines, stack->functions[i]).file != NULL;
	}
	buffer_put_byte(out, ']');
	if (!has_sources)
		return;
	buffer_printf(out, ",\"%s_sources\":[", key);
	for (uint32_t i = 0; i < stack->count; i++)
		put_line(out, i ? "," : "", source_lines_find(answer->lines, stack->functions[i]));
	buffer_put_byte(out, ']');
}

static void put_parts(struct buffer *out, const struct explanation *explanation)
{
	buffer_printf(out,
		      "\"ts\":%" PRIu64 ",\"dur\":%" PRIu64 ",\"parts\":", explanation->from_ns,
		      explanation_ns(explanation));
	for (enum part part = 0; part < PART_COUNT; part++)
		buffer_printf(out, "%c\"%s\":%" PRIu64, part ? ',' : '{', part_names[part],
			      explanation->parts[part]);
	buffer_put_byte(out, '}');
}

static void put_portions(struct buffer *out, const struct explanation *explanation)
{
	text_json_after(out, ",\"request\":", explanation->request);
	text_json_after(out, ",\"peer\":", explanation->peer);
	ARRAY_EACH(portion, explanation->portions) {
		buffer_printf(out, "%s{\"kind\":\"%s\",\"dur\":%" PRIu64,
			      portion == explanation->portions.items ? ",\"portions\":[" : ",",
			      portion_names[portion->kind], portion->ns);
		text_json_after(out, ",\"request\":",
				portion->name && portion->name[0] ? portion->name : NULL);
		text_json_after(out, ",\"peer\":", portion->peer);
		text_json_after(out, ",\"command\":", portion->command);
		text_json_after(out, ",\"comm\":", portion->task ? portion->task->name : NULL);
		if (portion->task)
			buffer_printf(out, ",\"tid\":%" PRIu32, portion->task->tid);
		buffer_printf(out, ",\"count\":%" PRIu64 "}", portion->count);
	}
	buffer_put_text(out, explanation->portions.count ? "]" : "");
	if (explanation->held_up.count)
		buffer_printf(out, ",\"held_up\":%" PRIu64, explanation->held_up.count);
}

static void put_facts(struct buffer *out, const struct answer *answer,
		      const struct evidence *evidence)
{
	buffer_printf(out, "{\"part\":\"%s\",\"dur\":%" PRIu64 ",\"waits\":%" PRIu64,
		      part_names[evidence->part], evidence->ns, evidence->waits);
	text_json_after(out, ",\"function\":", evidence->function);
	put_source(out, answer, evidence->function_id);
	buffer_put_text(out, evidence->marks ? ",\"estimated\":true" : "");
	text_json_after(out, ",\"syscall\":", evidence->syscall);
	text_json_after(out, ",\"remark\":", evidence->remark);
	text_json_after(out, ",\"lock\":", evidence->lock);
	text_json_after(out, ",\"file\":", evidence->file);
	text_json_after(out, ",\"peer\":", evidence->peer);
	text_json_after(out, ",\"device\":", evidence->device);
	if (evidence->device)
		buffer_printf(out, ",\"requests\":%" PRIu64 ",\"bytes\":%" PRIu64,
			      evidence->requests, evidence->request_bytes);
	if (evidence->retransmits)
		buffer_printf(out, ",\"retransmits\":%" PRIu64, evidence->retransmits);
	if (evidence->stack.count)
		put_stack(out, answer, "stack", &evidence->stack);
}

/* The time that the median call gave to the same thing. */
static uint64_t usual_ns(const struct answer *answer, const struct evidence *evidence)
{
	for (size_t i = 0; answer->usual && i < answer->usual->evidence.count; i++)
		if (answer->usual->evidence.items[i].key == evidence->key)
			return answer->usual->evidence.items[i].ns;
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): CHAIN_LIMIT bounds it. */
static void put_evidence(struct buffer *out, const struct answer *answer,
			 const struct explanation *explanation)
{
	size_t counts[PART_COUNT] = { 0 };

	buffer_put_text(out, ",\"evidence\":[");
	ARRAY_EACH(evidence, explanation->evidence) {
		if (counts[evidence->part]++ >= EVIDENCE_PER_PART)
			continue;
		buffer_put_text(out, evidence == explanation->evidence.items ? "" : ",");
		put_facts(out, answer, evidence);
		if (evidence->portion)
			buffer_printf(out, ",\"portion\":%zu", evidence->portion - 1);
		if (explanation == answer->own && answer->usual)
			buffer_printf(out, ",\"median_dur\":%" PRIu64, usual_ns(answer, evidence));
		if (evidence->task_name)
			buffer_printf(out, ",\"%s\":{\"tid\":%" PRIu32,
				      evidence->part == PART_RUNQUEUE ? "holder" : "waker",
				      evidence->tid);
		text_json_after(out, ",\"comm\":", evidence->task_name);
		if (evidence->waker) {
			text_json_after(out, ",\"syscall\":", evidence->waker->last_syscall);
			put_stack(out, answer, "stack", &evidence->waker->last_stack);
			buffer_put_byte(out, ',');
			put_parts(out, evidence->waker);
			text_json_after(out, ",\"last_request\":", evidence->waker->last_request);
			put_portions(out, evidence->waker);
			put_evidence(out, answer, evidence->waker);
		}
		buffer_put_text(out, evidence->task_name ? "}}" : "}");
	}
	buffer_put_byte(out, ']');
}

void answer_json(struct buffer *out, const struct answer *answer, const char *text)
{
	struct buffer cause = { 0 };

	phrase_cause(&cause, answer->labels, answer->own);
	text_json_after(out, "{\"name\":", answer->name);
	text_json_after(out, ",\"kind\":", suspect_kind_names[answer->suspect->kind]);
	put_source(out, answer, answer_function(answer));
	trace_json_task(out, answer->labels->catalog, answer->own->task->tid);
	text_json_after(
		out, ",\"host\":", catalog_host(answer->labels->catalog, answer->own->task->tid));
	buffer_put_byte(out, ',');
	put_parts(out, answer->own);
	put_portions(out, answer->own);
	text_json_after(out, ",\"cause\":", buffer_string(&cause));
	put_stack(out, answer, "callers", &answer->own->callers);
	put_evidence(out, answer, answer->own);
	buffer_printf(out, ",\"calls\":%" PRIu64 ",\"median\":{", answer->suspect->count);
	put_parts(out, answer->usual ? answer->usual : answer->own);
	buffer_put_text(out, "},\"extra_calls\":[");
	ARRAY_EACH(extra, answer->extra) {
		text_json_after(out,
				extra == answer->extra.items ? "{\"function\":" : ",{\"function\":",
				extra->function);
		buffer_printf(out, ",\"calls\":%" PRIu64 ",\"median_calls\":%" PRIu64 "%s}",
			      extra->count, extra->usual_count,
			      extra->is_partial ? ",\"dropped\":true" : "");
	}
	buffer_put_text(out, "],\"uncertain\":[");
	ARRAY_EACH(doubt, answer->doubts)
		text_json_after(out, doubt == answer->doubts.items ? "" : ",", *doubt);
	text_json_after(out, "],\"next\":", answer->next);
	text_json_after(out, ",\"text\":", text);
	buffer_put_text(out, "}\n");
	buffer_free(&cause);
}
