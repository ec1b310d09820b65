/* Nests the entries and exits of the kernel's functions, task by task, and stores them. */
#pragma once

#include "pipeline/sink.h"
#include "select/function_rules.h"

struct kernel_frames_options {
	const struct event_sink *sink;
	const char *symbols_path;
	struct function_rules *rules; /* or NULL */
	uint64_t shortest_ns;
	bool hides_own_work; /* what the kernel does only for weft's BPF programs */
};

struct kernel_frames;

struct kernel_frames *kernel_frames_create(const struct kernel_frames_options *options);
/* Each task's must come in time order. */
void kernel_frames_take(struct kernel_frames *frames, uint32_t tid, uint64_t time_ns, bool is_entry,
			uint64_t address, uint32_t depth);
/* Records are missing, so no frame that is open can be trusted to close. */
void kernel_frames_leave_all(struct kernel_frames *frames);
/* Writes out what is buffered, and forgets the tasks that are in no frame. */
void kernel_frames_flush(struct kernel_frames *frames);
void kernel_frames_destroy(struct kernel_frames *frames);
