#include "source/calls/plan/library.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/text.h"
#include "event/clock.h"
#include "pipeline/extent_notes.h"
#include "symbol/demangle.h"

static uint32_t store_id_of(struct library *library, struct known_module *module)
{
	if (!module->store_id)
		module->store_id = pipeline_module(
			library->pipeline,
			&(struct module){ module->plan->path, module->plan->build_id });
	return module->store_id;
}

uint32_t library_name_callee(struct library *library, struct callee *callee, const char *target)
{
	if (!callee->store_id)
		callee->store_id = pipeline_function(
			library->pipeline,
			&(struct function){
				.name = callee->name,
				.address = callee->address,
				.size = callee->size,
				.aliases = callee->aliases,
				.library = target,
				.file = callee->detail ? callee->detail->file : NULL,
				.line = callee->detail ? callee->detail->line : 0,
				.module = store_id_of(library, callee->module),
				.flags = callee->traits & TRAIT_IMPORT ? FUNCTION_IMPORT : 0,
			});
	return callee->store_id;
}

void library_skip(struct library *library, struct known_module *module,
		  const struct planned_function *function, const char *reason)
{
	const struct patch_skip skip = { { function->name, function->address,
					   store_id_of(library, module), 0, function->size },
					 reason };

	/* Once, though it may be skipped in every process. */
	if (map_get(&library->skipped, (uintptr_t)function))
		return;
	map_put(&library->skipped, (uintptr_t)function, module);
	pipeline_skip(library->pipeline, &skip);
}

static uint32_t add_callee(struct library *library, struct callee callee)
{
	if (!library->callees.count)
		ARRAY_PUSH(library->callees, (struct callee){ 0 });
	if (library->callees.count >= RT_FUNCTION_MASK) {
		detail_destroy(callee.detail);
		return 0;
	}
	if (callee.detail &&
	    (callee.detail->signature.arguments.count || callee.detail->signature.has_result))
		callee.traits |= TRAIT_HAS_VALUES;
	ARRAY_PUSH(library->callees, callee);
	callee.module->callee_count++;
	return (uint32_t)library->callees.count - 1;
}

uint32_t library_add_named(struct library *library, const struct function *function,
			   const char *target, uint8_t traits)
{
	const uint64_t key = plan_name_key(target);
	const struct detail_request request = { library->choice, *function, target, NULL,
						&library->type_names };
	struct function named = *function;

	if (!library->callees.count)
		ARRAY_PUSH(library->callees, (struct callee){ 0 });
	if (library->callees.count >= RT_FUNCTION_MASK)
		return 0;
	if (!map_get(&library->span_targets, key))
		map_put(&library->span_targets, key,
			(void *)(uintptr_t)pipeline_module(library->pipeline,
							   &(struct module){ target, "" }));
	named.module = (uint32_t)(uintptr_t)map_get(&library->span_targets, key);

	const struct named_callee kept = { string_copy(function->name), string_copy(target),
					   function->flags };

	ARRAY_PUSH(library->callees, (struct callee){ pipeline_function(library->pipeline, &named),
						      traits, "", .detail = detail_create(&request),
						      .named = memory_copy(&kept, sizeof(kept)) });
	return (uint32_t)library->callees.count - 1;
}

static struct detail_request request_for(struct library *library, const struct callee *callee,
					 struct debug_info *debug)
{
	return (struct detail_request){
		.choice = library->choice,
		.function = { .name = callee->name,
			      .address = callee->address,
			      .size = callee->size,
			      .aliases = callee->aliases,
			      .flags = callee->traits & TRAIT_IMPORT ? FUNCTION_IMPORT : 0 },
		.module_path = callee->module->plan->path,
		.debug = debug,
		.type_names = &library->type_names,
	};
}

void library_match_again(struct library *library)
{
	for (size_t i = 1; i < library->callees.count; i++) {
		struct callee *callee = &library->callees.items[i];
		const struct named_callee *named = callee->named;
		const struct detail_request request =
			named ? (struct detail_request){ library->choice,
							 { named->name, .flags = named->flags },
							 named->target }
			      : request_for(library, callee, NULL);

		detail_match_again(&callee->detail, &request);
	}
}

/* Gives the callee its detail, if it must be patched. */
static bool is_needed(struct library *library, struct callee *callee, struct debug_info *debug)
{
	const struct detail_request request = request_for(library, callee, debug);

	callee->detail = detail_create(&request);
	if (!callee->detail || (callee->traits & TRAIT_SWITCHES_STACK) ||
	    choice_needs_patch(library->choice, &callee->detail->marks))
		return true;
	detail_destroy(callee->detail);
	return false;
}

static void note_unseen_end(struct library *library, const struct planned_function *function)
{
	const char *names = function->aliases ? function->aliases : function->name;

	for (size_t size; names && *names; names += size + (names[size] != 0))
		map_put(&library->unseen_ends,
			XXH3_64bits(names, size = strcspn(names, ALIAS_SEPARATOR)), library);
}

static void choose_functions(struct library *library, struct known_module *module,
			     struct debug_info *debug, struct patch_tally *tally)
{
	const struct plan *plan = module->plan;

	for (size_t i = 0; i < plan->functions.count; i++) {
		struct planned_function *function = &plan->functions.items[i];

		tally->functions += !function->is_fragment;
		if (function->is_fragment ||
		    !choice_wants_function(library->choice, plan, module->is_executable, function))
			continue;

		struct callee callee = { .traits = function->traits,
					 .name = function->name,
					 .aliases = function->aliases,
					 .address = function->address,
					 .module = module,
					 .size = function->size,
					 .is_hidden_leaf =
						 function->is_leaf && function->may_end_unseen };

		if (!is_needed(library, &callee, debug))
			continue;
		tally->selected++;
		if (function->is_go && !function->refusal && detail_forget_values(callee.detail))
			module->lacks_values = true;
		if (function->refusal)
			detail_destroy(callee.detail);
		module->function_callees[i] = function->refusal ? 0 : add_callee(library, callee);
		if (module->function_callees[i] && function->may_end_unseen &&
		    !module->is_executable && !library->choice->heap)
			note_unseen_end(library, function);
		if (!module->function_callees[i])
			library_skip(library, module, function,
				     function->refusal ? function->refusal
						       : "there are too many functions");
	}
}

static void choose_imports(struct library *library, struct known_module *module,
			   struct patch_tally *tally)
{
	const struct plan *plan = module->plan;

	const bool is_traced =
		module->is_executable || (library->choice->nests_imports && !plan->loader_state);

	for (size_t i = 0; i < plan->imports.count && is_traced; i++) {
		const struct planned_import *import = &plan->imports.items[i];
		struct callee callee = { 0,
					 import->traits,
					 import->name,
					 import->slot,
					 module,
					 .serves_others = import->serves_others };

		if (import->is_called &&
		    (choice_wants_import(library->choice, import->name) ||
		     (import->traits & TRAIT_SWITCHES_STACK)) &&
		    is_needed(library, &callee, NULL))
			module->import_callees[i] = add_callee(library, callee);
		tally->imports += module->import_callees[i] != 0;
	}
}

static void choose_probes(struct library *library, struct known_module *module)
{
	module->first_probe = (uint32_t)library->probes.count;
	ARRAY_EACH(probe, module->plan->probes) {
		char *what =
			string_format("the events of %s at %#" PRIx64, probe->name, probe->address);
		const struct event loss = event_loss((uint32_t)module->first_pid, clock_now_ns(), 0,
						     0, what, "there is no room for a patch");

		ARRAY_PUSH(library->probes,
			   pipeline_keep_schema(library->pipeline,
						&(struct schema){ .name = probe->name,
								  .class = EVENT_PROGRAM }));
		if (!probe->is_placed)
			pipeline_event(library->pipeline, &loss);
		free(what);
	}
}

static void choose_callees(struct library *library, struct known_module *module,
			   const struct elf_file *file, const char *root, bool is_spared)
{
	const struct plan *plan = module->plan;
	struct patch_tally tally = { 0 };

	module->function_callees = memory_zeroed(plan->functions.count, sizeof(uint32_t));
	module->import_callees = memory_zeroed(plan->imports.count, sizeof(uint32_t));
	if (library->choice->skips_all || is_spared)
		return;

	struct debug_info *debug =
		library->choice->wants_source && plan->functions.count
			? debug_info_open(file, plan->path, root, library->symbol_directory)
			: NULL;

	choose_functions(library, module, debug, &tally);
	debug_info_close(debug);
	if (module->lacks_values) {
		const struct event loss = event_loss((uint32_t)module->first_pid, clock_now_ns(), 0,
						     0, "the values and readings of Go's calls",
						     "weft takes only their times");

		pipeline_event(library->pipeline, &loss);
	}
	choose_imports(library, module, &tally);
	if (tally.selected || tally.imports) {
		tally.module = store_id_of(library, module);
		pipeline_tally(library->pipeline, &tally);
	}
}

static void group_exits(struct library *library, struct known_module *module)
{
	const struct plan *plan = module->plan;
	const size_t functions = plan->functions.count;
	uint32_t *shared = memory_zeroed(2 * functions + plan->imports.count, sizeof(*shared));

	module->site_groups = memory_zeroed(plan->sites.count, sizeof(uint32_t));
	if (!library->exit_groups.count)
		ARRAY_PUSH(library->exit_groups, (struct exit_group){ 0 });
	for (size_t i = 0; i < plan->sites.count; i++) {
		const struct site *site = &plan->sites.items[i];
		uint32_t *group =
			site->kind == SITE_EXIT || site->kind == SITE_HANDOVER
				? &shared[site->subject]
			: site->kind == SITE_AFTER_FUNCTION ? &shared[functions + site->subject]
			: site->kind == SITE_AFTER_IMPORT   ? &shared[2 * functions + site->subject]
			: site->kind == SITE_AFTER_POINTER  ? &module->site_groups[i]
							    : NULL;

		if (group && !*group && library->exit_groups.count < EXIT_GROUP_LIMIT) {
			*group = (uint32_t)library->exit_groups.count;
			ARRAY_PUSH(library->exit_groups,
				   (struct exit_group){ module, site->subject,
							site->kind == SITE_HANDOVER ? SITE_EXIT
										    : site->kind });
		}
		module->site_groups[i] = group ? *group : 0;
	}
	module->function_groups = memory_resize(shared, functions + 1, sizeof(*shared));
}

void library_choose(struct library *library, struct known_module *module,
		    const struct elf_file *file, const char *root, bool is_spared)
{
	choose_callees(library, module, file, root, is_spared);
	if (library->has_budget && !is_spared &&
	    (module->callee_count || !module->hooks.places.count) &&
	    !(library->spares_marks && (module->plan->has_marks || library->has_marked_program)))
		group_exits(library, module);
	choose_probes(library, module);
}

bool library_may_drop(struct library *library, const struct callee *callee)
{
	const struct callee_detail *detail = callee->detail;

	return !(callee->traits & ~(TRAIT_IMPORT | TRAIT_HAS_VALUES | TRAIT_JUMPS | TRAIT_LOOPS)) &&
	       (callee->is_of_language ? library->has_budget : !!callee->module->site_groups) &&
	       !(library->choice->go_function && callee->name &&
		 strcmp(callee->name, library->choice->go_function) == 0) &&
	       !(detail && (detail->marks.rules || detail->probe.size)) &&
	       !choice_names(library->choice,
			     &(struct function){ callee->name, callee->address,
						 .aliases = callee->aliases },
			     callee->module->plan->path);
}

void library_drop(struct library *library, struct callee *callee, uint64_t now_ns)
{
	SCOPED char *name = demangle_function(callee->name, callee->module->plan->path,
					      callee->address, NAME_MANGLED);
	const struct event note = { &schema_dropped,
				    now_ns,
				    0,
				    (uint32_t)callee->module->first_pid,
				    EVENT_NO_CPU,
				    0,
				    { value_of_text(name) } };

	callee->is_dropped = library->has_new_drops = true;
	/* It may not have been called, or a filter may have hidden all its calls so far. */
	extent_write_dropped(library->pipeline, library_name_callee(library, callee, NULL), now_ns);
	if (callee->calls)
		pipeline_event(library->pipeline, &note);
}

void library_tell_untraced(struct library *library, pid_t pid, const char *path, const char *reason)
{
	char *what = string_format("the calls of %s", path);
	const struct event loss = event_loss((uint32_t)pid, clock_now_ns(), 0, 0, what, reason);

	pipeline_event(library->pipeline, &loss);
	free(what);
}

void library_tell_language_untraced(struct library *library, const struct known_module *module,
				    const char *path, const char *reason)
{
	SCOPED char *what =
		string_format("%s's functions in %s", module->runtime.language->name, path);

	library_tell_untraced(library, module->first_pid, what, reason);
}

static void free_module(void *pointer)
{
	struct known_module *module = pointer;

	plan_destroy(module->plan);
	free(module->function_callees);
	free(module->site_groups);
	free(module->idle_code);
	free(module->site_needs);
	free(module->jumps_by_target.items);
	free(module->function_groups);
	free(module->exports.items);
	symbol_table_free(&module->symbols);
	call_sites_destroy(module->call_sites);
	free(module->variables);
	free(module->import_callees);
	free(module->hooks.places.items);
	free(module);
}

void library_free(struct library *library)
{
	map_free(&library->modules, free_module);
	map_free(&library->skipped, NULL);
	map_free(&library->unseen_ends, NULL);
	map_free(&library->span_sites, free);
	map_free(&library->language_functions, NULL);
	map_free(&library->span_targets, NULL);
	series_free(&library->counters);
	ARRAY_EACH(callee, library->callees) {
		detail_destroy(callee->detail);
		if (callee->named) {
			free(callee->named->name);
			free(callee->named->target);
		}
		free(callee->named);
	}
	free(library->callees.items);
	free(library->exit_groups.items);
	free(library->probes.items);
	type_names_free(&library->type_names);
}
