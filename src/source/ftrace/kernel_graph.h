/* The source of the kernel's functions, through ftrace's function graph tracer. */
#pragma once

#include "select/function_rules.h"

struct kernel_graph_options {
	uint32_t depth;
	uint64_t buffer_bytes; /* for each CPU; or 0 */
	uint64_t shortest_ns;
	struct function_rules *rules;
	struct function_rules *patches; /* of -P and -U, which say what the kernel hooks at all */
};
