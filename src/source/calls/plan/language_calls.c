#include "source/calls/plan/language_calls.h"

#include <xxhash.h>

static uint32_t add_function(struct library *library, const struct language_code *code)
{
	const struct function function = language_code_function(code);

	if (code->is_hidden || !choice_wants_language_function(library->choice, &function))
		return 0;
	if (library->callees.count >= RT_ANSWER_CALLEE) {
		if (!library->has_too_many)
			library_tell_language_untraced(library, library->language_module,
						       library->language_module->plan->path,
						       "there are too many functions");
		library->has_too_many = true;
		return 0;
	}

	const uint32_t number = library_add_named(library, &function, code->file, 0);
	struct callee *callee = &library->callees.items[number];

	callee->name = catalog_keep(pipeline_catalog(library->pipeline), string_copy(code->name));
	callee->module = library->language_module;
	callee->is_of_language = true;
	return !callee->detail || choice_needs_patch(library->choice, &callee->detail->marks)
		       ? number
		       : 0;
}

uint32_t language_calls_answer(struct library *library, struct cursor description, pid_t pid)
{
	struct language_code code = { 0 };

	if (!library->language_module ||
	    !library->language_module->runtime.language->read_code(description, pid, &code))
		return 0;

	const uint64_t key = language_code_hash(&code);

	/* A map holds no 0. */
	if (!map_get(&library->language_functions, key))
		map_put(&library->language_functions, key,
			(void *)(uintptr_t)(add_function(library, &code) + 1));
	language_code_free(&code);

	const uint32_t number = (uint32_t)(uintptr_t)map_get(&library->language_functions, key) - 1;
	const struct callee *callee = number ? &library->callees.items[number] : NULL;

	if (!callee || callee->is_dropped)
		return 0;
	return number | (callee->detail && callee->detail->marks.readings ? RT_ANSWER_READS : 0);
}
