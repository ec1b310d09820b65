#include "source/ftrace/frames.h"

#include "base/text.h"
#include "pipeline/step_writer.h"
#include "symbol/symbol_table.h"

struct kernel_function {
	struct function function;
	struct marks marks;
	uint32_t number, store_id;
};

struct open_call {
	uint64_t start_ns;
	const struct kernel_function *function;
	uint32_t depth;
};

struct kernel_task {
	ARRAY(struct open_call) stack;
	struct step_filter *filter;
	struct step_writer out;
	uint64_t now_ns;
	bool is_admitted; /* its outermost frame is */
};

struct kernel_frames {
	struct kernel_frames_options options;
	struct step_rules rules;
	struct symbol_table symbols;
	struct map by_address, tasks;
	ARRAY(struct kernel_function *) functions;
	uint32_t module;
};

struct kernel_frames *kernel_frames_create(const struct kernel_frames_options *options)
{
	struct kernel_frames *frames = memory_zeroed(1, sizeof(*frames));

	frames->options = *options;
	frames->rules = (struct step_rules){
		.shows_all_of_kernel = true,
		.shortest_ns = options->shortest_ns,
		.given = RULE_KERNEL |
			 (options->rules ? options->rules->given & RULE_KERNEL_FILTER : 0)
	};
	symbol_table_add_kernel(&frames->symbols, options->symbols_path);
	symbol_table_sort(&frames->symbols);
	frames->module =
		pipeline_module(options->sink->pipeline, &(struct module){ "[kernel]", "" });
	return frames;
}

static bool is_own_work(const char *name)
{
	static const char *const prefixes[] = {
		"syscall_trace_enter", "syscall_exit_work", "syscall_exit_to_user_mode_prepare",
		"__bpf_trace_",	       "bpf_trace_run",	    "perf_trace_run_bpf_submit"
	};

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

static const struct kernel_function *function_at(struct kernel_frames *frames, uint64_t address)
{
	struct kernel_function *found = map_get(&frames->by_address, address);

	if (found)
		return found;

	const struct symbol *symbol = symbol_table_before(&frames->symbols, address);

	found = memory_zeroed(1, sizeof(*found));
	found->function =
		(struct function){ symbol ? symbol->name : "", symbol ? symbol->address : address,
				   frames->module, FUNCTION_KERNEL };
	found->number = (uint32_t)frames->functions.count;
	found->marks.rules = RULE_KERNEL;
	if (frames->options.rules)
		found->marks = function_rules_match(
			frames->options.rules,
			&(struct candidate){ &found->function, found->function.name, "" }, NULL);
	found->marks.rules &= ~(uint32_t)(RULE_BACKTRACE | RULES_THAT_SWITCH);
	if (frames->options.hides_own_work && is_own_work(found->function.name))
		found->marks.rules |= RULE_NOTRACE;
	ARRAY_PUSH(frames->functions, found);
	map_put(&frames->by_address, address, found);
	return found;
}

static void emit(const struct kernel_frames *frames, struct kernel_task *task, enum step_kind kind,
		 const struct open_call *call)
{
	struct pipeline *pipeline = frames->options.sink->pipeline;

	if (!task->is_admitted)
		return;

	const struct step given = { task->now_ns, call->start_ns, call->function->number, 0,
				    (uint8_t)kind };
	const struct batch passed =
		step_filter_put(task->filter, given, &call->function->marks, (struct cursor){ 0 });

	for (size_t i = 0; i < passed.count && passed.steps[i].kind != STEP_STILL_OPEN; i++) {
		struct step step = passed.steps[i];
		struct kernel_function *function = frames->functions.items[step.function];

		if (!function->store_id)
			function->store_id = pipeline_function(pipeline, &function->function);
		step.function = function->store_id;
		step_writer_put(&task->out, pipeline, &step, 1);
	}
}

static void pop(const struct kernel_frames *frames, struct kernel_task *task, enum step_kind kind)
{
	emit(frames, task, kind, &task->stack.items[--task->stack.count]);
}

void kernel_frames_take(struct kernel_frames *frames, uint32_t tid, uint64_t time_ns, bool is_entry,
			uint64_t address, uint32_t depth)
{
	struct kernel_task *task = map_get(&frames->tasks, tid);

	if (!task) {
		map_put(&frames->tasks, tid, task = memory_zeroed(1, sizeof(*task)));
		task->filter = step_filter_create(&frames->rules);
		task->out.encoder = (struct call_encoder){ .tid = tid, .class = CALLS_OF_KERNEL };
	}
	while (task->stack.count &&
	       task->stack.items[task->stack.count - 1].depth >= (uint64_t)depth + !is_entry)
		pop(frames, task, STEP_LEAVE);
	task->now_ns = MAX(task->now_ns, time_ns);
	if (!is_entry && task->stack.count &&
	    task->stack.items[task->stack.count - 1].depth == depth)
		pop(frames, task, STEP_RETURN);
	if (!is_entry || task->stack.count == STEP_DEPTH_LIMIT)
		return;
	if (!task->stack.count)
		task->is_admitted =
			event_sink_admits(frames->options.sink, tid, time_ns, UINT64_MAX);
	ARRAY_PUSH(task->stack,
		   (struct open_call){ task->now_ns, function_at(frames, address), depth });
	emit(frames, task, STEP_ENTER, &task->stack.items[task->stack.count - 1]);
}

void kernel_frames_leave_all(struct kernel_frames *frames)
{
	MAP_EACH(struct kernel_task, task, frames->tasks)
		while (task->stack.count)
			pop(frames, task, STEP_LEAVE);
}

static void finish_task(const struct kernel_frames *frames, struct kernel_task *task)
{
	while (task->stack.count)
		pop(frames, task, STEP_STILL_OPEN);
	step_writer_finish(&task->out, frames->options.sink->pipeline);
	step_filter_destroy(task->filter);
	free(task->stack.items);
	free(task);
}

void kernel_frames_flush(struct kernel_frames *frames)
{
	struct map busy = { 0 };

	MAP_EACH(struct kernel_task, task, frames->tasks) {
		call_encoder_flush(&task->out.encoder, frames->options.sink->pipeline);
		if (task->stack.count)
			map_put(&busy, task->out.encoder.tid, task);
		else
			finish_task(frames, task);
	}
	map_free(&frames->tasks, NULL);
	frames->tasks = busy;
}

void kernel_frames_destroy(struct kernel_frames *frames)
{
	if (!frames)
		return;
	MAP_EACH(struct kernel_task, task, frames->tasks)
		finish_task(frames, task);
	map_free(&frames->tasks, NULL);
	map_free(&frames->by_address, free);
	symbol_table_free(&frames->symbols);
	free(frames->functions.items);
	free(frames);
}
