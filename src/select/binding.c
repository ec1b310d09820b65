#include "select/binding.h"

#include "select/field_filter.h"

static void selected_free(void *first)
{
	for (struct selected *selected = first, *next; selected; selected = next) {
		next = selected->next;
		for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
			expression_free(selected->of[i]);
		ARRAY_EACH(sum, selected->sums)
			expression_free(*sum);
		free(selected->sums.items);
		free(selected);
	}
}

static const struct tracepoint *tracepoint_named(const struct tracepoints *formats,
						 const char *name)
{
	if (formats)
		MAP_EACH(const struct tracepoint, tracepoint, formats->by_id)
			if (strcmp(tracepoint->schema.name, name) == 0)
				return tracepoint;
	return NULL;
}

static int compile(const struct schema *schema, struct typed_text source, bool is_number,
		   struct expression **expression, struct error *error)
{
	const int result = source.text ? expression_compile(source, schema, expression, error) : 0;

	if (result == 0 && source.text && is_number && expression_is_text(*expression))
		return error_set(error, EINVAL,
				 "column %zu: this is a string, where a number is needed",
				 source.column);
	return result;
}

const struct schema schema_of_printkey = { .name = "printkey",
					   .field_count = 1,
					   .fields = { { "key", FIELD_SIGNED, "" } } };

static int compile_all(const struct selection *selection, struct selected *selected,
		       struct error *error)
{
	const struct selector *selector = selected->selector;
	int result = 0;

	for (enum attribute i = 0; result == 0 && i < ATTRIBUTE_COUNT; i++) {
		result = compile(i == ATTRIBUTE_PRINTKEY ? &schema_of_printkey : selected->schema,
				 selector->of[i], attribute_is_numeric(i), &selected->of[i], error);
		if (result < 0 && i == ATTRIBUTE_FILTER && !selected->of[i] &&
		    (selected->of[i] = field_filter_try(
			     selector->of[i].text, selected->schema,
			     tracepoint_named(selection->formats, selected->schema->name))))
			result = 0;
	}
	if (result == 0 && selected->of[ATTRIBUTE_COMM] &&
	    !expression_is_text(selected->of[ATTRIBUTE_COMM]))
		return error_set(error, EINVAL, "column %zu: comm must be a string",
				 selector->of[ATTRIBUTE_COMM].column);
	for (size_t i = 0; result == 0 && i < selector->sums.count; i++) {
		ARRAY_PUSH(selected->sums, NULL);
		result = compile(selected->schema, selector->sums.items[i].source, true,
				 &selected->sums.items[i], error);
	}
	return result;
}

static struct selected *bind(const struct selection *selection, const struct selector *selector,
			     const struct schema *schema, struct error *error)
{
	struct selected *selected =
		memory_copy(&(struct selected){ selector, schema, *schema }, sizeof(*selected));
	struct error cause;

	selected->shown.name = selector->alias ? selector->alias : schema->name;
	if (compile_all(selection, selected, &cause) == 0 &&
	    (!selection->complete || selector->is_untraced ||
	     selection->complete(selection->context, selected, &cause) == 0))
		return selected;
	error_set(error, EINVAL, "cannot use '%.200s': %s", selector->typed, cause.text);
	selected_free(selected);
	return NULL;
}

int selection_check(const struct selection *selection, const struct selector *selector,
		    const struct schema *schema, struct error *error)
{
	struct selected *selected = bind(selection, selector, schema, error);
	const int result = selected ? 0 : -EINVAL;

	selected_free(selected);
	return result;
}

static struct selected_kind *kind_for(struct selection *selection, const struct selector *selector,
				      const char *name)
{
	ARRAY_EACH(kind, selection->kinds)
		if (kind->selector == selector &&
		    (selector->alias || strcmp(kind->name, name) == 0))
			return kind;
	ARRAY_PUSH(selection->kinds,
		   (struct selected_kind){ selector, string_copy(name),
					   string_copy(selector->alias ? selector->alias : name) });
	return &selection->kinds.items[selection->kinds.count - 1];
}

struct selected *selection_for(struct selection *selection, const struct schema *schema)
{
	struct selected *first = map_get(&selection->by_schema, (uintptr_t)schema), **end = &first;
	struct error error;

	if (LIKELY(first))
		return (void *)first == selection ? NULL : first;
	for (uint32_t stage = selection->list->stages; stage-- > 0;) {
		ARRAY_EACH(selector, selection->list->items) {
			if (selector->stage != stage || !selector_matches_schema(selector, schema))
				continue;

			struct selected_kind *kind = kind_for(selection, selector, schema->name);

			if ((*end = bind(selection, selector, schema, &error))) {
				(*end)->kind = (uint32_t)(kind - selection->kinds.items);
				end = &(*end)->next;
			} else if (!kind->has_failed) {
				notice("%s; such events are left out", error.text);
				kind->has_failed = true;
			}
		}
	}
	map_put(&selection->by_schema, (uintptr_t)schema, first ? (void *)first : selection);
	return first;
}

void selection_free(struct selection *selection)
{
	MAP_EACH(void, first, selection->by_schema)
		if (first != selection)
			selected_free(first);
	ARRAY_EACH(kind, selection->kinds) {
		free(kind->name);
		free(kind->label);
	}
	map_free(&selection->by_schema, NULL);
	free(selection->kinds.items);
}

int selected_default(struct selected *selected, enum attribute attribute, const char *text,
		     const char *option, struct error *error)
{
	struct error cause;

	if (selected->of[attribute] || !text ||
	    compile(selected->schema, (struct typed_text){ (char *)text, 1 },
		    attribute_is_numeric(attribute), &selected->of[attribute], &cause) == 0)
		return 0;
	expression_free(selected->of[attribute]);
	selected->of[attribute] = NULL;
	return option ? error_set(error, EINVAL, "in %s '%s', %s", option, text, cause.text) : 0;
}

bool selected_passes(const struct selected *selected, const struct event *event,
		     const struct expression_world *world)
{
	if (selected->selector->cpus && !cpus_hold(selected->selector->cpus, event->cpu))
		return false;
	return !selected->of[ATTRIBUTE_FILTER] ||
	       expression_run(selected->of[ATTRIBUTE_FILTER], event, world).number;
}
