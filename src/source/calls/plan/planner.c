#include "source/calls/plan/planner.h"

#include "base/text.h"
#include "source/calls/plan/survey.h"
#include "symbol/sdt.h"

/* Compilers of C check no limit of the stack, but a few instructions may look as if they did. */
#define STACK_CHECK_LIMIT 8

/* A stub must reach the whole module, and needs room beside it. */
#define SHARE_OF_REACH(bytes) ((bytes) / 4 * 3)

static const char *const counting_marks[] = { "mcount", "_mcount", "__fentry__", NULL };
static const char *const profile_marks[] = { "__cyg_profile_func_enter", "__cyg_profile_func_exit",
					     NULL };
/* Calls that the start files and the compiler add. */
static const char *const hidden_imports[] = { "__libc_start_main",
					      "__cxa_finalize",
					      "__gmon_start__",
					      "_mcleanup",
					      "_ITM_registerTMCloneTable",
					      "_ITM_deregisterTMCloneTable",
					      NULL };
static const char *const never_return[] = { "abort",
					    "exit",
					    "_exit",
					    "__assert_fail",
					    "__stack_chk_fail",
					    "__cxa_throw",
					    "__cxa_rethrow",
					    "_Unwind_Resume",
					    "longjmp",
					    "siglongjmp",
					    "__longjmp_chk",
					    NULL };
static const char *const memory_readers[] = { "memcpy",	      "memmove",       "memcmp",
					      "__memcpy_chk", "__memmove_chk", NULL };

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	struct survey *survey = context;

	if (!symbol->is_defined || !elf_range_holds(survey->plan->code, symbol->address) ||
	    elf_file_at(survey->file, symbol->address).failed)
		return;
	survey->exports_functions |= symbol->is_function && symbol->rank;
	if (symbol->name[0] != '_' || symbol->name[1] == 'Z')
		return;
	if (strcmp(symbol->name, "_mcount") == 0)
		survey->mcount = symbol->address;
	else if (strcmp(symbol->name, "__fentry__") == 0)
		survey->fentry = symbol->address;
	else if (strcmp(symbol->name, profile_marks[0]) == 0)
		survey->profile_enter = symbol->address;
	else if (strcmp(symbol->name, profile_marks[1]) == 0)
		survey->profile_exit = symbol->address;
}

static void note_import(void *context, const struct elf_import *import)
{
	struct survey *survey = context;
	struct plan *plan = survey->plan;
	const bool counts = text_is_one_of(import->name, counting_marks);
	const bool profiles = text_is_one_of(import->name, profile_marks);

	plan->has_marks |= counts || profiles;
	ARRAY_PUSH(plan->imports,
		   (struct planned_import){
			   .name = string_copy(import->name),
			   .slot = import->slot,
			   .definition = import->definition,
			   .serves_others = import->is_canonical,
			   .is_taken = import->is_canonical,
			   .reads_memory = text_is_one_of(import->name, memory_readers),
			   .never_returns = text_is_one_of(import->name, never_return),
			   .mark = counts || profiles ? MARK_CALL : MARK_NONE,
			   .traits = TRAIT_IMPORT | functions_traits_of(import->name),
			   /* Only libc's profile functions, which do nothing, have a version. */
			   .is_removable = counts || import->is_versioned,
			   .is_hidden = text_is_one_of(import->name, hidden_imports) ||
					plan_is_libweft_import(import->name),
		   });
}

DEFINE_ORDER(by_slot, struct planned_import, slot)

struct probe_search {
	struct survey *survey;
	const struct plan_request *request;
};

static void note_probe(void *context, const struct sdt_probe *probe)
{
	const struct probe_search *search = context;
	const struct plan_request *request = search->request;

	if (request->wants_probe &&
	    request->wants_probe(request->context, probe->provider, probe->name))
		ARRAY_PUSH(search->survey->plan->probes,
			   (struct planned_probe){
				   string_format("%s:%s", probe->provider, probe->name),
				   probe->address, probe->semaphore });
	else
		survey_set(search->survey, BYTE_PINNED, probe->address, 1);
}

/* Code that another runtime has made, known by what it does. */
static const char *judge_module(const struct survey *survey, const struct plan_request *request)
{
	/* weft's runtime would overflow such stacks, and V8 also copies such code. */
	if (survey->stack_checks >= STACK_CHECK_LIMIT)
		return "its code manages stacks of its own";
	if (survey->starts_mode)
		return "its code runs in streaming mode, which the runtime's syscalls would end";
	/* Nothing can call into it as into a library, so its loader reads its code, as Mono does.
	 */
	if (!request->is_executable && survey->plan->functions.count &&
	    !survey->exports_functions && !survey->fdes.fdes.count)
		return "it holds another runtime's compiled code";
	return NULL;
}

static void survey_file(struct survey *survey, const struct plan_request *request)
{
	static const char *const linkage_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct plan *plan = survey->plan;
	bool has_nop_marks = false;

	survey->bytes = memory_zeroed(plan->code.end - plan->code.start, sizeof(*survey->bytes));
	for (size_t i = 0; i < COUNT_OF(linkage_sections); i++)
		elf_file_section(survey->file, linkage_sections[i], &survey->linkage_tables[i]);
	for (const char *const *name = plan_nop_mark_sections; *name; name++)
		has_nop_marks |= !elf_file_section(survey->file, *name, NULL).failed;
	elf_file_each_import(survey->file, note_import, survey);
	ARRAY_SORT(plan->imports, by_slot);
	sdt_each_probe(survey->file, note_probe, &(struct probe_search){ survey, request });

	const bool is_wanted =
		plan->probes.count || request->hooks ||
		(!request->skips_functions && (request->is_executable || request->wants_functions ||
					       plan->has_marks || has_nop_marks));

	if (is_wanted) {
		survey->go = request->takes_go ? go_table_open(survey->file) : NULL;
		plan->has_go = survey->go;
		elf_file_each_symbol(survey->file, note_symbol, survey);
		functions_list(survey, request);
		scan_module(survey);
	}
	hooks_plan(survey, request);
	if (!is_wanted && (plan->is_libc || plan->loader_state || plan->starts_threads))
		callers_plan(survey);
	else if (!is_wanted && request->starts_profiling)
		callers_plan_init(survey);
	plan->refusal = is_wanted ? judge_module(survey, request) : NULL;
	if (plan->refusal) {
		plan_drop_functions(plan);
	} else if (is_wanted) {
		functions_judge(survey, has_nop_marks);
		plan->has_language_sites =
			request->hooks && sites_place_language(survey, request->hooks);
		go_functions_plan(survey);
		sites_plan(survey);
	}
	sites_assign(plan);
}

struct plan *plan_create(const struct elf_file *file, const struct plan_request *request)
{
	const struct elf_layout *layout = elf_file_layout(file);
	struct plan *plan = memory_zeroed(1, sizeof(*plan));
	struct survey survey = { .file = file,
				 .plan = plan,
				 .takes_values = request->takes_values,
				 .takes_stacks = request->takes_stacks };
	struct elf_range link;

	plan->path = string_copy(request->path);
	plan->soname = string_copy(layout->soname);
	plan->build_id = string_copy(elf_file_build_id(file));
	plan->loaded = layout->loaded;
	plan->code = layout->code;
	plan->is_libc = text_starts_with(layout->soname, "libc.");
	plan->starts_threads = text_starts_with(layout->soname, "libstdc++.");
	plan->is_static_executable = request->is_executable && !layout->has_interpreter;
	plan->traces_itself = (request->is_executable || strstr(layout->soname, "san.")) &&
			      plan_glance_at(file).traces_itself;
	ARRAY_EACH(segment, layout->segments)
		if (segment->address == layout->code.start)
			plan->code_offset = segment->offset;
	elf_file_section(file, SPAN_CODE_SECTION, &plan->libweft);
	plan->span_link = elf_file_section(file, SPAN_LINK_SECTION, &link).failed ? 0 : link.start;
	if (request->is_executable || request->wants_functions)
		plan->refusal = plan_refuses_runtime(file, request->takes_go);
	if (layout->has_text_relocations)
		plan->refusal = "the loader relocates its code";
	if (layout->loaded.end - layout->loaded.start > SHARE_OF_REACH(DATA_REACH_BYTES) ||
	    layout->code.end - layout->code.start > SHARE_OF_REACH(JUMP_REACH_BYTES))
		plan->refusal = "it is too big for a jump to cross";
	if (!plan->refusal && layout->code.end > layout->code.start)
		survey_file(&survey, request);
	free(survey.fdes.fdes.items);
	go_table_close(survey.go);
	free(survey.facts);
	free(survey.bytes);
	free(survey.spots.items);
	return plan;
}
