/* What a perf.data says about its events and its machine. */
#pragma once

#include "pipeline/pipeline.h"
#include "source/sampler/perf_session.h"

enum {
	PERF_FIRST_OWN_RECORD = 64 /* the types from here on are perf's, not the kernel's */
};

struct perf_header {
	struct pipeline *pipeline; /* gets the properties */
	struct perf_session session;
	struct map build_ids;
	struct cursor data;
	bool has_ring_files; /* the records are in other files of its directory */
};

/* Returns false if there is no sound header. Free it in any case. */
bool perf_header_read(struct perf_header *header, struct cursor file, struct pipeline *pipeline);
/* Takes those records of a piped file that stand for parts of a header. `rest` follows the record.
 */
void perf_header_take(struct perf_header *header, struct perf_event_header record,
		      struct cursor body, struct cursor *rest);
/* For a file that has lost its formats: takes this kernel's, if it has them. */
void perf_header_borrow_formats(struct perf_header *header);
void perf_header_free(struct perf_header *header);
