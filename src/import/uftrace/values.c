#include "import/uftrace/values.h"

#include <strings.h>

#include "import/uftrace/registers.h"
#include "select/value_specs.h"

enum {
	FAR_STACK_WORD = 3900
};

static void *keep(struct uftrace_values *values, void *allocation)
{
	ARRAY_PUSH(values->allocations, allocation);
	return allocation;
}

/*
 * A place only tells one value from another here. So each register, which may be another
 * processor's, becomes a far place on the stack.
 */
static char *without_registers(const char *rules)
{
	static const char *const names[] = { UFTRACE_REGISTERS };
	struct buffer out = { 0 };

	for (const char *at = rules; *at; at++) {
		const size_t size = *at == '%' ? strcspn(at + 1, "+,;") : 0;

		buffer_put_byte(&out, (uint8_t)*at);
		for (size_t i = 0; size && i < COUNT_OF(names); i++) {
			if (strlen(names[i]) == size && strncasecmp(at + 1, names[i], size) == 0) {
				buffer_printf(&out, "stack+%zu", FAR_STACK_WORD + i);
				at += strcspn(at + 1, ",;");
				break;
			}
		}
	}
	return buffer_string(&out);
}

/* uftrace skipped a spec that it could not parse, and went on. */
static void add_rules(struct function_rules *rules, const struct uftrace_info *info,
		      const char *prefix, bool is_glob)
{
	SCOPED char *given = uftrace_info_value(info, prefix), *list = without_registers(given);
	struct error error;

	for (char *rest = list, *part; (part = strsep(&rest, ";"));)
		if (strchr(part, '@'))
			function_rules_add(rules, prefix[0] == 'a' ? 'A' : 'R', part, is_glob,
					   &error);
}

void uftrace_values_init(struct uftrace_values *values, const struct uftrace_info *info)
{
	const bool is_glob =
		strcmp(keep(values, uftrace_info_value(info, "pattern_type:")), "glob") == 0;

	values->given.is_of_uftrace = values->known.is_of_uftrace = true;
	add_rules(&values->given, info, "argspec:", is_glob);
	add_rules(&values->given, info, "retspec:", is_glob);
	add_rules(&values->known, info, "argauto:", false);
	add_rules(&values->known, info, "retauto:", false);
	uftrace_values_add_enums(values, keep(values, uftrace_info_value(info, "enumauto:")));
}

void uftrace_values_add_enums(struct uftrace_values *values, const char *text)
{
	for (char *rest = keep(values, string_copy(text)), *name;
	     rest && (name = strstr(rest, "enum "));) {
		struct constant_set *set = keep(values, memory_zeroed(1, sizeof(*set)));
		ARRAY(struct constant) items = { 0 };
		uint32_t next = 0;

		rest = name + strlen("enum ");
		set->name = name = strsep(&rest, "{");
		name[strcspn(name, " ")] = 0;
		for (char *body = strsep(&rest, "}"), *item; (item = strsep(&body, ","));) {
			item += strspn(item, " ");
			next = strchr(item, '=') ? (uint32_t)strtoll(strchr(item, '=') + 1, NULL, 0)
						 : next;
			item[strcspn(item, " =")] = 0;
			if (item[0])
				ARRAY_PUSH(items, (struct constant){ item, next++ });
		}
		set->items = keep(values, items.items);
		set->count = items.count;
		ARRAY_PUSH(values->enums, set);
	}
}

/* Places are left out: they may be another processor's, and the order is all that counts. */
static void add_declared(struct uftrace_values *values, const char *specs,
			 struct signature *signature)
{
	struct value_spec spec;

	for (char *rest = keep(values, string_copy(specs + (*specs == '@'))), *word;
	     (word = strsep(&rest, ","));) {
		word[strcspn(word, "%")] = 0;
		if (value_spec_parse(word, &spec))
			continue;
		if (spec.place == PLACE_RESULT)
			signature_add(signature, &spec, true);
		else
			ARRAY_PUSH(signature->arguments, spec);
	}
}

static void find_names(const struct uftrace_values *values, struct value_spec *spec)
{
	ARRAY_EACH(set, values->enums)
		if (spec->kind == VALUE_ENUM && spec->type_name &&
		    strcmp((*set)->name, spec->type_name) == 0)
			spec->names = *set;
}

void uftrace_values_signature(struct uftrace_values *values, const struct candidate *candidate,
			      const char *const declared[2], struct signature *signature)
{
	struct signature known = { 0 };

	function_rules_match(&values->given, candidate, signature);
	function_rules_match(&values->known, candidate, &known);
	if (!signature->arguments.count && declared[0])
		add_declared(values, declared[0], signature);
	if (!signature->has_result && declared[1])
		add_declared(values, declared[1], signature);
	for (size_t i = 0, count = signature->arguments.count ? 0 : known.arguments.count;
	     i < count; i++)
		ARRAY_PUSH(signature->arguments, known.arguments.items[i]);
	if (known.has_result)
		signature_add(signature, &known.result, false);
	ARRAY_EACH(spec, signature->arguments)
		find_names(values, spec);
	find_names(values, &signature->result);
	free(known.arguments.items);
}

/* Each value is padded to four bytes. A string starts with a length of two. */
struct call_value uftrace_value_read(const struct uftrace_info *info, const struct value_spec *spec,
				     struct cursor *data)
{
	const bool is_string = spec->kind == VALUE_STRING || spec->kind == VALUE_STD_STRING;
	const size_t size = is_string ? cursor_ordered(data, 2, info->is_big_endian)
			    : spec->size || spec->kind == VALUE_STRUCT ? spec->size
								       : info->long_bytes;
	struct cursor bytes =
		cursor_take(data, is_string ? ROUND_UP(size + 2, 4) - 2 : ROUND_UP(size, 4));
	struct call_value value = { spec->kind, 8 };

	if (bytes.failed || spec->kind == VALUE_STRUCT)
		return value;
	if (!is_string && size <= 8)
		return (struct call_value){ spec->kind, (uint8_t)size,
					    (int64_t)cursor_ordered(&bytes, size,
								    info->is_big_endian) };
	/* Older versions stored a null pointer so. */
	if (!is_string || size != 4 || memcmp(bytes.at, "\xff\xff\xff\xff", 4) != 0)
		value = (struct call_value){ spec->kind, 8, 0, (const char *)bytes.at, size };
	return value;
}

void uftrace_values_free(struct uftrace_values *values)
{
	function_rules_free(&values->given);
	function_rules_free(&values->known);
	ARRAY_EACH(allocation, values->allocations)
		free(*allocation);
	free(values->allocations.items);
	free(values->enums.items);
}
