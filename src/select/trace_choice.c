#include "select/trace_choice.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "decode/constants.h"

#define SYSCALL_PREFIX "syscall:"

static bool names_syscall(const struct chosen *item, enum tasks_abi abi, uint32_t number)
{
	const char *name = syscall_name(abi, number);

	if (item->kind != CHOSEN_SYSCALLS || !item->pattern)
		return false;
	if (!name)
		return strcmp(item->pattern, "*") == 0;
	return item->class >= 0 ? syscall_is_in_class(abi, number, (size_t)item->class)
				: fnmatch(item->pattern, name, 0) == 0;
}

static int check_syscall(const struct chosen *item, struct error *error)
{
	const char *nearest = "signals";

	for (enum tasks_abi abi = 0; abi < TASKS_ABI_COUNT; abi++)
		for (uint32_t number = 0; number < TASKS_SYSCALL_LIMIT; number++)
			if (names_syscall(item, abi, number))
				return 0;
	for (uint32_t i = 0; i < TASKS_ABI_COUNT * TASKS_SYSCALL_LIMIT; i++)
		nearest =
			text_nearer(item->pattern, nearest,
				    syscall_name(i / TASKS_SYSCALL_LIMIT, i % TASKS_SYSCALL_LIMIT));
	return error_set(error, ENOENT, "there is no syscall or event %s (the nearest is %s)",
			 item->pattern, nearest);
}

static int find_class(struct chosen *item, struct error *error)
{
	const char *name = strcmp(item->pattern, "%network") == 0 ? "%net" : item->pattern,
		   *nearest = NULL;

	for (item->class = 0; syscall_classes[item->class]; item->class ++) {
		if (strcmp(syscall_classes[item->class], name) == 0)
			return 0;
		nearest = text_nearer(name, nearest, syscall_classes[item->class]);
	}
	return error_set(error, ENOENT, "there is no class of syscalls %s (the nearest is %s)",
			 name, nearest);
}

static int parse_terms(struct chosen *item, char *terms, struct error *error)
{
	for (char *value; (value = strsep(&terms, ",")) && value[0];) {
		const char *name = strsep(&value, "=");
		uint64_t *number = strcmp(name, "nr") == 0	    ? &item->limit
				   : strcmp(name, "max-stack") == 0 ? &item->max_stack
								    : NULL;

		if (!number || !value || !text_parse_number(value, 1, UINT64_MAX, number))
			return error_set(error, EINVAL,
					 "cannot use the term '%s' of %s: it must be nr=COUNT or "
					 "max-stack=DEPTH",
					 name, item->pattern);
	}
	return 0;
}

/* Takes the text, of the form NAME or NAME/TERMS/. */
static int parse_item(struct chosen *item, char *text, struct error *error)
{
	char *terms = strchr(text, '/');

	item->pattern = text;
	item->class = -1;
	if (terms && !text_ends_with(terms + 1, "/"))
		return error_set(error, EINVAL,
				 "cannot use the event %s: its terms must end with /", text);
	if (terms) {
		terms[strlen(terms) - 1] = 0;
		*terms++ = 0;
	}
	if (text_starts_with(text, SYSCALL_PREFIX))
		memmove(text, text + strlen(SYSCALL_PREFIX),
			strlen(text) - strlen(SYSCALL_PREFIX) + 1);
	if (strcmp(text, "all") == 0)
		memcpy(text, "*", sizeof("*"));
	item->kind = strchr(text, ':')		    ? CHOSEN_TRACEPOINTS
		     : strcmp(text, "signals") == 0 ? CHOSEN_SIGNALS
						    : CHOSEN_SYSCALLS;
	item->is_negated &= item->kind != CHOSEN_TRACEPOINTS;

	const int result = item->kind != CHOSEN_SYSCALLS ? 0
			   : text[0] == '%'		 ? find_class(item, error)
							 : check_syscall(item, error);

	return result < 0 ? result : parse_terms(item, terms, error);
}

/* A comma between slashes parts terms. */
static size_t item_length(const char *list)
{
	size_t length = 0;

	for (bool is_inside = false; list[length] && (is_inside || list[length] != ','); length++)
		is_inside ^= list[length] == '/';
	while (length && isspace((unsigned char)list[length - 1]))
		length--;
	return length;
}

int trace_choice_add_events(struct trace_choice *choice, const char *list, struct error *error)
{
	const size_t first = choice->items.count;
	const char *at = list + (text_starts_with(list, "trace=") ? strlen("trace=") : 0);
	bool is_negated = false;
	int result = 0;

	ARRAY_EACH(item, choice->items)
		item->is_in_last_list = false;
	for (size_t length; result == 0 && *(at += strspn(at, ", \t\n\v\f\r")); at += length) {
		is_negated |= *at == '!';
		at += *at == '!';
		length = item_length(at);

		struct chosen item = { .is_negated = is_negated, .is_in_last_list = true };

		if (length)
			result = parse_item(&item, string_format("%.*s", (int)length, at), error);
		if (length)
			ARRAY_PUSH(choice->items, item);
	}
	if (choice->items.count == first)
		return error_set(error, EINVAL, "cannot use -e '%s': it names no syscall or event",
				 list);
	return result;
}

int trace_choice_parse_switch(struct chosen *event, const char *name, struct error *error)
{
	const int result = name ? parse_item(event, string_copy(name), error) : 0;

	if (result == 0 && name && event->kind == CHOSEN_SIGNALS)
		return error_set(error, EINVAL,
				 "cannot switch at signals: name a syscall, or a tracepoint such "
				 "as signal:signal_deliver");
	return result;
}

int trace_choice_add_filter(struct trace_choice *choice, const char *text, struct error *error)
{
	struct chosen *last =
		choice->items.count ? &choice->items.items[choice->items.count - 1] : NULL;
	int result = 0;

	if (!last || last->kind == CHOSEN_SIGNALS || last->is_negated)
		return error_set(error, EINVAL,
				 "cannot use --filter '%s': it must follow an -e that chooses "
				 "syscalls or tracepoints",
				 text);
	ARRAY_EACH(item, choice->items)
		if (result == 0 && item->is_in_last_list && item->kind == last->kind)
			result = field_filter_add(&item->filter, text, error);
	return result;
}

/* As in perf, it is for the tracepoints before it that have none. Before any, it is the default. */
void trace_choice_add_cgroups(struct trace_choice *choice, const char *name)
{
	if (!trace_choice_has(choice, CHOSEN_TRACEPOINTS))
		choice->cgroup = name;
	ARRAY_EACH(item, choice->items)
		if (item->kind == CHOSEN_TRACEPOINTS && !item->cgroup)
			item->cgroup = name;
}

bool trace_choice_has(const struct trace_choice *choice, enum chosen_kind kind)
{
	ARRAY_EACH(item, choice->items)
		if (item->kind == kind)
			return true;
	return false;
}

void trace_choice_free(struct trace_choice *choice)
{
	ARRAY_EACH(item, choice->items) {
		field_filter_free(&item->filter);
		free(item->pattern);
	}
	free(choice->items.items);
	free(choice->switch_on.pattern);
	free(choice->switch_off.pattern);
}

struct event_rule trace_choice_of_syscall(const struct trace_choice *choice, enum tasks_abi abi,
					  uint32_t number)
{
	struct event_rule rule = { false, names_syscall(&choice->switch_on, abi, number),
				   names_syscall(&choice->switch_off, abi, number),
				   choice->cgroup };
	bool has_list = false, is_left_out = false;

	ARRAY_EACH(item, choice->items) {
		const bool is_named = names_syscall(item, abi, number);

		has_list |= item->kind == CHOSEN_SYSCALLS && !item->is_negated;
		is_left_out |= is_named && item->is_negated;
		if (is_named && !item->is_negated)
			rule.item = item;
	}
	rule.is_shown = choice->shows_syscalls && !is_left_out && (rule.item || !has_list);
	return rule;
}

static bool names_tracepoint(const struct chosen *item, const char *name)
{
	return item->kind == CHOSEN_TRACEPOINTS &&
	       (strcmp(item->pattern, name) == 0 || fnmatch(item->pattern, name, 0) == 0);
}

struct event_rule trace_choice_of(const struct trace_choice *choice, const struct schema *schema)
{
	const char *name = schema->name;
	struct event_rule rule = { .cgroup = choice->cgroup };

	if (schema->class == EVENT_SYSCALL && text_starts_with(name, SYSCALL_PREFIX)) {
		name += strlen(SYSCALL_PREFIX);

		const enum tasks_abi abi =
			syscall_number(TASKS_ABI_64, name) < 0 ? TASKS_ABI_32 : TASKS_ABI_64;

		return trace_choice_of_syscall(choice, abi, (uint32_t)syscall_number(abi, name));
	}
	ARRAY_EACH(item, choice->items)
		if (names_tracepoint(item, name))
			rule.item = item;
	if (rule.item && rule.item->cgroup)
		rule.cgroup = rule.item->cgroup;
	rule.switches_on = names_tracepoint(&choice->switch_on, name);
	rule.switches_off = names_tracepoint(&choice->switch_off, name);
	if (schema->class == EVENT_FAULT && choice->faults)
		rule.is_shown =
			choice->faults &
			(strcmp(name, schema_major_fault.name) == 0 ? FAULTS_MAJOR : FAULTS_MINOR);
	else if (schema->class == EVENT_SIGNAL)
		rule.is_shown = choice->shows_signals;
	else
		rule.is_shown = rule.item || (choice->shows_rest && schema->class > EVENT_SCHED);
	return rule;
}

bool trace_choice_hides(const struct trace_choice *choice, const struct event *event)
{
	const struct schema *schema = event->schema;

	if (schema->class != EVENT_SYSCALL || !schema->field_count)
		return false;
	return (choice->only_failures &&
		!errno_of_result(event->values[schema->field_count - 1].number)) ||
	       (choice->shortest_ns && (event->flags || event->duration_ns < choice->shortest_ns));
}

bool trace_choice_shows_entries(const struct trace_choice *choice)
{
	return !choice->only_failures && !choice->shortest_ns && !choice->min_stack;
}
