#include "source/calls/plan/variables.h"

#include "symbol/die_search.h"

struct search {
	struct choice *choice;
	struct module_variable found[RT_VARIABLE_COUNT];
	bool has_found;
};

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	struct search *search = context;

	if (!symbol->is_object || !symbol->is_defined)
		return;

	SCOPED char *shown = demangle_function(symbol->name, "", 0, NAME_SIMPLE);

	ARRAY_EACH(variable, search->choice->variables) {
		struct module_variable *found =
			&search->found[variable - search->choice->variables.items];

		if (found->address || (strcmp(variable->name, symbol->name) != 0 &&
				       strcmp(variable->name, shown) != 0))
			continue;
		if (!symbol->size || symbol->size > WORD_BYTES ||
		    (symbol->size & (symbol->size - 1))) {
			variable->fault = "its size is not 1, 2, 4 or 8 bytes";
			continue;
		}
		*found = (struct module_variable){ symbol->address, (uint32_t)symbol->size };
		search->has_found = variable->has_matched = true;
	}
}

struct module_variable *variables_find(struct choice *choice, const struct elf_file *file)
{
	struct search search = { choice };

	if (choice->variables.count)
		elf_file_each_symbol(file, note_symbol, &search);
	return search.has_found ? memory_copy(search.found, sizeof(search.found)) : NULL;
}

static struct field field_of(const char *name, enum call_value_kind kind)
{
	switch (kind) {
	case VALUE_FLOAT:
		return (struct field){ name, FIELD_UNSIGNED, "double" };
	case VALUE_UNSIGNED:
		return (struct field){ name, FIELD_UNSIGNED, "" };
	case VALUE_POINTER:
	case VALUE_STRING:
	case VALUE_STRUCT:
		return (struct field){ name, FIELD_UNSIGNED, "hex" };
	default:
		return (struct field){ name, FIELD_SIGNED, "" };
	}
}

void variables_describe(struct module_variable *variables, const struct choice *choice,
			struct debug_info *debug, struct pipeline *pipeline)
{
	struct type_names names = { 0 };
	Dwarf_Die type;

	for (size_t i = 0; i < choice->variables.count; i++) {
		if (!variables[i].address)
			continue;

		const enum call_value_kind kind =
			die_search_variable(debug, variables[i].address, &type)
				? debug_info_type_spec(debug, &type, &names).kind
				: VALUE_NUMBER;
		struct schema schema = schema_watch_variable;

		schema.fields[0] = field_of(choice->variables.items[i].name, kind);
		variables[i].schema = pipeline_keep_schema(pipeline, &schema);
	}
	type_names_free(&names);
}

uint64_t variable_field(const struct module_variable *variable, uint64_t word)
{
	const struct field *field = &variable->schema->fields[0];
	float narrow;

	if (field->type == FIELD_SIGNED)
		return (uint64_t)call_value_signed(&(struct call_value){
			VALUE_SIGNED, (uint8_t)variable->size, (int64_t)word });
	if (strcmp(field->format, "double") == 0 && variable->size == sizeof(narrow)) {
		memcpy(&narrow, &word, sizeof(narrow));
		memcpy(&word, &(double){ narrow }, sizeof(word));
	}
	return word;
}

void variables_warn_unmatched(const struct choice *choice)
{
	ARRAY_EACH(variable, choice->variables)
		if (!variable->has_matched)
			notice("-W var:%s watched nothing (%s)", variable->name,
			       variable->fault ? variable->fault
					       : "no module has a symbol for a global or static "
						 "variable of that name");
}
