#include "source/stacks.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "arch/idioms.h"
#include "base/number.h"
#include "base/text.h"
#include "event/stack.h"
#include "symbol/demangle.h"
#include "symbol/go_unwind.h"
#include "symbol/machine_frames.h"
#include "symbol/plt_stubs.h"

enum {
	ENTRY_CODE_BYTES = 128,
	OWN_DEPTH = 3
};

struct snapshot {
	uint64_t start;
	struct cursor bytes;
};

static struct place find_code(struct stacks *stacks, uint32_t pid, uint64_t address)
{
	const struct place place = address_spaces_find(stacks->spaces, pid, address);

	if (place.jit_miss && !stacks->listens_to_jits) {
		stacks->listens_to_jits = true;
		address_spaces_listen(stacks->spaces, (struct jit_listener){ frame_names_rename_jit,
									     stacks->pipeline });
	}
	return place;
}

/* A return address may lie just past the function that made the call. */
static struct place add_frame(struct stacks *stacks, uint32_t pid, uint64_t address, bool is_return)
{
	const struct place place = find_code(stacks, pid, address - is_return);
	const size_t start = stacks->frames.size;

	frame_names_put(&stacks->names, stacks->pipeline, &place, is_return, &stacks->frames);
	if (stacks->is_merging)
		stack_merge_note(&stacks->merge, &place, start, stacks->frames.size);
	return place;
}

/* Names the function when it is first needed. */
static void add_stand_in(struct stacks *stacks, uint32_t *id, const char *name, uint32_t flags)
{
	if (!*id)
		*id = pipeline_function(stacks->pipeline,
					&(struct function){ name, .flags = flags });
	stack_put_frame(&stacks->frames, (struct stack_frame){ *id });
}

/* The whole sample is weft's overhead, whatever it called or was called from. */
static void mark_own(struct stacks *stacks)
{
	stacks->frames.size = stacks->merge.frames.count = 0;
	stacks->is_merging = stacks->ends_at_jit = false;
	add_stand_in(stacks, &stacks->own_id, "[weft]", FUNCTION_OF_WEFT);
}

bool stacks_is_own(const struct stacks *stacks, const struct event *sample)
{
	struct cursor stack = stack_of(sample);

	return stacks->own_id && cursor_varint(&stack) == stacks->own_id;
}

/* The runtime calls nothing but the vDSO, so only the innermost frames can be its own. */
static bool is_own_code(const struct stacks *stacks, uint64_t *address, size_t depth)
{
	return depth < OWN_DEPTH && *address && stacks->own_code && stacks->own_code->origin &&
	       !(*address = stacks->own_code->origin(stacks->own_code->context, *address));
}

static bool is_tracing_code(const struct place *place)
{
	static const char *const prefixes[] = { "bpf_prog_",	 "bpf_trace_run",
						"__bpf_trace_",	 "__traceiter_",
						"perf_trace_",	 "trace_call_bpf",
						"bpf_get_stack", NULL };

	return place->symbol && text_starts_with_any(place->symbol->name, prefixes);
}

static void add_kernel_frames(struct stacks *stacks, uint32_t pid, struct cursor frames,
			      bool is_sample)
{
	for (bool is_first = true; cursor_left(&frames) >= sizeof(uint64_t); is_first = false) {
		const uint64_t address = cursor_unsigned(&frames, sizeof(address));
		const struct place place = address_spaces_find(stacks->spaces, pid, address);

		if (is_sample || !is_tracing_code(&place))
			add_frame(stacks, pid, address, !is_first);
		else
			stacks->frames.size = 0;
	}
}

/* A JIT's code has no unwind tables, and nor has that which is built into V8. */
static bool meets_jit(const struct stacks *stacks, uint32_t pid, uint64_t address)
{
	if (!stacks->ends_at_jit)
		return false;

	const struct place place = address_spaces_find(stacks->spaces, pid, address);

	return !place.fde && !place.is_stub;
}

static const struct elf_file *code_of(const struct place *place)
{
	return place->is_code && !place->file->is_stale ? place->file->elf : NULL;
}

static uint64_t unchained_return(const struct place *place, const struct stack_sample *sample)
{
	struct cfi_row row = { 0 };

	if (!MACHINE_CHAIN_REGISTERS || !code_of(place))
		return 0;
	if (!place->is_stub &&
	    !frame_row_from_code(code_of(place), place->fde, place->address, &row)) {
		if (!place->fde)
			return 0;
		row = fde_row_at(place->fde, place->address);
	}
	return frame_unchained_return(&row, &sample->registers);
}

/* Code with no frame pointer leaves other things in the chain. */
static void add_user_frames(struct stacks *stacks, uint32_t pid, const struct stack_sample *sample)
{
	struct cursor frames = sample->user_frames;
	uint64_t unchained = 0;

	for (bool is_first = true; unchained || cursor_left(&frames) >= sizeof(uint64_t);
	     is_first = false) {
		const uint64_t address =
			unchained ? unchained
				  : frame_plain_address(cursor_unsigned(&frames, sizeof(address)));
		const struct place place =
			address_spaces_find(stacks->spaces, pid, address - !is_first);

		if ((!is_first && (!place.is_code || place.is_kernel)) ||
		    meets_jit(stacks, pid, address - !is_first))
			return;
		add_frame(stacks, pid, address, !is_first);
		unchained = is_first ? unchained_return(&place, sample) : 0;
	}
}

static bool read_word(const void *context, uint64_t address, uint64_t *word)
{
	const struct snapshot *snapshot = context;
	struct cursor bytes = snapshot->bytes;

	cursor_take(&bytes, address - snapshot->start);

	const uint64_t found = cursor_unsigned(&bytes, sizeof(found));

	if (!bytes.failed)
		*word = found;
	return !bytes.failed;
}

/* For code with no tables, such as a JIT's. */
static bool follow_frame_pointer(const struct snapshot *snapshot,
				 struct unwind_registers *registers)
{
	uint64_t *values = registers->values;
	const uint64_t frame = values[CFI_FRAME_POINTER];
	const bool is_above = frame >= values[CFI_STACK_POINTER];

	values[CFI_STACK_POINTER] = frame + 2 * sizeof(frame);
	if (!is_above || !read_word(snapshot, frame, &values[CFI_FRAME_POINTER]) ||
	    !read_word(snapshot, frame + sizeof(frame), &values[CFI_RETURN_ADDRESS]))
		return false;
	values[CFI_RETURN_ADDRESS] = frame_plain_address(values[CFI_RETURN_ADDRESS]);
	return true;
}

/* The code at the entry point of a loader, or of musl's programs, has no tables. */
static bool is_entry_code(const struct place *place)
{
	const struct elf_file *file = place->file ? place->file->elf : NULL;
	const uint64_t entry = file ? elf_file_layout(file)->entry : 0;

	return entry && !place->fde && place->address - entry < ENTRY_CODE_BYTES &&
	       (!place->symbol || !place->symbol->size || place->symbol->address == entry);
}

static bool find_go(const struct place *place, struct go_function *function)
{
	return place->is_code && place->file->go && !place->file->is_stale &&
	       go_table_find(place->file->go, place->address, function);
}

/* Returns whether they reach the outermost frame. */
static bool add_returns(struct stacks *stacks, uint32_t pid, struct cursor addresses)
{
	struct go_function last = { 0 };

	while (cursor_left(&addresses) >= sizeof(uint64_t) && !last.is_outermost) {
		const uint64_t address = cursor_unsigned(&addresses, sizeof(address));
		const struct place place = address_spaces_find(stacks->spaces, pid, address - 1);

		if (!place.is_code || place.is_kernel)
			return false;
		add_frame(stacks, pid, address, true);
		last.is_outermost = find_go(&place, &last) && last.is_outermost;
	}
	return last.is_outermost;
}

/* The code that returns from a signal's handler has no tables in musl, or in Arm's vDSO. */
static bool is_bare_signal_return(const struct place *place, bool is_return)
{
	static const uint64_t stops[] = { 0, SIGNAL_RETURN_BYTES - SYSCALL_BYTES,
					  SIGNAL_RETURN_BYTES };

	for (size_t i = 0; !place->fde && code_of(place) && i < (is_return ? 1 : COUNT_OF(stops));
	     i++)
		if (idiom_is_signal_return(
			    elf_file_at(code_of(place), place->address + is_return - stops[i])))
			return true;
	return false;
}

/* How the unwinder came to a frame. */
enum arrival {
	BY_INTERRUPT,
	BY_RETURN,
	BY_CHAIN, /* of frame pointers, which may not give the stack pointer exactly */
	BY_NO_WAY
};

static enum arrival step_out(const struct snapshot *snapshot, const struct place *place,
			     enum arrival arrival, struct unwind_registers *registers)
{
	const struct unwind_memory memory = { read_word, snapshot };
	const struct fde *fde = place->fde;

	if (is_bare_signal_return(place, arrival != BY_INTERRUPT))
		return frame_leave_signal(&memory, registers) ? BY_INTERRUPT : BY_NO_WAY;
	/* Not every linker writes tables for its stubs. */
	if (place->is_stub) {
		const uint64_t pushed =
			plt_stub_pushed_bytes(place->file->elf, place->symbol, place->address);

		return frame_leave_entry(&memory, pushed, registers) ? BY_RETURN : BY_NO_WAY;
	}
	if (arrival == BY_INTERRUPT && code_of(place) &&
	    unwind_step_by_code(code_of(place), fde, place->address, &memory, registers))
		return BY_RETURN;
	if (!fde)
		return follow_frame_pointer(snapshot, registers) ? BY_CHAIN : BY_NO_WAY;
	if (arrival == BY_CHAIN) {
		const struct cfi_row row = fde_row_at(fde, place->address);

		frame_find_stack_pointer(&row, registers);
	}
	return !unwind_step(fde, place->address, &memory, registers) ? BY_NO_WAY
	       : fde->is_signal_frame				     ? BY_INTERRUPT
								     : BY_RETURN;
}

/* Returns whether it reached the outermost frame. */
static bool unwind(struct stacks *stacks, uint32_t pid, const struct stack_sample *sample)
{
	struct unwind_registers registers = sample->registers;
	const struct snapshot snapshot = { registers.values[CFI_STACK_POINTER], sample->memory };
	uint64_t *address = &registers.values[CFI_RETURN_ADDRESS];
	enum arrival arrival = BY_INTERRUPT;

	for (size_t depth = 0; depth < STACK_FRAME_LIMIT; depth++) {
		const bool is_return = arrival != BY_INTERRUPT;

		if (is_own_code(stacks, address, depth)) {
			mark_own(stacks);
			return true;
		}
		if (meets_jit(stacks, pid, *address - is_return))
			return true;

		const struct place place = add_frame(stacks, pid, *address, is_return);
		struct go_function function;

		if (find_go(&place, &function)) {
			const enum go_step step = go_unwind_step(
				place.file->go, &function, place.address,
				&(struct unwind_memory){ read_word, &snapshot }, &registers);

			if (step != GO_STEPPED)
				return step == GO_OUTERMOST ||
				       add_returns(stacks, pid,
						   named_walk_returns(
							   sample->walk,
							   registers.values[CFI_FRAME_POINTER]));
			arrival = go_was_called(&function) ? BY_RETURN : BY_INTERRUPT;
			continue;
		}
		/* A frame pointer of 0 ends a chain, but other code may leave 0 in the register. */
		if (is_entry_code(&place) ||
		    (arrival == BY_CHAIN && !place.fde && !registers.values[CFI_FRAME_POINTER]))
			return true;
		arrival = step_out(&snapshot, &place, arrival, &registers);
		if (arrival == BY_NO_WAY)
			return place.fde && unwind_is_outermost(place.fde, place.address);
		if (stacks->is_merging)
			stacks->merge.frames.items[depth].top =
				registers.values[CFI_STACK_POINTER] - snapshot.start;

		const struct place caller = address_spaces_find(
			stacks->spaces, pid, *address - (arrival != BY_INTERRUPT));

		if (!caller.is_code || caller.is_kernel)
			return place.fde && !*address;
		/* No call comes before that code, so it is named by its own address. */
		if (arrival != BY_INTERRUPT && is_bare_signal_return(&caller, true))
			arrival = BY_INTERRUPT;
	}
	return false;
}

void stacks_add_to(struct stacks *stacks, uint32_t pid, const struct stack_sample *sample,
		   struct event *event)
{
	const bool has_walk = sample->walk && sample->walk->frames.count;

	stacks->frames.size = 0;
	add_kernel_frames(stacks, pid, sample->kernel_frames, event->schema->class == EVENT_SAMPLE);
	stacks->ends_at_jit = has_walk && sample->walk->language->read_place;
	stacks->is_merging = has_walk && !stacks->ends_at_jit;

	/* One frame stands for all of the collector's. */
	const bool is_folded = stacks->ends_at_jit && (sample->walk->flags & WALK_COLLECTS) &&
			       !stacks->merge.keeps_runtimes,
		   unwinds = sample->has_registers && !cursor_left(&sample->user_frames) &&
			     !is_folded,
		   is_whole = unwinds && unwind(stacks, pid, sample);

	if (!is_folded)
		add_user_frames(stacks, pid, sample);
	for (struct cursor rest = sample->branches;
	     cursor_left(&rest) >= sizeof(struct perf_branch_entry);) {
		struct cursor entry = cursor_take(&rest, sizeof(struct perf_branch_entry));
		const uint64_t from = cursor_unsigned(&entry, sizeof(from));

		if (from)
			add_frame(stacks, pid, from, false);
	}
	if (stacks->is_merging)
		stack_merge_finish(&stacks->merge, sample->walk, is_whole, &stacks->frames);
	for (size_t i = 0; has_walk && stacks->ends_at_jit && i < sample->walk->frames.count; i++)
		stack_put_frame(&stacks->frames,
				(struct stack_frame){ sample->walk->frames.items[i].function });
	if (unwinds && !is_whole && !stacks->ends_at_jit &&
	    !(stacks->is_merging && (sample->walk->flags & WALK_IS_CUT)))
		add_stand_in(stacks, &stacks->cut_id, "[truncated]", 0);
	stacks->is_merging = stacks->ends_at_jit = false;
	event->stack = (struct value){ stacks->frames.size, (const char *)stacks->frames.data };
}

void stacks_add_returns_to(struct stacks *stacks, uint32_t pid, struct cursor addresses,
			   struct event *event)
{
	stacks->frames.size = 0;
	if (!add_returns(stacks, pid, addresses) && stacks->frames.size)
		add_stand_in(stacks, &stacks->cut_id, "[truncated]", 0);
	event->stack = (struct value){ stacks->frames.size, (const char *)stacks->frames.data };
}

static void add_user_part(struct stacks *stacks, struct event *event)
{
	buffer_put(&stacks->frames, event->stack.text, event->stack.number);
	event->stack = (struct value){ stacks->frames.size, (const char *)stacks->frames.data };
}

/* A BPF program's own name does not show that it traces. What runs it does. */
static bool runs_tracer(const struct stacks *stacks, struct cursor frames)
{
	while (stacks->own_code && cursor_left(&frames) >= sizeof(uint64_t)) {
		const struct place place = address_spaces_find(
			stacks->spaces, 0, cursor_unsigned(&frames, sizeof(uint64_t)));

		if (is_tracing_code(&place)
			    ? !text_starts_with(place.symbol->name, "bpf_prog_")
			    : place.symbol && strcmp(place.symbol->name, BREAKPOINT_HANDLER) == 0)
			return true;
	}
	return false;
}

void stacks_add_kernel_to(struct stacks *stacks, struct cursor frames, struct event *event)
{
	stacks->frames.size = 0;
	if (runs_tracer(stacks, frames)) {
		mark_own(stacks);
		event->stack.number = 0;
	} else {
		add_kernel_frames(stacks, 0, frames, true);
	}
	add_user_part(stacks, event);
}

void stacks_add_bare_kernel_to(struct stacks *stacks, struct event *event)
{
	stacks->frames.size = 0;
	add_stand_in(stacks, &stacks->kernel_id, "[kernel]", FUNCTION_KERNEL);
	add_user_part(stacks, event);
}

static struct value symbol_text(struct buffer *text, const struct place *place)
{
	text->size = 0;
	if (place->symbol && place->symbol->name[0]) {
		const char *symbol = place->symbol->name;
		char *name = text_ends_with(symbol, PLT_SUFFIX)
				     ? plt_stub_demangle(symbol, NAME_SIMPLE)
				     : demangle_function(symbol, "", 0, NAME_SIMPLE);

		buffer_printf(text, "%s+0x%" PRIx64, name, place->address - place->symbol->address);
		free(name);
	}
	return value_of_text(buffer_string(text));
}

void stacks_describe_fault(struct stacks *stacks, uint32_t pid, uint64_t ip, uint64_t address,
			   struct event *event)
{
	static const char kinds[][2][3] = { { "?.", "?k" }, { "d.", "dk" }, { "x.", "xk" } };
	const struct place code = address_spaces_find(stacks->spaces, pid, ip),
			   data = address_spaces_find(stacks->spaces, pid, address);
	struct value *values = event->values;

	values[FAULT_IP].number = ip;
	values[FAULT_FUNCTION] = symbol_text(&stacks->function, &code);
	values[FAULT_MODULE] = value_of_text(code.file ? code.file->path : "");
	values[FAULT_ADDRESS].number = address;
	values[FAULT_MAPPING] = value_of_text(data.file ? data.file->path : "");
	if (!symbol_text(&stacks->place, &data).number)
		number_put_hex(&stacks->place, data.offset);
	values[FAULT_PLACE] = value_of_text(buffer_string(&stacks->place));
	values[FAULT_KIND] = value_of_text(kinds[data.file ? 1 + data.is_code : 0]
						[data.file ? data.is_kernel : code.is_kernel]);
}

void stacks_describe_branches(struct stacks *stacks, uint32_t pid, struct cursor branches,
			      struct event *event)
{
	stacks->frames.size = event->values[0].number = 0;
	for (unsigned i = 0; i < 64 && cursor_left(&branches) >= sizeof(struct perf_branch_entry);
	     i++) {
		for (int end = 0; end < 2; end++) {
			const struct place place = find_code(
				stacks, pid, cursor_unsigned(&branches, sizeof(uint64_t)));

			stack_put_frame(&stacks->frames,
					(struct stack_frame){
						frame_names_function(&stacks->names,
								     stacks->pipeline, &place),
						place.address - place_function_start(&place) });
		}
		event->values[0].number |= (cursor_unsigned(&branches, sizeof(uint64_t)) & 1) << i;
	}
	event->stack = (struct value){ stacks->frames.size, (const char *)stacks->frames.data };
}

void stacks_free(struct stacks *stacks)
{
	if (stacks->listens_to_jits)
		address_spaces_stop_listening(stacks->spaces);
	stack_merge_free(&stacks->merge);
	frame_names_free(&stacks->names);
	buffer_free(&stacks->frames);
	buffer_free(&stacks->function);
	buffer_free(&stacks->place);
}
