#include "source/calls/inject/open_frames.h"

#include "source/calls/plan/modules.h"
#include "symbol/unwind.h"

enum {
	FRAME_LIMIT = 4096
};

struct unwind_module {
	struct elf_file *file;
	struct fde_table fdes;
	const struct known_module *known;
	uint64_t bias;
};

struct unwind_tables {
	ARRAY(struct unwind_module) modules;
};

struct unwind_tables *unwind_tables_read(struct library *library, pid_t pid,
					 const struct proc_maps *maps)
{
	struct unwind_tables *tables = memory_zeroed(1, sizeof(*tables));

	ARRAY_EACH(mapping, maps->mappings) {
		struct unwind_module module = { 0 };

		if (mapping->is_private_code && mapping->inode)
			module.known = modules_find(library, pid, mapping);

		const int fd = module.known && modules_bias(module.known, mapping, &module.bias)
				       ? proc_open_mapped(pid, mapping)
				       : -1;

		if (fd < 0 || elf_file_open(fd, &module.file) < 0)
			continue;
		fde_table_read(&module.fdes, module.file);
		ARRAY_PUSH(tables->modules, module);
	}
	return tables;
}

void unwind_tables_destroy(struct unwind_tables *tables)
{
	if (!tables)
		return;
	ARRAY_EACH(module, tables->modules) {
		free(module->fdes.fdes.items);
		elf_file_close(module->file);
	}
	free(tables->modules.items);
	free(tables);
}

static const struct unwind_module *module_at(const struct unwind_tables *tables, uint64_t address)
{
	ARRAY_EACH(module, tables->modules)
		if (elf_range_holds(module->known->plan->code, address - module->bias))
			return module;
	return NULL;
}

static uint32_t callee_at(const struct unwind_module *module, uint64_t address)
{
	const struct plan *plan = module->known->plan;
	const struct planned_function *function = plan_function_at(plan, address - module->bias);

	return function ? module->known->function_callees[function - plan->functions.items] : 0;
}

static bool read_word(const void *remote, uint64_t address, uint64_t *word)
{
	return remote_read(remote, address, word, sizeof(*word)) == 0;
}

/* Replaces the registers with the caller's, and returns the slot; or returns 0. */
static uint64_t step_out(const struct unwind_module *module, const struct remote *remote,
			 uint64_t address, bool is_return, struct unwind_registers *registers)
{
	const struct fde *fde = fde_table_find(&module->fdes, address - module->bias);
	const struct unwind_memory memory = { read_word, remote };

	if (!fde || fde->is_signal_frame)
		return 0;
	if ((is_return ||
	     !unwind_step_by_code(module->file, fde, address - module->bias, &memory, registers)) &&
	    !unwind_step(fde, address - module->bias, &memory, registers))
		return 0;
	return registers->values[CFI_STACK_POINTER] - sizeof(uint64_t);
}

static size_t unwind(const struct unwind_tables *tables, const struct remote *remote,
		     const struct registers *r, struct open_frame *found)
{
	struct unwind_registers registers = unwind_registers_of(r);
	size_t count = 0;

	for (size_t depth = 0; depth < FRAME_LIMIT; depth++) {
		const uint64_t address = registers.values[CFI_RETURN_ADDRESS] - (depth > 0);
		const struct unwind_module *module = module_at(tables, address);
		const uint64_t slot =
			module ? step_out(module, remote, address, depth > 0, &registers) : 0;

		if (!slot)
			break;
		if ((found[count].callee = callee_at(module, address)))
			found[count++].slot = slot;
	}
	return count;
}

struct open_frames open_frames_find(const struct unwind_tables *tables, const struct tracee *tracee)
{
	SCOPED struct open_frame *found = memory_zeroed(FRAME_LIMIT, sizeof(*found));
	struct open_frames frames = { 0 };

	ARRAY_EACH(thread, tracee->threads)
		for (size_t i = unwind(tables, &tracee->remote, &thread->registers, found);
		     i-- > 0;)
			ARRAY_PUSH(frames.all, (struct open_frame){ thread->tid, found[i].callee,
								    found[i].slot });
	return frames;
}

void open_frames_give(struct open_frames *frames)
{
	const uint64_t now_ns = clock_now_ns();
	struct nester *nester = NULL;

	ARRAY_EACH(frame, frames->all) {
		if (frame == frames->all.items || frame->tid != frame[-1].tid)
			nester = arena_early_nester(frames->arena, frames->pid, frame->tid);
		nester_add_found(nester, frame->callee, frame->slot, now_ns);
	}
	free(frames->all.items);
	*frames = (struct open_frames){ 0 };
}
