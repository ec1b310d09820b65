#include "source/calls/inject/resume_points.h"

#include "base/page.h"

enum {
	STACK_SCAN_BYTES = 64 * 1024
};

/* A signal frame holds the interrupted address, and soon after it a constant. */
static void add_interrupted(struct resume_points *points, uint64_t stack_pointer)
{
	uint64_t words[STACK_SCAN_BYTES / sizeof(uint64_t)];
	size_t size = 0;

	stack_pointer &= ~(uint64_t)7;
	for (size_t step = SMALLEST_PAGE_BYTES - stack_pointer % SMALLEST_PAGE_BYTES;
	     size + step <= sizeof(words) &&
	     remote_read(points->remote, stack_pointer + size, (uint8_t *)words + size, step) == 0;
	     step = SMALLEST_PAGE_BYTES)
		size += step;
	for (size_t i = 0; i + SIGNAL_FRAME_MARK_AFTER < size / sizeof(uint64_t); i++)
		if (words[i + SIGNAL_FRAME_MARK_AFTER] == SIGNAL_FRAME_MARK)
			ARRAY_PUSH(points->points,
				   (struct resume_point){ words[i], NULL,
							  stack_pointer + i * sizeof(uint64_t) });
}

DEFINE_ORDER(by_address, struct resume_point, address)

void resume_points_of_held(struct resume_points *points, struct tracee *tracee)
{
	points->remote = &tracee->remote;
	points->points.count = 0;
	ARRAY_EACH(thread, tracee->threads) {
		ARRAY_PUSH(points->points, (struct resume_point){ thread->registers.pc, thread });
		add_interrupted(points, thread->registers.stack_pointer);
	}
	ARRAY_SORT(points->points, by_address);
}

bool resume_points_of_stopped(struct resume_points *points, const struct remote *remote)
{
	struct pid_list threads = { 0 };
	bool are_stopped = true;

	points->remote = remote;
	points->points.count = 0;
	proc_list_tasks(remote->pid, &threads);
	ARRAY_EACH(tid, threads.pids) {
		uint64_t stack_pointer, address;
		const int found = proc_blocked_at(*tid, &stack_pointer, &address);

		are_stopped &= found != 0;
		if (found <= 0)
			continue;
		ARRAY_PUSH(points->points, (struct resume_point){ address });
		add_interrupted(points, stack_pointer);
	}
	ARRAY_SORT(points->points, by_address);
	free(threads.pids.items);
	return are_stopped;
}

struct resume_point *resume_points_in(const struct resume_points *points, uint64_t start,
				      uint64_t size)
{
	size_t first;

	ARRAY_FIND_AFTER(first, points->points, address, start - 1);
	return first < points->points.count && points->points.items[first].address - start < size
		       ? &points->points.items[first]
		       : NULL;
}

/* A point keeps its old address here, so that the order holds. */
bool resume_points_move(const struct resume_points *points, uint64_t from, uint64_t to)
{
	bool has_moved = true;

	for (const struct resume_point *point = resume_points_in(points, from, 1);
	     point && point < points->points.items + points->points.count && point->address == from;
	     point++)
		if (point->thread)
			tracee_move(point->thread, to);
		else
			has_moved &=
				point->saved_at &&
				remote_write(points->remote, point->saved_at, &to, sizeof(to)) == 0;
	return has_moved;
}

void resume_points_free(struct resume_points *points)
{
	free(points->points.items);
	*points = (struct resume_points){ 0 };
}
