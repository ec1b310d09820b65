#include "select/trace_choice.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "decode/constants.h"
#include "kernel/perf_spec.h"

#define SYSCALL_PREFIX "syscall:"

static bool names_syscall(const struct chosen *item, enum tasks_abi abi, uint32_t number)
{
	const char *name = syscall_name(abi, number);

	if (item->kind != CHOSEN_SYSCALLS || !item->pattern)
		return false;
	if (!name)
		return strcmp(item->pattern, "*") == 0;
	if (item->regex)
		return regexec(item->regex, name, 0, NULL, 0) == 0;
	return item->class >= 0 ? syscall_is_in_class(abi, number, (size_t)item->class)
				: fnmatch(item->pattern, name, 0) == 0;
}

static int check_syscall(const struct chosen *item, struct error *error)
{
	const char *nearest = "signals";

	for (enum tasks_abi abi = 0; abi <= TASKS_ABI_OTHER; abi++)
		for (uint32_t number = 0; number < TASKS_SYSCALL_LIMIT; number++)
			if (names_syscall(item, abi, number))
				return 0;
	if (item->regex)
		return error_set(error, ENOENT, "no syscall matches %s", item->pattern);
	if (strchr(item->pattern, '@'))
		return error_set(error, EINVAL,
				 "cannot use %s: weft chooses a syscall for all ABIs at once",
				 item->pattern);
	for (uint32_t i = 0; i < TASKS_ABI_COUNT * TASKS_SYSCALL_LIMIT; i++)
		nearest =
			text_nearer(item->pattern, nearest,
				    syscall_name(i / TASKS_SYSCALL_LIMIT, i % TASKS_SYSCALL_LIMIT));
	return error_set(error, ENOENT, "there is no syscall or event %s (the nearest is %s)",
			 item->pattern, nearest);
}

static int find_class(struct chosen *item, struct error *error)
{
	SCOPED char *typed =
		string_format("%s%s", item->pattern[0] == '%' ? "" : "%", item->pattern);
	const char *name = strcmp(typed, "%network") == 0 ? "%net" : typed, *nearest = NULL;

	for (item->class = 0; syscall_classes[item->class]; item->class ++) {
		if (strcmp(syscall_classes[item->class], name) == 0)
			return 0;
		nearest = text_nearer(name, nearest, syscall_classes[item->class]);
	}
	item->class = -1;
	return error_set(error, ENOENT, "there is no class of syscalls %s (the nearest is %s)",
			 name, nearest);
}

static int parse_terms(struct chosen *item, char *terms, struct error *error)
{
	for (char *value; (value = strsep(&terms, ",")) && value[0];) {
		const char *name = strsep(&value, "=");
		uint64_t *number = strcmp(name, "nr") == 0	    ? &item->limit
				   : strcmp(name, "max-stack") == 0 ? &item->max_stack
				   : !item->is_counter		    ? NULL
				   : strcmp(name, "period") == 0    ? &item->period
				   : strcmp(name, "freq") == 0	    ? &item->frequency
								    : NULL;

		if (!number || !value || !text_parse_number(value, 1, UINT64_MAX, number))
			return error_set(error, EINVAL,
					 "cannot use the term '%s' of %s: it must be nr=COUNT or "
					 "max-stack=DEPTH%s",
					 name, item->pattern,
					 item->is_counter ? ", or period=COUNT or freq=HZ" : "");
	}
	return 0;
}

/* Takes a name such as cs, cycles:u or cpu/event=0x3c/. */
static bool is_counter(const char *name)
{
	SCOPED char *first = string_format("%.*s", (int)strcspn(name, ":"), name);
	struct perf_specs specs = { 0 };
	struct error error;
	/* To perf, a slip such as "raed" is the code of a raw event. */
	const bool is_slip = first[0] == 'r' && !first[1 + strspn(first + 1, "abcdef")];
	/* The first part is tried alone, so that no tracepoint has to be looked up. */
	const bool is = !is_slip && !strpbrk(name, "*?[{") &&
			perf_specs_add(&specs, first, &error) == 0 &&
			perf_specs_add(&specs, name, &error) == 0 &&
			specs.events.items[1].attributes.type != PERF_TYPE_TRACEPOINT;

	perf_specs_free(&specs);
	return is;
}

/* Takes the text: NAME, or NAME/TERMS/MODIFIERS. After a PMU's name, the terms say what to count.
 */
static int parse_counter(struct chosen *item, char *taken, struct error *error)
{
	SCOPED char *text = taken, *name = string_format("%.*s", (int)strcspn(text, "/"), text);
	char *terms = strchr(text, '/'), *modifiers = terms ? strchr(terms + 1, '/') : NULL;

	item->kind = CHOSEN_TRACEPOINTS;
	item->is_counter = true;
	item->is_negated = false;
	if (!modifiers || !is_counter(name)) {
		item->pattern = string_format(COUNTER_PREFIX "%s", text);
		return 0;
	}
	*modifiers++ = 0;
	item->pattern =
		string_format(COUNTER_PREFIX "%s%s%s", name, *modifiers ? ":" : "", modifiers);
	return parse_terms(item, terms + 1, error);
}

/* As in strace, a class needs no % unless a syscall has its name. */
static int find_syscalls(struct chosen *item, struct error *error)
{
	if (item->pattern[0] == '%')
		return find_class(item, error);
	if (strcmp(item->pattern, "none") == 0 ||
	    (syscall_number(TASKS_ABI_64, item->pattern) < 0 && find_class(item, error) == 0))
		return 0;
	return check_syscall(item, error);
}

static int parse_regex(struct chosen *item, char *text, struct error *error)
{
	regex_t regex;
	const int code = regcomp(&regex, text + 1, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	item->pattern = text;
	item->class = -1;
	if (code) {
		regerror(code, &regex, reason, sizeof(reason));
		return error_set(error, EINVAL, "cannot use the regex %s: %s", text, reason);
	}
	item->regex = memory_copy(&regex, sizeof(regex));
	return check_syscall(item, error);
}

/* Takes the text, of the form NAME or NAME/TERMS/. */
static int parse_item(struct chosen *item, char *text, struct error *error)
{
	char *terms = strchr(text, '/');
	SCOPED char *name = string_format("%.*s", (int)strcspn(text, "/"), text);

	item->pattern = text;
	item->class = -1;
	if (terms && (is_counter(name) || is_counter(text)))
		return parse_counter(item, text, error);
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

	const int result = item->kind == CHOSEN_SYSCALLS ? find_syscalls(item, error) : 0;

	if ((result < 0 || item->kind == CHOSEN_TRACEPOINTS) && is_counter(text))
		return parse_counter(item, text, error);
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

bool trace_choice_has_counter_terms(const char *list)
{
	for (const char *at = list; *(at += strspn(at, ", \t\n\v\f\r")); at += item_length(at)) {
		SCOPED char *whole = string_format("%.*s", (int)item_length(at), at),
			    *name = string_format("%.*s", (int)strcspn(whole, "/"), whole);

		if (strchr(whole, '/') && (is_counter(name) || is_counter(whole)))
			return true;
	}
	return false;
}

/* As `open` is on newer processors. */
static bool is_foreign_syscall(const struct chosen *item)
{
	return item->kind == CHOSEN_SYSCALLS && item->pattern && !item->is_negated &&
	       syscall_number(TASKS_ABI_64, item->pattern) < 0 &&
	       syscall_number(TASKS_ABI_32, item->pattern) >= 0;
}

/* After a "?", a name that no syscall has is no error. */
static int add_item(struct trace_choice *choice, const char *at, size_t length, bool is_negated,
		    bool is_straces, struct error *error)
{
	struct chosen item = { .is_negated = is_negated, .is_in_last_list = true };
	SCOPED char *whole = string_format("%.*s", (int)length, at);
	const bool may_be_unknown =
		at[0] == '?' &&
		(is_straces ||
		 check_syscall(&(struct chosen){ CHOSEN_SYSCALLS, whole, -1 }, error) < 0);
	char *text = string_copy(whole + may_be_unknown);
	const int result = (text[0] == '/' ? parse_regex : parse_item)(&item, text, error);

	if (result == 0 && !may_be_unknown && is_foreign_syscall(&item))
		notice("the 64-bit programs of this machine have no syscall %s", item.pattern);
	ARRAY_PUSH(choice->items, item);
	return may_be_unknown && result == -ENOENT ? 0 : result;
}

static int add_list(struct trace_choice *choice, const char *list, bool is_straces,
		    struct error *error)
{
	const size_t first = choice->items.count;
	const char *at = list;
	bool is_negated = false;
	int result = 0;

	ARRAY_EACH(item, choice->items)
		item->is_in_last_list = false;
	for (size_t length; result == 0 && *(at += strspn(at, ", \t\n\v\f\r")); at += length) {
		is_negated |= *at == '!';
		at += *at == '!';
		length = at[*at == '?'] == '/' ? strcspn(at, ",") : item_length(at);
		if (length)
			result = add_item(choice, at, length, is_negated, is_straces, error);
	}
	if (choice->items.count == first)
		return error_set(error, EINVAL, "cannot use -e '%s': it names no syscall or event",
				 list);
	return result;
}

int trace_choice_add_events(struct trace_choice *choice, const char *list, struct error *error)
{
	return add_list(choice, list, false, error);
}

int trace_choice_add_syscalls(struct trace_choice *choice, const char *list, struct error *error)
{
	return add_list(choice, list, true, error);
}

int trace_choice_parse_switch(struct chosen *event, const char *name, struct error *error)
{
	const int result = name ? parse_item(event, string_copy(name), error) : 0;

	if (result == 0 && name && event->kind == CHOSEN_SIGNALS)
		return error_set(error, EINVAL,
				 "cannot switch at signals: name a syscall, or a tracepoint such "
				 "as signal:signal_deliver");
	if (result == 0 && event->is_counter)
		return error_set(error, EINVAL,
				 "cannot switch at the counter %s: name a syscall or a tracepoint",
				 name);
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
			result = item->is_counter ? error_set(error, EINVAL,
							      "cannot filter %s: it is a counter",
							      item->pattern)
						  : field_filter_add(&item->filter, text, error);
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
		if (item->regex)
			regfree(item->regex);
		free(item->regex);
	}
	path_filter_free(&choice->paths);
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
	rule.is_shown = choice->shows_syscalls && !is_left_out && (rule.item || !has_list) &&
			(!choice->paths.paths.count || syscall_takes_files(abi, number));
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

		enum tasks_abi abi = TASKS_ABI_64;

		while (abi < TASKS_ABI_OTHER && syscall_number(abi, name) < 0)
			abi++;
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

	const unsigned ending = tasks_ending_of(
		event->flags, errno_of_result(event->values[schema->field_count - 1].number));

	return (choice->hidden_endings & ending) ||
	       (choice->shortest_ns && (event->flags || event->duration_ns < choice->shortest_ns));
}

bool trace_choice_shows_entries(const struct trace_choice *choice)
{
	return !choice->hidden_endings && !choice->shortest_ns && !choice->min_stack;
}
