/* The info file of a uftrace.data: a header, and lines about the machine and the run. */
#pragma once

#include "base/error.h"
#include "import/uftrace/format.h"
#include "pipeline/pipeline.h"

struct uftrace_info {
	const char *directory;
	uint64_t features;
	uint64_t shortest_ns; /* a -t that was given when recording, for what only reading can
				 filter */
	size_t long_bytes;
	bool is_big_endian;
	struct buffer lines;
};

/* Free the lines even if this fails. */
int uftrace_info_read(struct uftrace_info *info, const char *directory, struct error *error);
/* What follows a prefix such as "osinfo:kernel=" on its line, or "". The caller frees it. */
char *uftrace_info_value(const struct uftrace_info *info, const char *prefix);
void uftrace_info_write(const struct uftrace_info *info, struct pipeline *pipeline);
