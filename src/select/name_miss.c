#include "select/name_miss.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "symbol/debug_info.h"
#include "symbol/indirect_functions.h"
#include "symbol/inlined_functions.h"

enum {
	SEARCH_LIMIT = 64
};

struct name_miss name_miss_begin(const struct name_pattern *pattern)
{
	return (struct name_miss){ pattern, { pattern->text } };
}

void name_miss_offer(struct name_miss *miss, const struct function *function)
{
	struct function_names names = { function, "" };

	function_names_offer(&names, &miss->nearest);
	function_names_free(&names);
}

static bool is_sought(struct name_miss *miss, const struct function *function, bool is_offered)
{
	struct function_names names = { function, "" };
	const bool matches = function_names_match(&names, miss->pattern);

	if (!matches && is_offered)
		function_names_offer(&names, &miss->nearest);
	function_names_free(&names);
	return matches;
}

static bool is_sought_inline(void *context, const char *name)
{
	struct name_miss *miss = context;
	const char *last = strrchr(miss->pattern->text, ':');

	return is_sought(miss, &(struct function){ name }, false) ||
	       (last && strcmp(last + 1, name) == 0);
}

static struct elf_file *open_build(struct module_place *place, const char *build_id)
{
	SCOPED char *rooted = string_format("%s%s", place->root, place->path);
	int fd = open(rooted, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct elf_file *file = NULL;

	/* The process has ended. */
	if (fd < 0) {
		place->root = "";
		fd = open(place->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	}
	if (fd >= 0 && elf_file_open(fd, &file) == 0 &&
	    strcmp(build_id, elf_file_build_id(file)) == 0)
		return file;
	elf_file_close(file);
	return NULL;
}

void name_miss_search(struct name_miss *miss, struct module_place place, const char *build_id,
		      bool is_in_scope)
{
	struct elf_file *file = miss->holder || miss->inliner || place.path[0] != '/' ||
						miss->searches++ >= SEARCH_LIMIT
					? NULL
					: open_build(&place, build_id);
	struct symbol_table table = { 0 };

	if (!file)
		return;
	module_symbols_read(&table, file, NULL, place);
	ARRAY_EACH(symbol, table.symbols) {
		if (!miss->holder &&
		    is_sought(miss, &(struct function){ symbol->name, .aliases = symbol->aliases },
			      is_in_scope)) {
			miss->holder = text_escaped(path_base(place.path));
			miss->is_out_of_scope = !is_in_scope;
			miss->may_be_in_vdso = symbol->aliases &&
					       strstr(symbol->aliases, ALIAS_SEPARATOR VDSO_PREFIX);
		}
	}

	struct debug_info *debug =
		is_in_scope ? debug_info_open(file, place.path, place.root, place.directory) : NULL;

	if (inlined_functions_any(debug, is_sought_inline, miss))
		miss->inliner = text_escaped(path_base(place.path));
	debug_info_close(debug);
	symbol_table_free(&table);
	elf_file_close(file);
}

char *name_miss_finish(struct name_miss *miss)
{
	SCOPED char *nearest = nearest_finish(&miss->nearest), *holder = miss->holder,
		    *inliner = miss->inliner;

	if (inliner && !holder)
		return string_format("the compiler inlined it everywhere in %s, so it has no calls",
				     inliner);
	if (inliner)
		return string_format("the compiler inlined it in %s, where it makes no call",
				     inliner);
	if (miss->may_be_in_vdso && !miss->is_out_of_scope)
		return string_copy("the loader may choose the kernel's vDSO for it, where only "
				   "func: and a program's library calls see it");
	if (miss->is_out_of_scope)
		return string_format("%s has it; to trace it there, give -P '%s@%s'", holder,
				     miss->pattern->text, holder);
	if (holder && miss->is_untraceable)
		return string_format("%s has it, but not as a function that weft can trace",
				     holder);
	if (holder)
		return string_format("%s has it, but no call of it was recorded", holder);
	return string_copy(nearest);
}

void name_miss_tell_unseen(struct name_miss *miss)
{
	const bool is_partly_unseen = miss->holder && (miss->inliner || miss->may_be_in_vdso);
	SCOPED char *reason = name_miss_finish(miss);

	if (is_partly_unseen)
		notice("some uses of %s cannot be seen (%s)", miss->pattern->text, reason);
}

char *name_miss_explain(const struct catalog *catalog, const struct name_pattern *pattern)
{
	struct name_miss miss = name_miss_begin(pattern);
	bool is_there = false;

	ARRAY_EACH(function, catalog->functions)
		is_there |= is_sought(&miss, function, true);
	if (is_there) {
		free(nearest_finish(&miss.nearest));
		return string_copy("it is there only in stacks, or the other options leave it out");
	}
	ARRAY_EACH(schema, catalog->schemas)
		if (schema->name && schema->class == EVENT_ASYNC)
			nearest_offer(&miss.nearest, schema->name);

	/* A name that the recording lacks is no help, however near. */
	const struct nearest recorded = miss.nearest;

	miss.nearest = (struct nearest){ pattern->text };
	ARRAY_EACH(tally, catalog->tallies) {
		const struct module *module = catalog_module(catalog, tally->module);

		name_miss_search(&miss, (struct module_place){ module->path, "" }, module->build_id,
				 true);
	}
	free(nearest_finish(&miss.nearest));
	miss.nearest = recorded;
	return name_miss_finish(&miss);
}

char *name_miss_explain_name(const struct catalog *catalog, const char *name)
{
	struct name_pattern pattern = name_pattern_exactly(name);
	char *reason = name_miss_explain(catalog, &pattern);

	name_pattern_free(&pattern);
	return reason;
}
