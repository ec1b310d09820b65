#include "source/heap/unwind_rules.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "arch/idioms.h"
#include "base/duration.h"
#include "event/clock.h"
#include "event/stack.h"
#include "source/calls/read/arena_file.h"
#include "source/heap/caller_rules.h"
#include "source/stacks.h"

enum {
	FRAME_ID_UNKNOWN = RT_FRAME_ID_CUT + 1,
	FRAME_ID_SIGNAL
};

struct unwind_rules {
	struct symbol_options options;
	struct stacks stacks;
	struct map maps_keys;	     /* by pid: that of the question for which they were read */
	ARRAY(struct buffer) frames; /* by id */
	struct map ids;		     /* by the hash of the frame */
	bool has_told_hidden;
};

/* Takes the frame. */
static uint32_t number_frame(struct unwind_rules *rules, struct buffer frame)
{
	const uint64_t key = XXH3_64bits(frame.data, frame.size);
	const uint32_t known = (uint32_t)(uintptr_t)map_get(&rules->ids, key);

	if (known || rules->frames.count > RT_FRAME_ID_MASK) {
		buffer_free(&frame);
		return known ? known : FRAME_ID_UNKNOWN;
	}
	map_put(&rules->ids, key, (void *)(uintptr_t)rules->frames.count);
	ARRAY_PUSH(rules->frames, frame);
	return (uint32_t)rules->frames.count - 1;
}

static void add_marker(struct unwind_rules *rules, const char *name)
{
	struct buffer frame = { 0 };

	stack_put_frame(&frame,
			(struct stack_frame){ pipeline_function(
				rules->stacks.pipeline, &(struct function){ .name = name }) });
	number_frame(rules, frame);
}

struct unwind_rules *unwind_rules_create(struct pipeline *pipeline)
{
	struct unwind_rules *rules = memory_zeroed(1, sizeof(*rules));

	rules->options = (struct symbol_options){ .is_live = true,
						  .timeout_ns = NS_PER_S,
						  .is_this_kernel = true,
						  .finds_inlined = true,
						  .reads_jit_maps = true };
	rules->stacks.pipeline = pipeline;
	rules->stacks.names.skips_lines = true;
	rules->stacks.spaces = address_spaces_create(&rules->options);
	ARRAY_PUSH(rules->frames, (struct buffer){ 0 });
	add_marker(rules, "[truncated]");
	add_marker(rules, "[unknown]");
	add_marker(rules, "[signal]");
	return rules;
}

void unwind_rules_destroy(struct unwind_rules *rules)
{
	if (!rules)
		return;
	ARRAY_EACH(frame, rules->frames)
		buffer_free(frame);
	free(rules->frames.items);
	map_free(&rules->ids, NULL);
	map_free(&rules->maps_keys, NULL);
	stacks_free(&rules->stacks);
	address_spaces_destroy(rules->stacks.spaces);
	free(rules);
}

/* The ids in a ring are the process's own word, so they count only if that task maps the arena. */
static bool read_maps(struct unwind_rules *rules, const struct frame_question *question)
{
	const uint32_t pid = (uint32_t)question->pid;
	struct proc_maps maps = { 0 };
	struct proc_task task;
	struct stat arena;
	const bool is_read = fstat(question->arena_fd, &arena) == 0 &&
			     proc_task_read(question->tid, &task) == 0 &&
			     task.pid == question->pid &&
			     proc_maps_read(&maps, question->tid) == 0 &&
			     arena_find_runtime(&maps, arena.st_ino);

	if (is_read) {
		map_put(&rules->maps_keys, pid, (void *)(uintptr_t)(question->maps_key | 1));
		address_spaces_clear(rules->stacks.spaces, pid);
		ARRAY_EACH(mapping, maps.mappings)
			if (mapping->is_private_code)
				address_spaces_map(rules->stacks.spaces, pid, mapping);
	}
	proc_maps_free(&maps);
	return is_read;
}

static bool find_place(struct unwind_rules *rules, const struct frame_question *question,
		       uint64_t address, struct place *place)
{
	const uint32_t pid = (uint32_t)question->pid;

	if ((uintptr_t)map_get(&rules->maps_keys, pid) == (question->maps_key | 1) &&
	    (*place = address_spaces_find(rules->stacks.spaces, pid, address)).is_code)
		return true;
	if (!read_maps(rules, question))
		return false;
	*place = address_spaces_find(rules->stacks.spaces, pid, address);
	return true;
}

/* The offsets are left out, so all the calls in one function are one frame. */
static uint32_t name_frame(struct unwind_rules *rules, pid_t pid, uint64_t address)
{
	const struct catalog *catalog = pipeline_catalog(rules->stacks.pipeline);
	struct event event = { &schema_sample };
	struct buffer named = { 0 };
	struct stack_frame frame;

	stacks_add_to(
		&rules->stacks, (uint32_t)pid,
		&(struct stack_sample){ .user_frames = cursor_over(&address, sizeof(address)) },
		&event);
	for (struct cursor stack = stack_of(&event); stack_next_frame(&stack, catalog, &frame);)
		stack_put_frame(&named, (struct stack_frame){ frame.function });
	return number_frame(rules, named);
}

static void tell_hidden(struct unwind_rules *rules, pid_t tid)
{
	const struct event loss = event_loss((uint32_t)tid, clock_now_ns(), 0, 0, "stacks",
					     "the process hides its memory");

	if (!rules->has_told_hidden)
		pipeline_event(rules->stacks.pipeline, &loss);
	rules->has_told_hidden = true;
}

union rt_unwind_rule unwind_rules_answer(struct unwind_rules *rules,
					 const struct frame_question *question)
{
	/* A return address may lie just past the function that made the call. */
	const bool is_return = !(question->address & RT_ADDRESS_IS_EXACT);
	const uint64_t address = (question->address - is_return) & ~RT_ADDRESS_IS_EXACT;
	/* With nothing better, as in the code of a JIT, follow the frame pointer. */
	union rt_unwind_rule rule = RT_FRAME_POINTER_RULE;
	struct place place;

	if (!find_place(rules, question, address, &place)) {
		tell_hidden(rules, question->tid);
		return (union rt_unwind_rule){ .id = FRAME_ID_UNKNOWN };
	}
	if (!place.is_code)
		return (union rt_unwind_rule){ 0 };

	const struct elf_file *file = place.file->is_stale ? NULL : place.file->elf;

	if (file && idiom_is_signal_return(elf_file_at(file, place.address + is_return)))
		return (union rt_unwind_rule){ .id = FRAME_ID_SIGNAL, .cfa = RT_CFA_SIGNAL };
	if (file && is_return && !caller_rule_follows_call(file, place.address + 1))
		return (union rt_unwind_rule){ 0 };
	if (place.fde)
		rule = caller_rule_from_table(place.fde, place.address);
	else if (file)
		caller_rule_from_code(file, place.address + is_return, is_return, &rule);
	rule.id = name_frame(rules, question->pid, address) & RT_FRAME_ID_MASK;
	return rule;
}

void unwind_rules_forget_process(struct unwind_rules *rules, pid_t pid)
{
	if (!map_remove(&rules->maps_keys, (uint32_t)pid))
		return;
	address_spaces_clear(rules->stacks.spaces, (uint32_t)pid);
	address_spaces_end_thread(rules->stacks.spaces, (uint32_t)pid);
}

void unwind_rules_put_frame(const struct unwind_rules *rules, uint32_t id, struct buffer *stack)
{
	const struct buffer *frame =
		&rules->frames.items[id < rules->frames.count ? id : FRAME_ID_UNKNOWN];

	buffer_put(stack, frame->data, frame->size);
}
