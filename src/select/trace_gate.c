#include "select/trace_gate.h"

#include <sys/wait.h>

#include "event/stack.h"

struct kind {
	struct event_rule rule;
	uint64_t count;
	struct expression *predicate; /* or NULL */
};

static struct kind *kind_of(struct trace_gate *gate, const struct schema *schema)
{
	struct kind *kind = map_get(&gate->kinds, (uintptr_t)schema);
	struct error error;

	if (kind)
		return kind;

	const struct event_rule rule = trace_choice_of(gate->choice, schema);

	kind = memory_copy(&(struct kind){ rule }, sizeof(*kind));
	/* A variant of a syscall may have another type for a field. */
	if (rule.item && rule.item->filter.fields.count && !gate->follows_kernel &&
	    field_filter_compile(&rule.item->filter, schema, NULL, &kind->predicate, &error) < 0)
		kind->rule = (struct event_rule){ 0 };
	map_put(&gate->kinds, (uintptr_t)schema, kind);
	return kind;
}

static bool is_target(const struct trace_gate *gate, const struct event *event)
{
	return trace_targets_hold(gate->targets, gate->catalog, event->tid);
}

static bool passes_as_in_kernel(struct trace_gate *gate, const struct kind *kind,
				const struct event *event)
{
	const struct event_rule *rule = &kind->rule;

	if (!is_target(gate, event) || event->time_ns < gate->start_ns ||
	    (gate->targets->has_cpus && !cpus_hold(&gate->targets->cpus, event->cpu)))
		return false;
	if (event->flags & EVENT_UNDER_WAY)
		return rule->is_shown && !kind->predicate && !rule->switches_on &&
		       !rule->switches_off && !gate->is_off &&
		       trace_choice_shows_entries(gate->choice);
	if (kind->predicate && !expression_run(kind->predicate, event, NULL).number)
		return false;
	if (gate->is_off ? rule->switches_on : rule->switches_off) {
		gate->is_off = !gate->is_off;
		return gate->choice->shows_switches;
	}
	return rule->is_shown && !gate->is_off &&
	       (gate->keeps_hidden || !trace_choice_hides(gate->choice, event));
}

/* The tests that the kernel never runs. An exit has one field, and a signal has more. */
static bool passes_in_weft(const struct trace_choice *choice, const struct event *event)
{
	const struct schema *schema = event->schema;

	if (schema->class == EVENT_SYSCALL)
		return path_filter_passes(&choice->paths, event);
	if (schema->class != EVENT_SIGNAL || !schema->field_count)
		return true;

	const uint64_t number = event->values[0].number;

	return schema->field_count == 1 ? !choice->hides_exits || !WIFEXITED(number)
					: !(choice->hidden_signals >> (number - 1) % 64 & 1);
}

bool trace_gate_admits(struct trace_gate *gate, struct event *event)
{
	const struct trace_choice *choice = gate->choice;
	const uint32_t class = event->schema->class;

	if (class == EVENT_TALLY && choice->paths.paths.count)
		return false;
	if (class == EVENT_LOSS || class == EVENT_TASK || class == EVENT_TALLY)
		return class != EVENT_TALLY || gate->follows_kernel || is_target(gate, event);
	if (class < EVENT_SYSCALL || !gate->room)
		return false;
	if ((class == EVENT_SAMPLE || class >= EVENT_REQUEST) && gate->follows_kernel)
		return true;

	struct kind *kind = kind_of(gate, event->schema);
	const struct chosen *item = kind->rule.item;
	const uint64_t max_stack = item && item->max_stack ? item->max_stack : choice->max_stack;

	if ((!gate->follows_kernel && !passes_as_in_kernel(gate, kind, event)) ||
	    !passes_in_weft(choice, event) ||
	    stack_trim(&event->stack, max_stack) < choice->min_stack ||
	    (item && item->limit && kind->count == item->limit))
		return false;
	if (!(event->flags & EVENT_UNDER_WAY)) {
		kind->count++;
		gate->room--;
	}
	return true;
}

static void kind_free(void *kind)
{
	expression_free(((struct kind *)kind)->predicate);
	free(kind);
}

void trace_gate_free(struct trace_gate *gate)
{
	map_free(&gate->kinds, kind_free);
}

/* `found` gets a bit for each comparison of the item that has its field in the schema. */
static int check_kind(const struct chosen *item, struct event_rule rule,
		      const struct schema *schema, const struct tracepoint *tracepoint,
		      uint64_t *found, struct error *error)
{
	struct expression *predicate;

	if (!rule.item || rule.item->filter.fields.count != item->filter.fields.count ||
	    rule.item->kind != item->kind)
		return 0;

	const int result =
		field_filter_compile(&rule.item->filter, schema, tracepoint, &predicate, error);

	expression_free(predicate);
	*found |= ~field_filter_missing(&item->filter, schema);
	return result;
}

static int check_syscalls(const struct trace_choice *choice, const struct chosen *item,
			  uint32_t data_bytes, uint64_t *found, struct error *error)
{
	struct syscall_table table = { data_bytes };
	int result = 0;

	for (uint32_t i = 0; result == 0 && i < TASKS_ABI_COUNT * TASKS_SYSCALL_LIMIT; i++) {
		const uint32_t abi = i / TASKS_SYSCALL_LIMIT, number = i % TASKS_SYSCALL_LIMIT;
		const struct event_rule rule = trace_choice_of_syscall(choice, abi, number);

		if (rule.item)
			result = check_kind(item, rule,
					    &syscall_table_find(&table, abi, number)->schema, NULL,
					    found, error);
	}
	syscall_table_free(&table);
	return result;
}

int trace_gate_check(const struct trace_choice *choice, const struct schema *const *schemas,
		     const struct tracepoint *const *tracepoints, size_t count, uint32_t data_bytes,
		     struct error *error)
{
	ARRAY_EACH(item, choice->items) {
		const bool is_for_syscalls = item->kind == CHOSEN_SYSCALLS;
		uint64_t found = 0;
		int result = 0;

		if (!item->filter.fields.count)
			continue;
		if (is_for_syscalls)
			result = check_syscalls(choice, item, data_bytes, &found, error);
		for (size_t i = 0; result == 0 && !is_for_syscalls && i < count; i++)
			result = check_kind(item, trace_choice_of(choice, schemas[i]), schemas[i],
					    tracepoints ? tracepoints[i] : NULL, &found, error);
		for (size_t i = 0; result == 0 && i < item->filter.fields.count; i++)
			if (!(found >> i & 1))
				result = error_set(error, EINVAL,
						   "cannot filter %s: it has no field %s",
						   item->pattern, item->filter.fields.items[i]);
		if (result < 0)
			return result;
	}
	return 0;
}
