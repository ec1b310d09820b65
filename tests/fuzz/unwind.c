/* An ELF file's unwind tables and landing pads, and the plan that is made from them and its code.
 */
#include "symbol/unwind.h"

#include "fuzz.h"
#include "language/language.h"
#include "source/calls/plan/planner.h"
#include "symbol/dwarf_image.h"
#include "symbol/go_unwind.h"
#include "symbol/plt_stubs.h"

enum {
	FUNCTION_LIMIT = 64
};

static bool read_word(const void *context, uint64_t address, uint64_t *word)
{
	(void)context;
	*word = address * 3;
	return address % 5;
}

static void take_pad(void *context, uint64_t address)
{
	(void)context, (void)address;
}

static void read_for_stacks(const struct elf_file *file)
{
	struct symbol_table stubs = { 0 };
	struct fde_table table = { 0 };
	struct buffer storage = { 0 };

	plt_stubs_read(&stubs, file, NULL);
	ARRAY_EACH(stub, stubs.symbols)
		plt_stub_pushed_bytes(file, stub, stub->address + stub->size / 2);
	fde_table_read_debug(&table, dwarf_section_read(file, ".debug_frame", &storage));
	for (size_t i = 0; i < MIN(table.fdes.count, FUNCTION_LIMIT); i++)
		unwind_is_outermost(&table.fdes.items[i], table.fdes.items[i].start);
	free(table.fdes.items);
	buffer_free(&storage);
	symbol_table_free(&stubs);
}

static void read_go(const struct elf_file *file)
{
	struct go_table *table = go_table_open(file);
	struct source_frame frames[FUNCTION_LIMIT];
	struct go_function function;

	language_recognise_any(file, "absent");
	for (size_t i = 0; table && i < FUNCTION_LIMIT && go_table_function(table, i, &function);
	     i++) {
		const uint64_t middle = (function.code.start + function.code.end) / 2;

		if (go_table_frames(table, middle, frames, COUNT_OF(frames)))
			go_table_flags(table, function.name, frames[0].running.file);
		go_unwind_step(table, &function, middle, &(struct unwind_memory){ read_word },
			       &(struct unwind_registers){ { [CFI_STACK_POINTER] = 4096 } });
	}
	go_table_close(table);
}

void fuzz_unwind(struct cursor input)
{
	const size_t size = cursor_left(&input);
	struct fde_table table = { 0 };
	struct elf_file *file;

	if (!size || elf_file_open_memory(memory_copy(input.at, size), size, &file) < 0)
		return;
	fde_table_read(&table, file);
	for (size_t i = 0; i < MIN(table.fdes.count, FUNCTION_LIMIT); i++) {
		const struct fde *fde = &table.fdes.items[i];
		struct unwind_registers registers = { { [CFI_STACK_POINTER] = 4096 } };

		fde_each_landing_pad(fde, file, take_pad, NULL);
		for (uint64_t part = 0; part < 3; part++)
			unwind_step(fde, fde->start + fde->size / 2 * part,
				    &(struct unwind_memory){ read_word }, &registers);
	}
	free(table.fdes.items);
	read_for_stacks(file);
	read_go(file);
	plan_destroy(plan_create(file, &(struct plan_request){ "absent", "/absent",
							       .is_executable = size % 4 != 0,
							       .wants_functions = size % 8 != 0,
							       .starts_profiling = true,
							       .takes_values = size % 2 }));
	elf_file_close(file);
}
