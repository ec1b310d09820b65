/* What the filters and triggers ask of a function, and the words for it after an '@'. */
#pragma once

#include "event/call_value.h"
#include "event/readings.h"

enum function_rule {
	RULE_FILTER = 1 << 0,  /* -F: show it and what it calls */
	RULE_NOTRACE = 1 << 1, /* -N: show neither */
	RULE_HIDE = 1 << 2,    /* -H: show only what it calls */
	RULE_CALLER = 1 << 3,  /* -C: show it and its callers */
	RULE_TRACE = 1 << 4,   /* show it however short it is */
	RULE_TRACE_ON = 1 << 5,
	RULE_TRACE_OFF = 1 << 6,
	RULE_FINISH = 1 << 7,
	RULE_BACKTRACE = 1 << 8,
	RULE_DEPTH = 1 << 9,
	RULE_TIME = 1 << 10,
	RULE_SIZE = 1 << 11,
	RULE_COLOR = 1 << 12,
	RULE_READ = 1 << 13,
	RULE_LOCATION = 1 << 14,      /* -L: show only the functions of some source files */
	RULE_KERNEL = 1 << 15,	      /* it is one of the kernel's functions */
	RULE_KERNEL_FILTER = 1 << 16, /* -F among those */
	RULE_ARGUMENTS = 1 << 17,     /* record them, by their declared types */
	RULE_RESULT = 1 << 18,
	RULE_SPECS = 1 << 19,	       /* record values as specs say */
	RULE_SWITCHES_STACK = 1 << 20, /* as swapcontext does */
	RULE_RESHAPED = 1 << 21,       /* its specs are for the function of which it is a clone */
	RULE_CALL_SITE = 1 << 22,      /* record where it was called from */
	RULE_CONDITION = 1 << 23,      /* more rules hold for some of its calls; see conditions.h */

	RULES_THAT_SWITCH = RULE_TRACE_ON | RULE_TRACE_OFF | RULE_FINISH,
	RULES_FOR_VALUES = RULE_ARGUMENTS | RULE_RESULT | RULE_SPECS | RULE_CALL_SITE,
	/* What the filter decides for each call. A condition may hold these back. */
	RULES_FOR_CALLS = RULE_FILTER | RULE_NOTRACE | RULE_HIDE | RULE_CALLER | RULE_TRACE |
			  RULES_THAT_SWITCH | RULE_DEPTH | RULE_TIME | RULE_SIZE,
	RULES_THAT_CLEAR = RULES_FOR_CALLS | RULE_KERNEL_FILTER | RULE_BACKTRACE | RULE_COLOR |
			   RULE_READ | RULE_CALL_SITE,
	CONDITION_LIMIT = 16,
};

/* The conditions on a function's calls. */
struct tested_values {
	uint16_t conditions; /* a bit for each */
	uint8_t kept;	     /* one more than how many values are not just for them; or 0 for all */
	/* One more than the index of each one's value; or 0 to count the integers to its argN. */
	uint8_t places[CONDITION_LIMIT];
};

struct marks {
	uint32_t rules; /* enum function_rule */
	uint32_t depth;
	uint64_t shortest_ns;
	uint32_t smallest_bytes, own_bytes;
	uint8_t color;	  /* an enum color */
	uint8_t readings; /* a bit for each enum reading_kind */
	uint32_t cleared; /* the rules that it takes back from earlier marks */
	struct tested_values tested;
};

/* Returns false if the word is no action. Otherwise sets `fault` to what is wrong, or to NULL. */
bool action_parse(const char *word, struct marks *marks, const char **fault);
/* Whether it is an action with one slip in it. */
bool action_is_near(const char *word);
/* Of two values, or of -F and -N, the later one wins. */
void marks_merge(struct marks *marks, const struct marks *later);
