#include "query/labels.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "event/stack.h"
#include "symbol/plt_stubs.h"

static void name_function(struct catalog *catalog, struct function *function, uint32_t module,
			  const struct symbol_table *table)
{
	const bool is_nameless = function->module == module && function->name && !function->name[0];
	const struct symbol *symbol =
		is_nameless ? symbol_table_at(table, function->address) : NULL;

	if (symbol)
		function->name = catalog_keep(catalog, string_copy(symbol->name));
	if (symbol && symbol->aliases)
		function->aliases = catalog_keep(catalog, string_copy(symbol->aliases));
}

static void add_names(struct catalog *catalog, const char *directory)
{
	bool found = false;

	for (uint32_t id = 1; id < catalog->modules.count; id++) {
		const struct module *module = catalog_module(catalog, id);
		struct symbol_table table = { 0 };

		found |= symbol_table_add_directory(&table, directory, module->path,
						    module->build_id);
		symbol_table_sort(&table);
		ARRAY_EACH(function, catalog->functions)
			name_function(catalog, function, id, &table);
		ARRAY_EACH(skip, catalog->skips)
			name_function(catalog, &skip->function, id, &table);
		symbol_table_free(&table);
	}
	if (!found)
		notice("%s has no symbols for this recording (it needs NAME, NAME.debug or "
		       "NAME.sym, from the same build)",
		       directory);
}

void labels_init(struct labels *labels, struct catalog *catalog, const char *symbol_directory,
		 enum name_style style)
{
	if (symbol_directory)
		add_names(catalog, symbol_directory);
	*labels = (struct labels){ catalog,
				   memory_zeroed(catalog->functions.count, sizeof(struct label)),
				   style };
}

static char *escaped_and_freed(char *raw)
{
	char *text = text_escaped(raw);

	free(raw);
	return text;
}

char *labels_with_host(const struct catalog *catalog, const char *name, uint32_t tid)
{
	const struct host *host = catalog_merged_host(catalog, tid);

	return host ? string_format("%s [%s]", name, host->name) : string_copy(name);
}

char *labels_program(const struct labels *labels)
{
	const char *path = catalog_property(labels->catalog, "process.path");

	return text_escaped(path ? path_base(path) : "?");
}

char *labels_describe(const struct labels *labels, const struct function *function)
{
	const char *path = catalog_module(labels->catalog, function->module)->path;

	/* The kernel's clones keep their symbols, by which its other tools know them. */
	if ((function->flags & FUNCTION_KERNEL) && function->name[0] &&
	    !demangle_applies(function->name))
		return text_escaped(function->name);
	return escaped_and_freed(function->name && text_ends_with(function->name, PLT_SUFFIX)
					 ? plt_stub_demangle(function->name, labels->style)
					 : demangle_function(function->name, path,
							     function->address, labels->style));
}

const struct label *labels_make(const struct labels *labels, uint32_t function)
{
	const struct function *named = &labels->catalog->functions.items[function];
	struct label *label = &labels->functions[function];

	label->text = labels_describe(labels, named);
	label->size = strlen(label->text);
	label->library = escaped_and_freed(
		string_format("%s%s", named->library[0] ? "@" : "", named->library));
	label->source = escaped_and_freed(
		named->file[0] ? string_format("%s:%" PRIu32, named->file, named->line)
			       : string_copy(""));
	label->has_parameters = labels->style == NAME_FULL && strchr(label->text, '(');
	return label;
}

void labels_free(struct labels *labels)
{
	for (size_t i = 0; labels->functions && i < labels->catalog->functions.count; i++) {
		free(labels->functions[i].text);
		free(labels->functions[i].library);
		free(labels->functions[i].source);
	}
	free(labels->functions);
	free(labels->hides_samples);
}

void labels_put_stack(const struct labels *labels, const struct event *event, struct buffer *out)
{
	struct cursor stack = stack_of(event);
	struct stack_frame frame;

	for (bool is_first = true; stack_next_frame(&stack, labels->catalog, &frame);
	     is_first = false) {
		buffer_put_text(out, is_first ? "" : " < ");
		buffer_put_text(out, labels_function(labels, frame.function)->text);
	}
}
