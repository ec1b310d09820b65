/* The states of one thread, for the Perfetto trace. */
#pragma once

#include "query/reading.h"

/* `boot_offset_ns` turns the recording's times into the trace's. */
void perfetto_put_thread_states(struct reading *reading, const struct task_chunks *chunks,
				uint64_t boot_offset_ns);
