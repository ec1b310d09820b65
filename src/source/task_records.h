/* Turns the records of bpf/tasks.bpf.c into events. */
#pragma once

#include "bpf/tasks.h"
#include "decode/syscall_table.h"
#include "decode/tracepoint.h"
#include "source/sink.h"
#include "store/writer.h"

struct task_records {
	const struct event_sink *sink;
	struct tracepoints *formats;
	struct syscall_table syscalls;
	int64_t clock_offset_ns; /* of the recorder's time namespace */
};

void task_records_write(struct task_records *records, const void *record, size_t size);
