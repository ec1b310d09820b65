#include "view/tui/task_window.h"

#include <inttypes.h>

#include "base/text.h"

static void put_title(const struct window *window, struct window_line *line)
{
	(void)window;
	buffer_put_text(&line->text, "Key Shows");
}

static const char *text_of(const struct window *window, uint32_t item)
{
	return ((const struct task_window *)window)->choices.items[item].text;
}

static void put_row(const struct window *window, struct window_row row, struct window_line *line)
{
	const struct task_window *menu = (const struct task_window *)window;
	const struct task_choice *choice = &menu->choices.items[row.item];

	buffer_printf(&line->text, " %c  %s%s",
		      choice->key == 'G' && choice != menu->chosen ? ' ' : choice->key,
		      choice->key == 'G' ? "call graph of " : "", choice->text);
}

/* A process's first thread comes first. */
static int by_process(const void *left, const void *right)
{
	const struct task *a = ((const struct task_chunks *)left)->task,
			  *b = ((const struct task_chunks *)right)->task;

	return a->pid != b->pid ? COMPARE(a->pid, b->pid)
				: COMPARE(a->tid - a->pid, b->tid - b->pid);
}

static void add_tasks(struct task_window *menu, const char *kind, uint32_t id,
		      struct task_chunks *tasks, size_t count)
{
	SCOPED char *name = text_escaped(tasks->task->name);

	ARRAY_PUSH(menu->choices,
		   (struct task_choice){ string_format("%s %" PRIu32 ": %s", kind, id, name), 'G',
					 tasks, count });
}

static void add_processes(struct task_window *menu, size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		const struct task *task = menu->tasks[first].task;

		while (end < count && menu->tasks[end].task->pid == task->pid)
			end++;
		if (!task_is_machine(task->tid))
			add_tasks(menu, "process", task->pid, &menu->tasks[first], end - first);
		for (size_t i = first; end - first > 1 && i < end; i++)
			add_tasks(menu, "thread", menu->tasks[i].task->tid, &menu->tasks[i], 1);
	}
}

static void add_key(struct task_window *menu, int key, const char *text)
{
	ARRAY_PUSH(menu->choices, (struct task_choice){ string_copy(text), key });
}

void task_window_open(struct task_window *menu, const struct screen *screen,
		      const struct reading *reading, const struct graph_model *all)
{
	static const struct window_type type = {
		.name = "sessions",
		.put_title = put_title,
		.put_row = put_row,
		.text_of = text_of,
	};
	const struct task_list tasks = reading_tasks(reading);

	menu->window = (struct window){ &type, screen };
	ARRAY_EACH(root, all->roots) {
		SCOPED char *name = graph_model_root_name(all, &reading->labels, *root);
		char *text = string_format("session #%zu: %s", menu->choices.count + 1, name);

		ARRAY_PUSH(menu->choices, (struct task_choice){ text, 'G', .root = *root });
	}
	if (tasks.count > 1) {
		menu->tasks = memory_copy(tasks.items, tasks.count * sizeof(*tasks.items));
		qsort(menu->tasks, tasks.count, sizeof(*menu->tasks), by_process);
		add_processes(menu, tasks.count);
	}
	add_key(menu, 'R', "report");
	add_key(menu, 'I', "info");
	add_key(menu, 'h', "help");
	add_key(menu, 'q', "quit");
	menu->chosen = menu->choices.items;
	window_list_all(&menu->window, menu->choices.count);
}

void task_window_close(struct task_window *menu)
{
	window_close(&menu->window);
	ARRAY_EACH(choice, menu->choices)
		free(choice->text);
	free(menu->choices.items);
	free(menu->tasks);
}
