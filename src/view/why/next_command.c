#include "view/why/next_command.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"

enum {
	/* A replay shows only what took such a part of the time. */
	SHOWN_FRACTION = 50,
	LEAST_WORK_PERCENT = 10,
	/* With more functions, a graph has too many paths to read. */
	GRAPHED_LIMIT = 100
};

static void put_word(struct buffer *out, const char *word)
{
	SCOPED char *text = text_escaped(word);
	const bool is_plain = !text[strspn(
		text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-./:@")];

	buffer_put_text(out, is_plain ? " " : " '");
	for (const char *at = text; *at; at++)
		buffer_put(out, *at == '\'' ? "'\\''" : at, *at == '\'' ? strlen("'\\''") : 1);
	buffer_put_text(out, is_plain ? "" : "'");
}

static struct buffer begin(const struct reading *reading, const char *command)
{
	struct buffer out = { 0 };

	buffer_printf(&out, "weft %s", command);
	if (strcmp(reading->path, "weft.data") != 0 && strcmp(reading->path, "-") != 0) {
		buffer_put_text(&out, " -d");
		put_word(&out, reading->path);
	}
	return out;
}

static void put_moment(struct buffer *out, const struct reading *reading, const char *before,
		       uint64_t time_ns)
{
	const uint64_t us =
		(time_ns - MIN(time_ns, store_reader_start_ns(reading->reader))) / NS_PER_US;

	buffer_printf(out, "%s%" PRIu64 ".%03" PRIu64 "ms", before, us / 1000, us % 1000);
}

char *next_command_for_cause(const struct reading *reading, const struct explanation *explanation)
{
	const struct evidence *evidence;

	for (uint64_t kind_ns;
	     (evidence = explanation_main_evidence(
		      explanation, explanation_main_portion(explanation, &kind_ns))) &&
	     evidence->waker;)
		explanation = evidence->waker;

	const uint64_t cpu_ns = explanation->parts[PART_CPU];
	/* The waits for a CPU say less than the work between them. */
	const bool computes =
		evidence && (evidence->part == PART_CPU ||
			     (evidence->part == PART_RUNQUEUE &&
			      explanation_percent(explanation, cpu_ns) >= LEAST_WORK_PERCENT));
	size_t functions = 0;

	ARRAY_EACH(one, explanation->evidence)
		functions += one->part == PART_CPU;

	struct buffer out = begin(reading, !computes		       ? "replay"
					   : functions > GRAPHED_LIMIT ? "report -s self"
								       : "graph");

	buffer_printf(&out, " --tid %" PRIu32,
		      (evidence ? evidence->thread : explanation->task)->tid);
	put_moment(&out, reading, " -r ", explanation->from_ns);
	put_moment(&out, reading, "~", explanation->to_ns + NS_PER_US);
	if (!computes)
		buffer_printf(&out, " -t %" PRIu64 "us",
			      (explanation->to_ns - explanation->from_ns) / SHOWN_FRACTION /
					      NS_PER_US +
				      1);
	return buffer_string(&out);
}

char *next_command_for_name(const struct reading *reading, const char *name,
			    const struct instance *instance)
{
	struct buffer out = begin(reading, "why");

	if (instance) {
		buffer_printf(&out, " --tid %" PRIu32, instance->chunks->task->tid);
		put_moment(&out, reading, " --at ",
			   instance->start_ns + instance->ns / 2 + NS_PER_US / 2);
	}
	if (name)
		put_word(&out, name);
	return buffer_string(&out);
}
