#include "event/readings.h"

#define READING(title, count, type, format, first, second, third)                                  \
	{                                                                                          \
		.name = (title), .class = EVENT_PROGRAM, .field_count = (count),                   \
		.fields = {                                                                        \
			{ first, type, format },                                                   \
			{ second, type, format },                                                  \
			{ third, type, format },                                                   \
		},                                                                                 \
	}
#define PAIR(title, first, second)                                                                 \
	{                                                                                          \
		READING("read:" title, 2, FIELD_UNSIGNED, "", first, second, ""),                  \
			READING("diff:" title, 2, FIELD_SIGNED, "change", first, second, "")       \
	}
#define MEMORY(title, type, format) READING(title, 3, type, format, "vmsize", "vmrss", "shared")

const struct schema schema_readings[READING_COUNT][2] = {
	{ MEMORY("read:proc/statm", FIELD_UNSIGNED, "kib"),
	  MEMORY("diff:proc/statm", FIELD_SIGNED, "change_kib") },
	PAIR("page-fault", "major", "minor"),
	PAIR("pmu-cycle", "cycles", "instructions"),
	PAIR("pmu-cache", "refers", "misses"),
	PAIR("pmu-branch", "branch", "misses"),
};

const struct schema schema_watch_cpu = { 0,	"watch:cpu", EVENT_PROGRAM,
					 false, 1,	     { { "cpu", FIELD_UNSIGNED, "" } } };
const struct schema schema_watch_variable = {
	0, "watch:var", EVENT_PROGRAM, false, 1, { { "value", FIELD_SIGNED, "" } }
};
