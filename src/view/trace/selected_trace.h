/* `weft trace` with selectors: the lines of view/trace/trace.h, and folded stacks. */
#pragma once

#include "pipeline/feed.h"
#include "view/analysers/folded_stacks.h"
#include "view/trace/trace.h"

/* Set the first five, and then call selected_trace_init(). It must not move. */
struct selected_trace {
	struct selection selection;
	const struct trace_options *options;
	struct output *output, *folded; /* the second may be NULL */
	bool is_of_file;
	struct feed *feed;
	struct trace_view *view;
	struct trace_gate gate; /* for the events of a file that no selector names */
	struct folded_stacks stacks;
};

void selected_trace_init(struct selected_trace *trace);
/* Call it while the feed's names still last. */
void selected_trace_finish(struct selected_trace *trace);
void selected_trace_free(struct selected_trace *trace);
