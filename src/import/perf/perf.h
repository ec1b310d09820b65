/* Reads a perf.data into a recording: syscalls, tracepoints, faults and stack samples. */
#pragma once

#include "pipeline/pipeline.h"

/* `fd` is that of a file, or of a directory such as `perf record --threads` makes. */
bool perf_is_data(int fd);
/* What is damaged is left out, with a notice. `path` names it in messages. */
int perf_import(int fd, const char *path, bool prints_tracepoints, struct pipeline *pipeline,
		struct error *error);
