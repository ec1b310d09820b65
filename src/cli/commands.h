/* Each command returns 0 or a negative errno. One that ran a program also gives its wait status. */
#pragma once

#include "cli/options.h"
#include "view/views.h"

#define DEFAULT_RECORDING "weft.data"

struct invocation {
	struct arguments arguments;
	struct error error;
	int wait_status;
	bool is_usage_error;
};

int command_record(struct invocation *invocation);
int command_live(struct invocation *invocation);
int command_replay(struct invocation *invocation);
int command_report(struct invocation *invocation);
int command_graph(struct invocation *invocation);
int command_info(struct invocation *invocation);
int command_dump(struct invocation *invocation);
int command_doctor(struct invocation *invocation);

/* read.c: what the commands that read a recording share. */
typedef void view_function(struct reading *reading, const void *options);

int read_check_options(struct invocation *invocation);
int read_recording(struct invocation *invocation, const char *path, view_function *view,
		   const void *options);

/* views.c */
int replay_options_parse(const struct arguments *arguments, struct replay_options *options,
			 struct error *error);
