/* The kernel's functions and events in a uftrace.data, which are ftrace's pages in a file for each
 * CPU. */
#pragma once

#include "import/uftrace/info.h"

void uftrace_kernel_import(const struct uftrace_info *info, uint32_t first_tid,
			   struct pipeline *pipeline);
