/* Recognises a Go program. Its frames are the machine's, so symbol/go_table.c names them. */
#include "arch/insn.h"
#include "language/go/types.h"
#include "language/language.h"
#include "symbol/go_file.h"

/* An assembly function's wrapper has its name too, and comes later. */
static struct elf_range code_of(const struct go_table *table, const char *name)
{
	struct go_function function;

	for (size_t i = 0; go_table_function(table, i, &function); i++)
		if (strcmp(function.name, name) == 0)
			return function.code;
	return (struct elf_range){ 0 };
}

static bool keeps_arguments(struct cursor bytes, const struct insn *insn)
{
	struct register_use use;

	return insn->kind == INSN_NOP || insn->effect != STACK_UNTOUCHED ||
	       (insn->is_lea && insn->base == BASE_STACK) ||
	       (insn->kind == INSN_PLAIN && insn_register_use(bytes, &use) && !use.changed);
}

/*
 * The kernel works a branch out by itself. To run most other instructions it takes a second trap,
 * which in a virtual machine costs ten times as much.
 */
static uint64_t place_probe(const struct elf_file *file, struct elf_range code)
{
	struct insn insn;

	for (uint64_t at = code.start;
	     at < code.end && insn_decode(elf_file_at(file, at), at, &insn); at = insn_end(&insn)) {
		if (insn.kind == INSN_BRANCH)
			return at;
		if (!keeps_arguments(elf_file_at(file, at), &insn))
			break;
	}
	return code.start;
}

/* Its address and its length are the only words of data that this function loads. */
static uint64_t find_goroutines(const struct go_table *table, const struct elf_file *file)
{
	const struct elf_range code = code_of(table, "runtime.forEachG");
	uint64_t last = 0;
	struct insn insn;

	for (uint64_t at = code.start;
	     at < code.end && insn_decode(elf_file_at(file, at), at, &insn); at = insn_end(&insn)) {
		if (!insn.is_load || insn.base != BASE_PC)
			continue;
		if (last)
			return MAX(last, insn.target) - MIN(last, insn.target) == WORD_BYTES
				       ? MIN(last, insn.target)
				       : 0;
		last = insn.target;
	}
	return 0;
}

static bool read_runtime(const struct go_table *table, const struct elf_file *file,
			 struct language_runtime *runtime)
{
	const struct elf_range park = code_of(table, "runtime.park_m"),
			       sleep = code_of(table, "runtime.gopark"),
			       change = code_of(table, "runtime.systemstack_switch");
	const uint64_t probed[LANGUAGE_PROBE_COUNT] = {
		place_probe(file, code_of(table, "runtime.casgstatus")),
		place_probe(file, code_of(table, "runtime.stopTheWorldWithSema")),
		place_probe(file, code_of(table, "runtime.startTheWorldWithSema"))
	};
	struct go_layout layout = { park.start, park.end,  change.start,
				    change.end, probed[1], probed[2] };
	struct go_function function;

	if (!park.start || !change.start || !probed[1] || !probed[2] ||
	    !go_table_find(table, probed[0], &function) || !go_types_read(table, file, &layout))
		return false;
	layout.return_address = (uint16_t)go_table_frame_bytes(table, &function, probed[0]);
	layout.sleep_start = sleep.start;
	layout.sleep_end = sleep.end;
	layout.goroutines = find_goroutines(table, file);
	memcpy(runtime->probed, probed, sizeof(probed));
	memcpy(runtime->layout, &layout, sizeof(layout));
	return true;
}

static bool recognise(const struct elf_file *file, const char *path,
		      struct language_runtime *runtime)
{
	(void)path;
	if (!go_file_find_table(file))
		return false;

	struct go_table *table = go_table_open(file);

	runtime->is_known = table && read_runtime(table, file, runtime);
	go_table_close(table);
	return true;
}

_Static_assert(sizeof(struct go_layout) <= LANGUAGE_LAYOUT_WORDS * sizeof(uint64_t), "it fits");

const struct language go_language = {
	.name = "Go", .versions = "1.19 to 1.26", .is_compiled = true, .recognise = recognise
};
