/* Starts a program with the environment, descriptors and signal state that weft itself was given.
 */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"
#include "session/descriptors.h"
#include "session/job.h"

struct launch {
	char *path;
	char *const *argv;
	/* Set these before forking. With the second, the caller goes on in a new process. */
	bool fixes_addresses, keeps_pid;
	bool invites_tracer;		 /* so that another child of this process may trace it */
	const struct sock_fprog *filter; /* of seccomp, for it to install; or NULL */
	pid_t pid;
	int go_fd, failure_fd;
	int arena_fd; /* the recorder's, if the runtime is preloaded */
	struct descriptors descriptors;
	struct job *job; /* the caller's, from launch_go() on; or NULL */
	bool has_ended;
};

/* Finds the program as a shell would, and checks that it can be run. */
int launch_init(struct launch *launch, char *const *argv, struct error *error);
/* Fails as launch_init() would. It lets a command fail before it has made any file. */
int launch_find_program(char *const *argv, struct error *error);

/* Whether the dynamic loader will run in it. */
bool launch_can_preload(const struct launch *launch);

/* Forks a child that waits for launch_go(). */
int launch_fork(struct launch *launch, bool preloads, struct error *error);
/* Lets it go, and with it the descriptors that weft shares with it. */
void launch_go(struct launch *launch, struct job *job, struct result_streams kept);

/* Call it often from then on, for job control and for standard error. */
void launch_tend(struct launch *launch);
/* Call it once the program has been reaped. */
void launch_note_end(struct launch *launch);

/* Blocks until the child has run exec. Returns an error if that failed. */
int launch_check(struct launch *launch, struct error *error);

/* Ends a child that has not been let go. */
void launch_cancel(struct launch *launch);
void launch_free(struct launch *launch);
