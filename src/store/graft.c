#include "store/graft.h"

#include "event/stack.h"

uint32_t graft_module(struct graft *graft, uint32_t id)
{
	uintptr_t moved = (uintptr_t)map_get(&graft->modules, id);

	if (!moved && id) {
		moved = store_writer_module(graft->writer, catalog_module(graft->from, id));
		map_put(&graft->modules, id, (void *)moved);
	}
	return (uint32_t)moved;
}

uint32_t graft_function(struct graft *graft, uint32_t id)
{
	uintptr_t moved = (uintptr_t)map_get(&graft->functions, id);

	if (!moved && id) {
		struct function function = graft->from->functions.items[id];

		function.module = graft_module(graft, function.module);
		moved = store_writer_function(graft->writer, &function);
		map_put(&graft->functions, id, (void *)moved);
	}
	return (uint32_t)moved;
}

uint32_t graft_task(struct graft *graft, uint32_t tid)
{
	const struct task *task = map_get(&graft->from->tasks_by_tid, tid);
	const uint32_t base = graft->id_base;

	if (task)
		store_writer_task(graft->writer,
				  &(struct task){ base + tid, base + task->pid,
						  task->parent_pid ? base + task->parent_pid : 0,
						  task->name });
	return base + tid;
}

struct schema *graft_schema(struct graft *graft, uint64_t key, const struct schema *schema,
			    bool *is_new)
{
	struct schema *copy = map_get(&graft->schemas, key);

	if (is_new)
		*is_new = !copy;
	if (!copy)
		map_put(&graft->schemas, key,
			copy = store_writer_keep_schema(graft->writer, schema));
	return copy;
}

void graft_event(struct graft *graft, struct event *event)
{
	struct stack_frame frame;

	graft->stack.size = 0;
	for (struct cursor stack = stack_of(event); stack_next_frame(&stack, graft->from, &frame);)
		stack_put_frame(&graft->stack,
				(struct stack_frame){ graft_function(graft, frame.function),
						      frame.offset });
	event->stack = (struct value){ graft->stack.size, (const char *)graft->stack.data };
	event->tid = graft_task(graft, event->tid);
	event->time_ns += (uint64_t)graft->offset_ns;
}

void graft_free(struct graft *graft)
{
	map_free(&graft->modules, NULL);
	map_free(&graft->functions, NULL);
	map_free(&graft->schemas, NULL);
	buffer_free(&graft->stack);
}
