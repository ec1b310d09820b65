#include "select/selector.h"

#include <ctype.h>

#include "base/text.h"
#include "event/request.h"
#include "event/stack.h"
#include "select/expression_scan.h"
#include "select/field_filter.h"
#include "select/name_pattern.h"
#include "symbol/symbol_suffix.h"

enum {
	DEFAULT_STACK_DEPTH = 127
};

static const struct {
	const char *prefix;
	enum selector_kind kind;
} kinds[] = { { "syscall:", SELECT_SYSCALL },	  { "kprobe:", SELECT_PROBE },
	      { "kretprobe:", SELECT_PROBE },	  { "uprobe:", SELECT_PROBE },
	      { "uretprobe:", SELECT_PROBE },	  { "span:", SELECT_SPAN },
	      { "func:", SELECT_CALL },		  { "func_entry:", SELECT_ENTRY },
	      { "func_exit:", SELECT_EXIT },	  { REQUEST_PREFIX, SELECT_REQUEST },
	      { UPSTREAM_PREFIX, SELECT_REQUEST } };

/* The first are by their enum. */
static const char *const attributes[] = { "",	     "key",	 "comm",    "ptr",	 "size",
					  "num",     "role",	 "exec",    "printkey",	 "top-by",
					  "top-add", "alias",	 "cpus",    "max-stack", "nr",
					  "stack",   "untraced", "trigger", "push",	 "pull",
					  "vm" };

/* Up to one of `ends` that is outside quotes and parentheses, with no spaces around it. */
static struct typed_text take_part(struct scanner *scanner, const char *ends)
{
	const char *start = scan_place(scanner), *at = start, *opening = NULL;
	size_t depth = 0;

	for (char quote = 0; *at && (quote || depth || !strchr(ends, *at)); at++) {
		opening = !quote && !depth ? at : opening;
		if (quote && *at == '\\' && at[1])
			at++;
		else if (*at == quote || (!quote && strchr("\"'", *at)))
			quote = (char)(quote ? 0 : *at);
		else if (!quote && (*at == '(' || (*at == ')' && depth)))
			depth = *at == '(' ? depth + 1 : depth - 1;
		if (!at[1] && (quote || depth))
			scan_fail(scanner, opening, "this is not closed");
	}
	for (scanner->at = at; at > start && isspace((unsigned char)at[-1]);)
		at--;
	return (struct typed_text){ string_format("%.*s", (int)(at - start), start),
				    (size_t)(start - scanner->source.text) + 1 };
}

static char *unquoted(const char *text)
{
	char *copy = string_copy(text), *out = copy;

	for (; *text; text++)
		if (*text != '"')
			*out++ = *text;
	*out = 0;
	return copy;
}

/* Where a number is needed, quotes around the whole only protect an expression. A letter in single
 * quotes is a number already. */
static void unwrap_expression(struct typed_text *source)
{
	char *text = source->text, *out = text;
	const char quote = text[0], *end = text + 1;

	if (quote != '"' && quote != '\'')
		return;
	while (*end && *end != quote)
		end += *end == '\\' && end[1] ? 2 : 1;
	if (!*end || end[1] || (quote == '\'' && (text[1] == '\\' || end == text + 2)))
		return;
	for (const char *at = text + 1; at < end; at++) {
		at += *at == '\\' && (at[1] == quote || at[1] == '\\');
		*out++ = *at;
	}
	*out = 0;
	source->column++;
}

void selector_restrict(struct selector *selector, const char *condition)
{
	struct typed_text *filter = &selector->of[ATTRIBUTE_FILTER];
	char *own = filter->text;

	filter->text = own ? string_format("(%s) && (%s)", own, condition) : string_copy(condition);
	filter->column -= filter->column > 1;
	free(own);
}

void selector_default(struct selector *selector, enum attribute attribute, const char *text)
{
	if (!selector->of[attribute].text)
		selector->of[attribute].text = string_copy(text);
}

void selector_note_values(struct selector *selector, const char *expression)
{
	for (const char *at = expression; *at; at++) {
		char *end = (char *)at + strlen("retval");
		const bool is_result = text_starts_with(at, "retval");
		const unsigned long number =
			text_starts_with(at, "arg") && isdigit((unsigned char)at[3])
				? strtoul(at + 3, &end, 10)
				: 0;

		if ((!is_result && !number) || number > SELECTOR_ARGUMENT_LIMIT ||
		    (at > expression && (isalnum((unsigned char)at[-1]) || at[-1] == '_')))
			continue;

		const char *after = end + strspn(end, " "),
			   *operand = after + strspn(after, "=!~ "), *before = at;

		while (before > expression && before[-1] && strchr("*) ", before[-1]))
			before--;
		selector->values |= 1U << number;
		if (*after == '[' || (operand > after && *operand == '"') ||
		    (before - expression >= 4 && memchr(before, '*', (size_t)(at - before)) &&
		     memcmp(before - 4, "char", 4) == 0))
			selector->strings |= 1U << number;
	}
}

/* Its fields are checked once its events are known. A filter may be in the kernel's grammar. */
static void check_syntax(struct scanner *scanner, struct selector *selector,
			 struct typed_text source, bool is_filter)
{
	struct field_filter kernels = { 0 };
	struct expression *expression = NULL;
	struct error ignored;

	if (!scanner->has_failed &&
	    !(is_filter && field_filter_add(&kernels, source.text, &ignored) == 0))
		scanner->has_failed =
			expression_compile(source, NULL, &expression, scanner->error) < 0;
	selector_note_values(selector, source.text);
	expression_free(expression);
	field_filter_free(&kernels);
}

static void set_value(struct scanner *scanner, struct selector *selector, const char *name,
		      const char *value, const char *place)
{
	SCOPED char *bare = unquoted(value);
	uint64_t *number = name[0] == 'n' ? &selector->limit : &selector->max_stack;
	char **text = strcmp(name, "alias") == 0  ? &selector->alias
		      : strcmp(name, "push") == 0 ? &selector->push
		      : strcmp(name, "pull") == 0 ? &selector->pull
		      : strcmp(name, "vm") == 0	  ? &selector->vm
						  : NULL;

	if (text) {
		free(*text);
		*text = string_copy(bare);
		if (!bare[0] && text != &selector->alias)
			scan_fail(scanner, place, "%s needs a value (a path needs double quotes)",
				  name);
	} else if (strcmp(name, "cpus") == 0) {
		selector->cpus =
			selector->cpus ? selector->cpus : memory_zeroed(1, sizeof(struct cpus));
		if (!cpus_parse(selector->cpus, bare))
			scan_fail(scanner, place, "cpus must be a list such as 0,2-3");
	} else if (!text_parse_number(value, 1, UINT64_MAX, number)) {
		scan_fail(scanner, place, "%s must be a number from 1", name);
	}
}

static size_t find_attribute(struct scanner *scanner, const char *place, size_t length)
{
	SCOPED char *name = string_format("%.*s", (int)length, place);
	const char *nearest = NULL;

	for (size_t i = 1; i < COUNT_OF(attributes); i++) {
		if (strcmp(attributes[i], name) == 0)
			return i;
		nearest = text_nearer(name, nearest, attributes[i]);
	}
	scan_fail(scanner, place, "there is no attribute '%s' (the nearest is %s)", name, nearest);
	return 0;
}

static void take_attribute(struct scanner *scanner, struct selector *selector, const char *ends)
{
	const char *place = scan_place(scanner);
	const size_t length = strcspn(place, "=/, "),
		     index = find_attribute(scanner, place, length);
	const char *name = attributes[index];
	const bool is_flag =
		text_is_one_of(name, (const char *const[]){ "stack", "untraced", "trigger", NULL });

	scanner->at += length;
	if (is_flag == (*scan_place(scanner) == '='))
		scan_fail(scanner, place, is_flag ? "%s takes no value" : "%s needs = and a value",
			  name);
	selector->max_stack = strcmp(name, "stack") == 0 && !selector->max_stack
				      ? DEFAULT_STACK_DEPTH
				      : selector->max_stack;
	selector->is_untraced |= strcmp(name, "untraced") == 0;
	selector->is_trigger |= strcmp(name, "trigger") == 0;
	if (is_flag || scanner->has_failed)
		return;
	place = ++scanner->at;

	struct typed_text value = take_part(scanner, ends);

	if (index < ATTRIBUTE_COUNT ? attribute_is_numeric((enum attribute)index)
				    : text_starts_with(name, "top-"))
		unwrap_expression(&value);
	if (index < ATTRIBUTE_COUNT) {
		free(selector->of[index].text);
		selector->of[index] = value;
	} else if (text_starts_with(name, "top-")) {
		ARRAY_PUSH(selector->sums, (struct summed){ value, strcmp(name, "top-by") == 0 });
	} else {
		set_value(scanner, selector, name, value.text, place);
		free(value.text);
		return;
	}
	check_syntax(scanner, selector, value, false);
}

static bool starts_perfs_term(const char *at)
{
	return (text_starts_with(at, "nr=") && at[strlen("nr=")] != '=') ||
	       text_starts_with(at, "max-stack=");
}

static void take_filter(struct scanner *scanner, struct selector *selector)
{
	if (starts_perfs_term(scan_place(scanner))) {
		do
			take_attribute(scanner, selector, ",/");
		while (scan_take(scanner, ","));
		return;
	}

	const struct typed_text filter = take_part(scanner, "/");

	if (selector->kind == SELECT_PROFILE)
		selector->command = filter.text;
	else if (filter.text[0])
		check_syntax(scanner, selector, selector->of[ATTRIBUTE_FILTER] = filter, true);
	else
		free(filter.text);
}

/* A name with no system is a syscall's. */
static void take_name(struct scanner *scanner, struct selector *selector)
{
	const char *place = scan_place(scanner);
	const struct typed_text name = take_part(scanner, ",/");
	SCOPED char *bare = unquoted(name.text);

	selector->kind = strchr(bare, ':')		? SELECT_EVENT
			 : strcmp(bare, "profile") == 0 ? SELECT_PROFILE
							: SELECT_SYSCALL;
	selector->pattern =
		string_format("%s%s", selector->kind == SELECT_SYSCALL ? "syscall:" : "", bare);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (text_starts_with(bare, kinds[i].prefix))
			selector->kind = kinds[i].kind;
	if (!selector_name(selector)[0])
		scan_fail(scanner, scanner->at, "the event's name is missing");
	if (selector->kind == SELECT_PROBE && text_ends_with(bare, "@"))
		scan_fail(scanner, scanner->at, "a path needs double quotes");
	if (text_is_word_of(bare, "trace top kmemleak num-dist multi-trace task-state oncpu "
				  "rundelay syscalls nested-trace blktrace irq-off page-faults "
				  "sched-migrate percpu-stat hrtimer breakpoint kvm-exit"))
		scan_fail(scanner, place, "only profile can be a source of events");
	free(name.text);
}

static bool take_slash(struct scanner *scanner)
{
	const bool is_there = *scan_place(scanner) == '/';

	scanner->at += is_there;
	return is_there && *scan_place(scanner) && *scanner->at != ',';
}

int selector_list_add(struct selector_list *list, const char *option, const char *text,
		      struct error *error)
{
	struct error cause;
	struct scanner scanner = { { (char *)text, 1 }, text, &cause };

	do {
		struct selector selector = { .typed = text, .stage = list->stages };

		take_name(&scanner, &selector);
		if (take_slash(&scanner))
			take_filter(&scanner, &selector);
		while (take_slash(&scanner))
			if (*scanner.at != '/')
				take_attribute(&scanner, &selector, "/");
		if (selector.vm && !selector.pull)
			scan_fail(&scanner, scanner.at, "vm= applies only to events with pull=");
		/* The pusher decides whether there is a stack. */
		if (selector.pull && selector.kind == SELECT_PROFILE && !selector.max_stack)
			selector.max_stack = DEFAULT_STACK_DEPTH;
		selector.max_stack = MIN(selector.max_stack, STACK_FRAME_LIMIT);
		ARRAY_PUSH(list->items, selector);
	} while (scan_take(&scanner, ",") && *scan_place(&scanner));
	if (*scan_place(&scanner))
		scan_fail(&scanner, scanner.at, "a / is missing");
	list->stages++;
	return scanner.has_failed ? error_set(error, EINVAL, "cannot use %s '%.200s': %s", option,
					      text, cause.text)
				  : 0;
}

void selector_list_free(struct selector_list *list)
{
	ARRAY_EACH(selector, list->items) {
		for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
			free(selector->of[i].text);
		ARRAY_EACH(sum, selector->sums)
			free(sum->source.text);
		free(selector->sums.items);
		free(selector->pattern);
		free(selector->alias);
		free(selector->command);
		free(selector->push);
		free(selector->pull);
		free(selector->vm);
		free(selector->cpus);
	}
	free(list->items.items);
}

bool selector_is_meant(const char *text)
{
	for (const char *at = text + strspn(text, " "); *at; at += strspn(at, ", ")) {
		for (size_t i = 1; i < COUNT_OF(kinds); i++)
			if (text_starts_with(at, kinds[i].prefix))
				return true;
		if (text_starts_with(at, "profile") && strchr(",/", at[strlen("profile")]))
			return true;
		at += strcspn(at, ",/");
		if (*at == '/' && !starts_perfs_term(at + 1))
			return true;
		if (*at == '/')
			at += 1 + strcspn(at + 1, "/");
		if (*at == '/' && *++at && *at != ',')
			return true;
	}
	return false;
}

/* A probe with no path stands for those of every file, and a function for its pieces too. */
static bool matches_probe(const char *pattern, const char *name)
{
	const size_t size = strcspn(name, "@");
	const char *path = strchr(pattern, '@') ? name + size : "";
	SCOPED char *whole = string_format("%.*s%s", (int)size, name, path),
		    *stem = string_format("%.*s%s", (int)name_size_without_piece(name, size), name,
					  path);

	return name_glob_matches(pattern, whole, strlen(whole)) ||
	       name_glob_matches(pattern, stem, strlen(stem));
}

static bool matches_name(const struct selector *selector, const char *name, uint32_t class)
{
	if (selector->kind == SELECT_PROFILE)
		return class == EVENT_SAMPLE;
	return class != EVENT_LOSS &&
	       (selector->kind == SELECT_PROBE
			? matches_probe(selector->pattern, name)
			: name_glob_matches(selector->pattern, name, strlen(name)));
}

static bool matches_other_name(const struct selector *selector, const char *names)
{
	for (size_t size; names && *names; names += size + 1)
		if (name_glob_matches(selector->pattern, names, size = strcspn(names, "\n")))
			return true;
	return false;
}

bool selector_matches(const struct selector *selector, const char *name, uint32_t class)
{
	return !selector->pull && matches_name(selector, name, class);
}

bool selector_matches_schema(const struct selector *selector, const struct schema *schema)
{
	return strcmp(selector->pull ? selector->pull : "",
		      schema->pulled_from ? schema->pulled_from : "") == 0 &&
	       (matches_name(selector, schema->name, schema->class) ||
		matches_other_name(selector, schema->other_names));
}

int selector_list_check_local(const struct selector_list *list, struct error *error)
{
	ARRAY_EACH(selector, list->items)
		if (selector->push || selector->pull)
			return error_set(
				error, EINVAL,
				"cannot use push= or pull= when recording (use `weft record "
				"--host`, and `weft merge`)");
	return 0;
}

bool selectors_need_frames(const struct selector_list *selectors)
{
	ARRAY_EACH(selector, selectors->items)
		if (selector_needs_frames(selector))
			return true;
	return false;
}
