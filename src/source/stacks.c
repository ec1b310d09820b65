#include "source/stacks.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/number.h"
#include "base/text.h"
#include "event/stack.h"
#include "symbol/demangle.h"

struct snapshot {
	uint64_t start;
	struct cursor bytes;
	bool *was_short; /* for the latest read */
};

static uint64_t start_of(const struct place *place)
{
	return place->symbol ? place->symbol->address
	       : place->fde  ? place->fde->start
			     : place->address;
}

static uint32_t function_id(struct stacks *stacks, const struct place *place)
{
	struct mapped_file *file = place->file ? place->file : &stacks->unknown;
	const uint64_t start = start_of(place);
	uint32_t id = (uint32_t)(uintptr_t)map_get(&file->function_ids, start);

	if (id)
		return id;
	if (!file->module_id && place->file)
		file->module_id = store_writer_module(
			stacks->writer,
			&(struct module){ file->path,
					  file->elf ? elf_file_build_id(file->elf) : "" });
	id = store_writer_function(stacks->writer,
				   &(struct function){ place->symbol ? place->symbol->name : "",
						       start, file->module_id,
						       place->is_kernel ? FUNCTION_KERNEL : 0,
						       place->symbol ? place->symbol->size : 0 });
	map_put(&file->function_ids, start, (void *)(uintptr_t)id);
	return id;
}

static void add_inlined(struct stacks *stacks, const struct place *place)
{
	const char *const *names = place_inlined(place);
	size_t count = 0;

	while (names[count])
		count++;
	while (count-- > 0) {
		uint32_t id =
			(uint32_t)(uintptr_t)map_get(&stacks->inlined_ids, (uintptr_t)names[count]);

		if (!id) {
			id = store_writer_function(stacks->writer,
						   &(struct function){ names[count], place->address,
								       place->file->module_id,
								       FUNCTION_INLINED });
			map_put(&stacks->inlined_ids, (uintptr_t)names[count],
				(void *)(uintptr_t)id);
		}
		stack_put_frame(&stacks->frames, (struct stack_frame){ id });
	}
}

/* A return address may lie just past the function that made the call. */
static struct place add_frame(struct stacks *stacks, uint32_t pid, uint64_t address, bool is_return)
{
	const struct place place = address_spaces_find(stacks->spaces, pid, address - is_return);
	const struct stack_frame frame = { function_id(stacks, &place),
					   place.address + is_return - start_of(&place) };

	add_inlined(stacks, &place);
	stack_put_frame(&stacks->frames, frame);
	return place;
}

static bool is_tracing_code(const struct place *place)
{
	static const char *const prefixes[] = { "bpf_prog_",	"bpf_trace_run", "__bpf_trace_",
						"__traceiter_", "perf_trace_",	 "trace_call_bpf",
						"bpf_get_stack" };

	for (size_t i = 0; place->symbol && i < COUNT_OF(prefixes); i++)
		if (text_starts_with(place->symbol->name, prefixes[i]))
			return true;
	return false;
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

/* Code with no frame pointer leaves other things in the chain. */
static void add_user_frames(struct stacks *stacks, uint32_t pid, struct cursor frames)
{
	for (bool is_first = true; cursor_left(&frames) >= sizeof(uint64_t); is_first = false) {
		const uint64_t address = cursor_unsigned(&frames, sizeof(address));
		const struct place place =
			address_spaces_find(stacks->spaces, pid, address - !is_first);

		if (!is_first && (!place.is_code || place.is_kernel))
			return;
		add_frame(stacks, pid, address, !is_first);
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
	*snapshot->was_short = bytes.failed;
	return !bytes.failed;
}

/* For code with no tables, such as a JIT's. */
static bool follow_frame_pointer(const struct snapshot *snapshot,
				 struct unwind_registers *registers)
{
	uint64_t *values = registers->values;
	const uint64_t frame = values[CFI_RBP];
	const bool is_above = frame >= values[CFI_RSP];

	values[CFI_RSP] = frame + 2 * sizeof(frame);
	return is_above && read_word(snapshot, frame, &values[CFI_RBP]) &&
	       read_word(snapshot, frame + sizeof(frame), &values[CFI_RETURN_ADDRESS]);
}

/* Returns whether the stack goes on past what was taken of it. */
static bool unwind(struct stacks *stacks, uint32_t pid, const struct stack_sample *sample)
{
	struct unwind_registers registers = sample->registers;
	bool was_short = false;
	const struct snapshot snapshot = { registers.values[CFI_RSP], sample->memory, &was_short };
	const uint64_t *address = &registers.values[CFI_RETURN_ADDRESS];
	bool is_return = false;

	for (size_t depth = 0; depth < STACK_FRAME_LIMIT; depth++) {
		const struct place place = add_frame(stacks, pid, *address, is_return);

		if (place.fde ? !unwind_step(place.fde, place.address,
					     &(struct unwind_memory){ read_word, &snapshot },
					     &registers)
			      : !follow_frame_pointer(&snapshot, &registers))
			return place.fde && was_short;
		is_return = !place.fde || !place.fde->is_signal_frame;

		const struct place caller =
			address_spaces_find(stacks->spaces, pid, *address - is_return);

		if (!caller.is_code || caller.is_kernel)
			return false;
	}
	return true;
}

static void mark_cut(struct stacks *stacks)
{
	if (!stacks->cut_id)
		stacks->cut_id =
			store_writer_function(stacks->writer, &(struct function){ "[truncated]" });
	stack_put_frame(&stacks->frames, (struct stack_frame){ stacks->cut_id });
}

void stacks_add_to(struct stacks *stacks, uint32_t pid, const struct stack_sample *sample,
		   struct event *event)
{
	stacks->frames.size = 0;
	add_kernel_frames(stacks, pid, sample->kernel_frames, event->schema->class == EVENT_SAMPLE);
	if (sample->has_registers && !cursor_left(&sample->user_frames) &&
	    unwind(stacks, pid, sample) && event->schema->class == EVENT_SAMPLE)
		mark_cut(stacks);
	add_user_frames(stacks, pid, sample->user_frames);
	for (struct cursor rest = sample->branches;
	     cursor_left(&rest) >= sizeof(struct perf_branch_entry);) {
		struct cursor entry = cursor_take(&rest, sizeof(struct perf_branch_entry));
		const uint64_t from = cursor_unsigned(&entry, sizeof(from));

		if (from)
			add_frame(stacks, pid, from, false);
	}
	event->stack = (struct value){ stacks->frames.size, (const char *)stacks->frames.data };
}

void stacks_add_kernel_to(struct stacks *stacks, struct cursor frames, struct event *event)
{
	stacks->frames.size = 0;
	add_kernel_frames(stacks, 0, frames, true);
	buffer_put(&stacks->frames, event->stack.text, event->stack.number);
	event->stack = (struct value){ stacks->frames.size, (const char *)stacks->frames.data };
}

static struct value symbol_text(struct buffer *text, const struct place *place)
{
	text->size = 0;
	if (place->symbol) {
		char *name = demangle_function(place->symbol->name, "", 0, NAME_SIMPLE);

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
			const struct place place = address_spaces_find(
				stacks->spaces, pid, cursor_unsigned(&branches, sizeof(uint64_t)));

			stack_put_frame(&stacks->frames,
					(struct stack_frame){ function_id(stacks, &place),
							      place.address - start_of(&place) });
		}
		event->values[0].number |= (cursor_unsigned(&branches, sizeof(uint64_t)) & 1) << i;
	}
	event->stack = (struct value){ stacks->frames.size, (const char *)stacks->frames.data };
}

void stacks_free(struct stacks *stacks)
{
	map_free(&stacks->inlined_ids, NULL);
	map_free(&stacks->unknown.function_ids, NULL);
	buffer_free(&stacks->frames);
	buffer_free(&stacks->function);
	buffer_free(&stacks->place);
}
