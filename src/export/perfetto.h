/* A native Perfetto trace: one track of slices for each thread, and the threads' states. */
#pragma once

#include "store/reading.h"

void perfetto_export(struct reading *reading);

/* perfetto_sched.c. `boot_offset_ns` turns the recording's times into the trace's. */
void perfetto_put_thread_states(struct reading *reading, const struct task_chunks *chunks,
				uint64_t boot_offset_ns);
