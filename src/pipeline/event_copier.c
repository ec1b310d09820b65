#include "pipeline/event_copier.h"

#include "event/stack.h"

uint32_t event_copier_module(struct event_copier *copier, uint32_t id)
{
	uintptr_t moved = (uintptr_t)map_get(&copier->modules, id);

	if (!moved && id) {
		moved = pipeline_module(copier->pipeline, catalog_module(copier->from, id));
		map_put(&copier->modules, id, (void *)moved);
	}
	return (uint32_t)moved;
}

uint32_t event_copier_function(struct event_copier *copier, uint32_t id)
{
	uintptr_t moved = (uintptr_t)map_get(&copier->functions, id);

	if (!moved && id) {
		struct function function = copier->from->functions.items[id];

		function.module = event_copier_module(copier, function.module);
		moved = pipeline_function(copier->pipeline, &function);
		map_put(&copier->functions, id, (void *)moved);
	}
	return (uint32_t)moved;
}

uint32_t event_copier_task(struct event_copier *copier, uint32_t tid)
{
	const struct task *task = map_get(&copier->from->tasks_by_tid, tid);
	const uint32_t base = copier->id_base;

	if (task)
		pipeline_task(copier->pipeline,
			      &(struct task){ base + tid, base + task->pid,
					      task->parent_pid ? base + task->parent_pid : 0,
					      task->name });
	return base + tid;
}

struct schema *event_copier_schema(struct event_copier *copier, uint64_t key,
				   const struct schema *schema, bool *is_new)
{
	struct schema *copy = map_get(&copier->schemas, key);

	if (is_new)
		*is_new = !copy;
	if (!copy)
		map_put(&copier->schemas, key,
			copy = pipeline_keep_schema(copier->pipeline, schema));
	return copy;
}

void event_copier_event(struct event_copier *copier, struct event *event)
{
	struct stack_frame frame;

	copier->stack.size = 0;
	for (struct cursor stack = stack_of(event); stack_next_frame(&stack, copier->from, &frame);)
		stack_put_frame(&copier->stack,
				(struct stack_frame){ event_copier_function(copier, frame.function),
						      frame.offset });
	event->stack = (struct value){ copier->stack.size, (const char *)copier->stack.data };
	event->tid = event_copier_task(copier, event->tid);
	event->time_ns += (uint64_t)copier->offset_ns;
}

void event_copier_free(struct event_copier *copier)
{
	map_free(&copier->modules, NULL);
	map_free(&copier->functions, NULL);
	map_free(&copier->schemas, NULL);
	buffer_free(&copier->stack);
}
