#include "decode/event_subjects.h"

#include "base/memory.h"

enum {
	TO_CPU,
	FROM_CPU,
	TASK,
	ENDED_TASK,
	ENDED_NAME,
	PART_COUNT
};

/* The last is for any other event. */
static const struct rule {
	const char *event;
	enum movement movement;
	const char *fields[PART_COUNT];
} rules[] = {
	{ "sched:sched_switch",
	  MOVES_SWITCHED,
	  { NULL, NULL, "next_pid", "prev_pid", "prev_comm" } },
	{ "sched:sched_waking", MOVES_WAKING, { "target_cpu", NULL, "pid" } },
	{ "sched:sched_wakeup", MOVES_WOKEN, { "target_cpu", NULL, "pid" } },
	{ "sched:sched_wakeup_new", MOVES_WOKEN, { "target_cpu", NULL, "pid" } },
	{ "sched:sched_migrate_task", MOVES_MIGRATED, { "dest_cpu", "orig_cpu", "pid" } },
	{ "sched:sched_move_numa", MOVES_NOTHING, { "dst_cpu", "src_cpu", "pid" } },
	{ "sched:sched_process_fork", MOVES_NOTHING, { NULL, NULL, "child_pid" } },
	{ NULL, MOVES_NOTHING, { "cpu", NULL, "pid" } },
};

struct matcher {
	enum movement movement;
	uint8_t fields[PART_COUNT]; /* one more than each index; or 0 */
};

static struct matcher *make_matcher(const struct schema *schema)
{
	struct matcher *matcher = memory_zeroed(1, sizeof(*matcher));
	const struct rule *rule = rules;

	while (rule->event && strcmp(rule->event, schema->name) != 0)
		rule++;
	matcher->movement = rule->movement;
	for (size_t part = 0; part < PART_COUNT; part++)
		for (uint8_t i = 0; rule->fields[part] && i < schema->field_count; i++)
			if (strcmp(schema->fields[i].name, rule->fields[part]) == 0 &&
			    (schema->fields[i].type == FIELD_TEXT) == (part == ENDED_NAME))
				matcher->fields[part] = (uint8_t)(i + 1);
	return matcher;
}

static const struct matcher *matcher_of(struct map *matchers, const struct schema *schema)
{
	struct matcher *matcher = map_get(matchers, (uintptr_t)schema);

	if (!matcher)
		map_put(matchers, (uintptr_t)schema, matcher = make_matcher(schema));
	return matcher;
}

enum movement event_movement_of(struct map *matchers, const struct event *event)
{
	return matcher_of(matchers, event->schema)->movement;
}

struct event_subjects event_subjects_of(struct map *matchers, const struct event *event)
{
	const struct matcher *matcher = matcher_of(matchers, event->schema);
	int64_t parts[ENDED_NAME];

	for (size_t part = 0; part < ENDED_NAME; part++)
		parts[part] = matcher->fields[part]
				      ? (int64_t)event->values[matcher->fields[part] - 1].number
				      : -1;
	return (struct event_subjects){ matcher->movement,
					{ event->cpu, parts[TO_CPU], parts[FROM_CPU] },
					{ event->tid, parts[TASK], parts[ENDED_TASK] },
					matcher->fields[ENDED_NAME]
						? event->values[matcher->fields[ENDED_NAME] - 1]
						: (struct value){ 0 } };
}
