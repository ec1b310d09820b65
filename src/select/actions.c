#include "select/actions.h"

#include <strings.h>

#include "base/color.h"
#include "base/duration.h"
#include "base/text.h"
#include "event/step.h"

#define CLEAR "clear"

static const struct {
	const char *name;
	uint32_t rule;
} actions[] = {
	{ "filter", RULE_FILTER },
	{ "notrace", RULE_NOTRACE },
	{ "hide", RULE_HIDE },
	{ "caller", RULE_CALLER },
	{ "trace", RULE_TRACE },
	{ "trace_on", RULE_TRACE_ON },
	{ "traceon", RULE_TRACE_ON },
	{ "trace-on", RULE_TRACE_ON },
	{ "trace_off", RULE_TRACE_OFF },
	{ "traceoff", RULE_TRACE_OFF },
	{ "trace-off", RULE_TRACE_OFF },
	{ "finish", RULE_FINISH },
	{ "backtrace", RULE_BACKTRACE },
	{ "depth=", RULE_DEPTH },
	{ "time=", RULE_TIME },
	{ "size=", RULE_SIZE },
	{ "color=", RULE_COLOR },
	{ "read=", RULE_READ },
	{ "callsite", RULE_CALL_SITE },
	{ "auto-args", RULE_ARGUMENTS | RULE_RESULT },
	/* weft changes no return address anyway. */
	{ "recover", 0 },
};

static bool parse_count(const char *text, uint32_t highest, uint32_t *count)
{
	uint64_t value;
	const bool is_valid = text_parse_number(text, 0, highest, &value);

	*count = (uint32_t)value;
	return is_valid;
}

static const char *parse_reading(const char *text, struct marks *marks)
{
	for (size_t i = 0; i < READING_COUNT; i++) {
		if (strcmp(text, schema_readings[i][0].name + strlen("read:")) == 0) {
			marks->readings |= (uint8_t)(1 << i);
			return NULL;
		}
	}
	return "needs one of proc/statm, page-fault, pmu-cycle, pmu-cache and pmu-branch";
}

static const char *parse_value(uint32_t rule, const char *text, struct marks *marks)
{
	if (rule == RULE_DEPTH && !parse_count(text, STEP_DEPTH_LIMIT, &marks->depth))
		return "needs a number from 0 to 65535";
	if (rule == RULE_SIZE && !parse_count(text, INT32_MAX, &marks->smallest_bytes))
		return "needs a number of bytes";
	if (rule == RULE_TIME && !duration_parse(text, strlen(text), 1, &marks->shortest_ns))
		return "needs a time, such as 500us";
	if (rule == RULE_COLOR && !(marks->color = (uint8_t)color_named(text)))
		return "needs one of red, green, blue, yellow, magenta, cyan, bold and gray";
	return rule == RULE_READ ? parse_reading(text, marks) : NULL;
}

/* Takes what follows the word "clear": nothing, or "=ACTION+ACTION". */
static const char *parse_clear(const char *list, struct marks *marks)
{
	marks->cleared |= *list ? 0 : RULES_THAT_CLEAR;
	while (*list) {
		const size_t size = strcspn(++list, "+");
		uint32_t rule = UINT32_MAX;

		for (size_t i = 0; i < COUNT_OF(actions); i++)
			if (strcspn(actions[i].name, "=") == size &&
			    strncasecmp(list, actions[i].name, size) == 0)
				rule = actions[i].rule;
		if (rule & ~(uint32_t)RULES_THAT_CLEAR)
			return "needs the actions to take back, as in clear=trace+depth";
		marks->cleared |= rule | (rule == RULE_FILTER ? RULE_KERNEL_FILTER : 0);
		list += size;
	}
	return NULL;
}

bool action_parse(const char *word, struct marks *marks, const char **fault)
{
	if (strncasecmp(word, CLEAR, strlen(CLEAR)) == 0 && strchr("=", word[strlen(CLEAR)])) {
		*fault = parse_clear(word + strlen(CLEAR), marks);
		return true;
	}
	for (size_t i = 0; i < COUNT_OF(actions); i++) {
		const size_t length = strcspn(actions[i].name, "=");
		const bool takes_value = actions[i].name[length];

		if (strncasecmp(word, actions[i].name, length) != 0 ||
		    (word[length] && (!takes_value || word[length] != '=')))
			continue;
		marks->rules |= actions[i].rule;
		*fault = parse_value(actions[i].rule, word + length + (word[length] != 0), marks);
		return true;
	}
	return false;
}

bool action_is_near(const char *word)
{
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (text_is_slip_of(word, actions[i].name))
			return true;
	return text_is_slip_of(word, CLEAR);
}

void marks_merge(struct marks *marks, const struct marks *later)
{
	static const uint32_t rivals[] = { RULE_FILTER | RULE_KERNEL_FILTER | RULE_NOTRACE,
					   RULE_TRACE_ON | RULE_TRACE_OFF };

	marks->rules &= ~later->cleared;
	marks->readings = later->cleared & RULE_READ ? 0 : marks->readings;
	marks->color = later->cleared & RULE_COLOR ? 0 : marks->color;
	marks->tested.conditions |= later->tested.conditions;
	for (size_t i = 0; i < COUNT_OF(rivals); i++)
		if (later->rules & rivals[i])
			marks->rules &= ~rivals[i];
	marks->rules |= later->rules;
	marks->readings |= later->readings;
	if (later->rules & RULE_DEPTH)
		marks->depth = later->depth;
	if (later->rules & RULE_TIME)
		marks->shortest_ns = later->shortest_ns;
	if (later->rules & RULE_SIZE)
		marks->smallest_bytes = later->smallest_bytes;
	if (later->rules & RULE_COLOR)
		marks->color = later->color;
}
