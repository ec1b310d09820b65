/* What the task source is to take. All zeroes is the syscalls and scheduling of chosen processes.
 */
#pragma once

#include "select/trace_choice.h"
#include "select/trace_targets.h"
#include "source/tasks/overflows.h"
#include "source/tasks/tracepoint_set.h"

struct sampler_options;
struct selection;

struct tasks_options {
	bool skips_syscalls, skips_scheduling;
	struct tracepoint_set *tracepoints; /* or NULL */
	/* The rest is for `weft trace`. */
	const struct trace_choice *choice;
	const struct trace_targets *targets;
	enum tasks_stacks stacks;
	uint32_t stack_bytes;
	uint64_t ring_bytes;	   /* a power of two; or 0 */
	uint64_t least_ring_bytes; /* if that is 0, the default grows to this */
	uint64_t maps_timeout_ns;
	bool kernel_syscall_stacks, tallies, only_tallies, accrues_runtime;
	bool tells_entries; /* of syscalls that block, as events with EVENT_UNDER_WAY */
	bool sorts;
	struct selection *selection; /* whose filters apply to tracepoints and probes; or NULL */
	const struct sampler_options *sampler; /* of a profile that is merged in; or NULL */
	uint64_t max_events;		       /* to hand on; or 0 */
	const char *map_name;		       /* to print first, into the text; or NULL */
	struct buffer *map_text;

	/* For `weft record`. */
	bool is_optional;	       /* it is only a default, so a failure to start is a notice */
	bool tells_disks, tells_peers; /* of disks, and of sockets */

	bool tells_causes;   /* of waits */
	bool tells_requests; /* of servers, and to upstreams; a selector may ask for these too */

	uint32_t data_bytes;	     /* how much to keep of each payload of a syscall */
	uint64_t shared_limit_bytes; /* on the memory of both weft and the program; or 0 */

	bool names_results;	    /* that are descriptors */
	struct overflows *counters; /* of `weft trace -e`; or NULL */
};
