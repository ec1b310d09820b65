/* Recognises V8, by the constants that Node exports for its debuggers. */
#include <stdio.h>

#include "base/text.h"
#include "language/language.h"
#include "language/node/layout.h"
#include "language/node/places.h"

#define PREFIX "v8dbg_"
#define VERSION_SYMBOL "_ZN2v88internal7Version6m"
#define AT(member) offsetof(struct v8_layout, member)

/* What those leave out. A release of Node keeps its V8 for life. */
static const struct {
	uint16_t minor;
	struct v8_layout layout;
} versions[] = {
	{ 3,
	  { .major = 11,
	    .isolate_exit = 384,
	    .isolate_entry = 416,
	    .isolate_fast_call = 232,
	    .code_inlining = 16,
	    .code_positions = 24,
	    .code_instructions = 40,
	    .code_bytes = 56,
	    .bytecode_positions = 32,
	    .last_function_type = 2082 } },
	{ 4,
	  { .major = 12,
	    .isolate_exit = 272,
	    .isolate_entry = 424,
	    .isolate_fast_call = 240,
	    .code_inlining = 8,
	    .code_positions = 16,
	    .bytecode_positions = 24 } },
	{ 6,
	  { .major = 13,
	    .isolate_exit = 320,
	    .isolate_entry = 472,
	    .isolate_fast_call = 296,
	    .code_inlining = 8,
	    .code_positions = 16,
	    .bytecode_positions = 24 } },
	{ 6,
	  { .major = 14,
	    .isolate_exit = 328,
	    .isolate_entry = 480,
	    .isolate_fast_call = 304,
	    .code_inlining = 8,
	    .code_positions = 16,
	    .bytecode_positions = 24 } },
};

/* Each is the start of a name. Of two for one member, the later wins. */
static const struct {
	size_t member;
	const char *name;
} constants[] = {
	{ AT(map_type), "class_Map__instance_type__" },
	{ AT(function_shared), "class_JSFunction__shared__" },
	{ AT(shared_name), "class_SharedFunctionInfo__name_or_scope_info__" },
	{ AT(shared_script), "class_SharedFunctionInfo__script_" },
	{ AT(shared_flags), "class_SharedFunctionInfo__flags__" },
	{ AT(stream_bytes), "class_InstructionStream__instruction_start__" },
	{ AT(code_instructions), "class_Code__instruction_start__" },
	{ AT(code_bytes), "class_Code__instruction_size__" },
	{ AT(bytecode_bytes), "class_BytecodeArray__data__" },
	{ AT(inlining_functions), "DeoptimizationDataLiteralArrayIndex" },
	{ AT(inlining_own), "DeoptimizationDataSharedFunctionInfoIndex" },
	{ AT(inlining_own), "DeoptimizationDataWrappedSharedFunctionInfoIndex" },
	{ AT(inlining_calls), "DeoptimizationDataInliningPositionsIndex" },
	{ AT(scope_variables), "scopeinfo_idx_first_vars" },
	{ AT(entry_kind), "frametype_EntryFrame" },
	{ AT(construct_entry_kind), "frametype_ConstructEntryFrame" },
	{ AT(function_type), "type_JSFunction__" },
	{ AT(last_function_type), "LastJSFunctionType" },
	{ AT(shared_type), "type_SharedFunctionInfo__" },
	{ AT(scope_type), "type_ScopeInfo__" },
	{ AT(script_type), "type_Script__" },
	{ AT(stream_type), "type_InstructionStream__" },
	{ AT(bytecode_type), "type_BytecodeArray__" },
	{ AT(positions_type), "type_ByteArray__" },
	{ AT(positions_type), "type_TrustedByteArray__" },
};

struct finds {
	const struct elf_file *file;
	uint16_t major, minor, pointer_bytes, values[COUNT_OF(constants)];
};

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	struct finds *finds = context;
	const char *name = symbol->name;

	if (!symbol->is_defined ||
	    !(text_starts_with(name, PREFIX) || text_starts_with(name, VERSION_SYMBOL)))
		return;

	struct cursor bytes = elf_file_at(finds->file, symbol->address);
	const uint16_t value = (uint16_t)cursor_unsigned(&bytes, sizeof(uint32_t));

	if (strcmp(name, VERSION_SYMBOL "ajor_E") == 0)
		finds->major = value;
	else if (strcmp(name, VERSION_SYMBOL "inor_E") == 0)
		finds->minor = value;
	else if (strcmp(name, PREFIX "TaggedSize") == 0)
		finds->pointer_bytes = value;
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (text_starts_with(name + strlen(PREFIX), constants[i].name))
			finds->values[i] = value;
}

static bool complete(struct v8_layout *layout, const struct finds *finds)
{
	bool is_whole = finds->pointer_bytes == WORD_BYTES;
	uint16_t value;

	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (finds->values[i])
			memcpy((char *)layout + constants[i].member, &finds->values[i],
			       sizeof(value));
	for (size_t i = 0; i < COUNT_OF(constants); i++) {
		memcpy(&value, (char *)layout + constants[i].member, sizeof(value));
		is_whole &= value != 0;
	}
	layout->code_start = elf_file_layout(finds->file)->code.start;
	layout->code_end = elf_file_layout(finds->file)->code.end;
	return is_whole && (layout->stream_bytes == 16 || layout->stream_bytes == 32);
}

static bool recognise(const struct elf_file *file, const char *path,
		      struct language_runtime *runtime)
{
	struct finds finds = { file };

	(void)path;
	if (!language_is_exported(file, PREFIX "SmiTag"))
		return false;
	elf_file_each_symbol(file, note_symbol, &finds);
	if (finds.major)
		snprintf(runtime->version, sizeof(runtime->version), "with V8 %u.%u",
			 finds.major % 100, finds.minor % 100);
	runtime->is_alone = true;
	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		struct v8_layout layout = versions[i].layout;

		if (layout.major != finds.major || versions[i].minor != finds.minor)
			continue;
		runtime->is_known = complete(&layout, &finds);
		memcpy(runtime->layout, &layout, sizeof(layout));
	}
	return true;
}

static bool owns_symbol(const char *symbol)
{
	return text_starts_with(symbol, "_ZN4node5Start");
}

_Static_assert(sizeof(struct v8_layout) <= LANGUAGE_LAYOUT_WORDS * sizeof(uint64_t), "it fits");

const struct language node_language = {
	.name = "Node",
	.versions = "20, 22, 24 and 26",
	.program = "node",
	.recognise = recognise,
	.owns_symbol = owns_symbol,
	.read_place = v8_places_read,
};
