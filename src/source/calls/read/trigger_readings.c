#include "source/calls/read/trigger_readings.h"

#include "base/file.h"
#include "base/page.h"
#include "source/counters/counters.h"

struct gauge_counter {
	struct counters kinds; /* one for each kind of core */
	int failure;
};

static const uint64_t counters[READING_COUNT][2] = {
	[READING_CYCLES] = { PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS },
	[READING_CACHE] = { PERF_COUNT_HW_CACHE_REFERENCES, PERF_COUNT_HW_CACHE_MISSES },
	[READING_BRANCHES] = { PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_MISSES },
};

static uint64_t number_at(const char *words, size_t index)
{
	for (; index; index--) {
		words += strspn(words, " ");
		words += strcspn(words, " ");
	}
	return strtoull(words, NULL, 10);
}

static bool read_proc(pid_t pid, struct trigger_reading *reading)
{
	enum {
		MINOR_FAULTS = 7,
		MAJOR_FAULTS = 9
	}; /* counted from the end of the name */
	const bool is_memory = reading->kind == READING_MEMORY;
	struct buffer text = { 0 };
	const bool is_read =
		file_load(&text, "/proc/%d/%s", pid, is_memory ? "statm" : "stat") == 0;
	const char *name_end = strrchr(buffer_string(&text), ')');

	for (size_t i = 0; is_memory && i < READING_FIELD_LIMIT; i++)
		reading->values[i] = number_at(buffer_string(&text), i) * (page_bytes() / 1024);
	if (name_end) {
		reading->values[0] = number_at(name_end + 1, MAJOR_FAULTS);
		reading->values[1] = number_at(name_end + 1, MINOR_FAULTS);
	}
	buffer_free(&text);
	return is_read;
}

/* Pinned, a counter is either exact or unreadable; it is never shared out over time. */
static int read_counter(struct gauge_counter *counter, pid_t tid, uint64_t config, uint64_t *sum)
{
	const struct perf_event_attr attributes = { .type = PERF_TYPE_HARDWARE,
						    .config = config,
						    .pinned = 1,
						    .exclude_kernel = 1,
						    .exclude_hv = 1 };
	const struct pid_list thread = { { &tid, 1 } };
	uint64_t value;

	if (!counter->failure && !counter->kinds.opened.count)
		counter->failure = counters_open(&counter->kinds, attributes,
						 (struct counter_scope){ &thread }, false, NULL);
	if (counter->failure || !counter->kinds.opened.count)
		return counter->failure ? counter->failure : -ESRCH;
	*sum = 0;
	ARRAY_EACH(kind, counter->kinds.opened) {
		if (read(kind->fd, &value, sizeof(value)) != sizeof(value))
			return -EBUSY;
		*sum += value;
	}
	return 0;
}

static int read_counters(struct trigger_readings *readings, pid_t tid,
			 struct trigger_reading *reading)
{
	int result = 0;

	if (!readings->counters)
		readings->counters =
			memory_zeroed(2 * COUNT_OF(counters), sizeof(*readings->counters));
	for (size_t i = 0; result == 0 && i < 2; i++)
		result = read_counter(&readings->counters[2 * (size_t)reading->kind + i], tid,
				      counters[reading->kind][i], &reading->values[i]);
	return result;
}

bool trigger_readings_read(struct trigger_readings *readings, pid_t pid, pid_t tid,
			   struct trigger_reading *reading)
{
	return reading->kind < READING_CYCLES ? read_proc(pid, reading)
					      : read_counters(readings, tid, reading) == 0;
}

void trigger_readings_free(struct trigger_readings *readings)
{
	for (size_t i = 0; readings->counters && i < 2 * COUNT_OF(counters); i++)
		counters_close(&readings->counters[i].kinds);
	free(readings->counters);
	free(readings->at_entry.items);
}

int trigger_readings_check(uint8_t kinds, struct error *error)
{
	struct trigger_readings readings = { 0 };
	int result = 0;

	for (enum reading_kind kind = READING_CYCLES; kind < READING_COUNT && result == 0; kind++)
		if ((kinds >> kind & 1) &&
		    (result = read_counters(&readings, 0,
					    &(struct trigger_reading){ .kind = kind })) < 0)
			error_set(error, -result, "cannot use read=%s: %s",
				  schema_readings[kind][0].name + strlen("read:"),
				  result == -EACCES || result == -EPERM
					  ? "permission denied (run as root, or set "
					    "kernel.perf_event_paranoid to 2)"
				  : result == -EBUSY ? "the processor has too few counters"
						     : "this machine has no such hardware counters "
						       "(a VM needs a virtual PMU)");
	trigger_readings_free(&readings);
	return result;
}
