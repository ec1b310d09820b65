#include "source/tasks/disk_event.h"

#include "select/collect_config.h"

/* By the kernel's blk_status_t. Those after these differ between its versions. */
static const char *error_of(uint8_t status)
{
	static const char *const errors[] = { "",	    "not supported", "timeout",	 "no space",
					      "transport",  "target",	     "nexus",	 "medium",
					      "protection", "resource",	     "I/O error" };

	return status == BLOCK_REQUEUED	   ? "requeued"
	       : status < COUNT_OF(errors) ? errors[status]
					   : "other";
}

struct event disk_event(const struct block_request *request, const char *disk,
			int64_t clock_offset_ns)
{
	const uint64_t total_ns = request->end_ns - request->first_ns;

	return (struct event){ &schema_disk_request,
			       request->end_ns + (uint64_t)clock_offset_ns,
			       0,
			       request->tid,
			       EVENT_NO_CPU,
			       0,
			       { value_of_text(disk),
				 value_of_text(block_operation_names[request->operation]),
				 { request->bytes },
				 { request->bytes ? request->sector : 0 },
				 value_of_text(error_of(request->status)),
				 { total_ns - request->service_ns },
				 { request->service_ns },
				 { total_ns },
				 { request->end_ns - request->issued_ns } } };
}
