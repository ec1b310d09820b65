/* Each command returns 0 or a negative errno. */
#pragma once

#include "cli/options/session_plan.h"
#include "remote/socket.h"
#include "select/binding.h"
#include "select/collect_config.h"
#include "source/calls/calls.h"
#include "source/ftrace/kernel_graph.h"
#include "source/sampler/sampler.h"
#include "source/tasks/options.h"
#include "view/views.h"

#define DEFAULT_RECORDING "weft.data"

struct invocation {
	struct arguments arguments;
	struct error error;
	struct session_ending ending; /* of the program that it ran */
	bool is_usage_error;
	bool prints_tracepoints; /* for a file that still has their raw records */
	bool has_recorded;	 /* so the filters have been applied */
};

int command_record(struct invocation *invocation);
int command_live(struct invocation *invocation);
int command_replay(struct invocation *invocation);
int command_report(struct invocation *invocation);
int command_graph(struct invocation *invocation);
int command_info(struct invocation *invocation);
int command_dump(struct invocation *invocation);
int command_tui(struct invocation *invocation);
int command_script(struct invocation *invocation);
int command_control(struct invocation *invocation);
int command_why(struct invocation *invocation);
int command_sql(struct invocation *invocation);
int command_view(struct invocation *invocation);
int command_doctor(struct invocation *invocation);
int command_trace(struct invocation *invocation);
int command_profile(struct invocation *invocation);
int command_stat(struct invocation *invocation);
int command_collect(struct invocation *invocation);
int command_top(struct invocation *invocation);
int command_kmemleak(struct invocation *invocation);
int command_num_dist(struct invocation *invocation);
int command_multi_trace(struct invocation *invocation);
int command_list(struct invocation *invocation);
int command_recv(struct invocation *invocation);
int command_merge(struct invocation *invocation);

/* remote.c: the address that an option gives, with --port. */
int remote_parse_endpoint(const struct arguments *arguments, enum option_id id,
			  struct endpoint *endpoint, struct error *error);

/*
 * record.c: runs a session, and sends its file to any --host. After a success, `finish` is called
 * with the listener's context while the program may still run. It may be NULL.
 */
int run_session(struct invocation *invocation, struct session_options options,
		int (*finish)(void *context, const struct session *session, struct error *error));

/* record.c: records as `weft record` does. `is_read_next` leaves the losses for a view to tell. */
int record_to_file(struct invocation *invocation, const char *path, bool is_read_next);

/* profile_options.c */
int profile_options_parse(struct sampler_options *options, struct perf_specs *specs,
			  const struct arguments *arguments, struct error *error);

/* For the samples that `weft record` takes beside the calls. */
int profile_options_for_record(struct sampler_options *options, struct perf_specs *specs,
			       struct error *error);

/* read.c: what the commands that read a recording share. */
typedef void view_function(struct reading *reading, const void *options);

/* A view that can fail. */
typedef int answer_function(struct reading *reading, const void *options, struct error *error);

int read_check_options(struct invocation *invocation);
/* Refuses to write over the recording. Returns the descriptor. */
int read_open_output(const char *path, const char *recording, struct error *error);
/* Returns the result so far, or else a failure to write. A reader that has gone is none. */
int read_close_output(struct output *output, const char *path, int result, struct error *error);
/* Whether to use colour on a descriptor. Check the options first. */
bool read_wants_color(const struct arguments *arguments, int fd);
bool read_has_format(const struct arguments *arguments, const char *format);
/* Runs a view on an open reading, into the pager or the file of -o. */
int read_show(struct invocation *invocation, struct reading *reading, view_function *view,
	      const void *options);
/* Close the reading even if this fails. With no path, it is that of -d or the default. */
int reading_open(struct invocation *invocation, const char *path, struct reading *reading);
void reading_close(struct reading *reading);
/* Appends summaries to a finished recording, if it is a large one in an ordinary file. */
void read_summarise(const char *path);
int read_recording(struct invocation *invocation, const char *path, view_function *view,
		   const void *options);

int read_for_answer(struct invocation *invocation, answer_function *answer, const void *options);

/* record_options.c: free the plan even if this fails. */
struct record_plan {
	struct session_options session;
	struct trace_targets targets;
	struct calls_options calls;
	struct tasks_options tasks;
	struct kernel_graph_options ftrace;
	struct sampler_options sampler;
	struct perf_specs sampled;
	struct choice choice;
	struct tracepoint_set tracepoints;
	uint32_t asked_classes; /* a bit for each class of which -E names a linux: event */
	struct collect_config config;
	struct buffer arguments, results; /* the specs, for info */
	struct buffer triggers;		  /* the other rules that take arguments, for conditions */
	struct function_rules kernel_patches;
	struct property properties[6];
	/* For the selectors of -E. */
	struct selector_list selectors;
	struct selection selection;
	struct selector_plan *selected; /* or NULL */
	struct trace_choice chosen;
	/* Those of --save-on, which are among the others too. */
	struct selector_list saving_selectors;
	struct selection save_on;
};

int record_plan_make(struct record_plan *plan, const struct arguments *arguments,
		     struct error *error);
void record_plan_free(struct record_plan *plan);

/* list_events.c */
int command_list_events(struct invocation *invocation);

/* views.c */
static inline view_function *replay_view_for(const struct replay_options *chosen)
{
	return chosen->is_flat ? view_flat : view_replay;
}

int replay_options_parse(const struct arguments *arguments, struct replay_options *options,
			 struct error *error);
int report_options_parse(const struct arguments *arguments, struct report_options *options,
			 struct error *error);

/* The report that the options ask for: of functions, of tasks, or against another recording. */
struct report_request {
	view_function *view;
	const void *options; /* of the view */
	struct diff_options diff;
	struct reading other;
};

int report_request_open(struct report_request *request, struct invocation *invocation,
			const struct arguments *arguments);
void report_request_close(struct report_request *request);
