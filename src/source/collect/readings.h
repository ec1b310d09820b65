/* What a module has read, held until the thread that has the writer can write it. */
#pragma once

#include "source/series.h"

void readings_put_point(struct buffer *readings, struct series_owner owner, uint64_t time_ns,
			struct series_point point);
/* The arguments are as for event_loss(). */
void readings_put_loss(struct buffer *readings, uint64_t time_ns, uint64_t spread_ns,
		       uint64_t count, const char *what, const char *reason);
/* What is not known of the task, such as a pid of 0, is looked up. */
void readings_put_task(struct buffer *readings, const struct task *task);

void readings_write(const struct buffer *readings, struct series_writer *series);
