#include "event/readings.h"

#define PAIR(title, first, second)                                                                 \
	{                                                                                          \
		{ 0,                                                                               \
		  "read:" title,                                                                   \
		  EVENT_PROGRAM,                                                                   \
		  false,                                                                           \
		  2,                                                                               \
		  { { first, FIELD_UNSIGNED, "" }, { second, FIELD_UNSIGNED, "" } } },             \
		{                                                                                  \
			0, "diff:" title, EVENT_PROGRAM, false, 2,                                 \
			{                                                                          \
				{ first, FIELD_SIGNED, "change" },                                 \
				{                                                                  \
					second, FIELD_SIGNED, "change"                             \
				}                                                                  \
			}                                                                          \
		}                                                                                  \
	}
#define MEMORY(title, type, format)                                                                \
	{                                                                                          \
		0, title, EVENT_PROGRAM, false, 3,                                                 \
		{                                                                                  \
			{ "vmsize", type, format }, { "vmrss", type, format },                     \
			{                                                                          \
				"shared", type, format                                             \
			}                                                                          \
		}                                                                                  \
	}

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
