/* Each is a struct reading_head, and then the strings of its kind, each with its terminator. */
#include "source/collect/readings.h"

#include "base/cursor.h"
#include "source/tasks/task_names.h"

struct reading_head {
	enum {
		READING_POINT,
		READING_LOSS,
		READING_TASK
	} kind;
	uint32_t tid;
	uint64_t time_ns;
	union {
		struct {
			uint64_t instance;
			double value;
		} point;
		struct {
			uint64_t spread_ns, count;
		} loss;
		uint32_t pid;
	};
};

static void put(struct buffer *readings, struct reading_head head, const char *const *texts)
{
	buffer_put(readings, &head, sizeof(head));
	for (; *texts; texts++)
		buffer_put(readings, *texts, strlen(*texts) + 1);
}

void readings_put_point(struct buffer *readings, struct series_owner owner, uint64_t time_ns,
			struct series_point point)
{
	put(readings,
	    (struct reading_head){ READING_POINT, owner.tid, time_ns,
				   .point = { owner.instance, point.value } },
	    (const char *const[]){ owner.scope, owner.group, point.name, point.unit, point.kind,
				   NULL });
}

void readings_put_loss(struct buffer *readings, uint64_t time_ns, uint64_t spread_ns,
		       uint64_t count, const char *what, const char *reason)
{
	put(readings,
	    (struct reading_head){ READING_LOSS, 0, time_ns, .loss = { spread_ns, count } },
	    (const char *const[]){ what, reason, NULL });
}

void readings_put_task(struct buffer *readings, const struct task *task)
{
	put(readings, (struct reading_head){ READING_TASK, task->tid, .pid = task->pid },
	    (const char *const[]){ task->name ? task->name : "", NULL });
}

static void write_point(struct series_writer *series, const struct reading_head *head,
			struct cursor *texts)
{
	struct series_owner owner = { .tid = head->tid, .instance = head->point.instance };
	struct series_point point = { .value = head->point.value };

	owner.scope = cursor_terminated(texts);
	owner.group = cursor_terminated(texts);
	point.name = cursor_terminated(texts);
	point.unit = cursor_terminated(texts);
	point.kind = cursor_terminated(texts);
	series_put(series, owner, head->time_ns, point);
}

static void write_loss(struct pipeline *pipeline, const struct reading_head *head,
		       struct cursor *texts)
{
	const char *what = cursor_terminated(texts), *reason = cursor_terminated(texts);
	const struct event loss =
		event_loss(0, head->time_ns, head->loss.spread_ns, head->loss.count, what, reason);

	pipeline_event(pipeline, &loss);
}

static void write_task(struct pipeline *pipeline, const struct reading_head *head,
		       struct cursor *texts)
{
	const char *name = cursor_terminated(texts);

	if (head->pid)
		pipeline_task(pipeline, &(struct task){ head->tid, head->pid, 0, name });
	task_names_complete(pipeline, head->tid);
}

void readings_write(const struct buffer *readings, struct series_writer *series)
{
	struct cursor rest = cursor_over(readings->data, readings->size);
	struct reading_head head;

	while (cursor_left(&rest) >= sizeof(head)) {
		memcpy(&head, cursor_take(&rest, sizeof(head)).at, sizeof(head));
		if (head.kind == READING_POINT)
			write_point(series, &head, &rest);
		else if (head.kind == READING_LOSS)
			write_loss(series->pipeline, &head, &rest);
		else
			write_task(series->pipeline, &head, &rest);
	}
}
