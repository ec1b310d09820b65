/* Reads a perf.data file into a recording: syscalls, tracepoints, faults and stack samples. */
#pragma once

#include "store/writer.h"

bool perf_is_data(const char *path);
/* What is damaged is left out, with a notice. */
int perf_import(const char *path, bool prints_tracepoints, struct store_writer *writer,
		struct error *error);
