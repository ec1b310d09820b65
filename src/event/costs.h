/* What a kernel event and a sample cost the traced thread, as docs/performance.md measures them. */
#pragma once

enum {
	KERNEL_EVENT_COST_NS = 550,
	SUMMED_SYSCALL_COST_NS = 250,
	SAMPLE_COST_NS = 5000
};
