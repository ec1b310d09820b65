/* What a recording says about the machine and the run. docs/format.md lists the keys. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "pipeline/pipeline.h"

void properties_write_machine(struct pipeline *pipeline, char *const *command_line);
/* How far another clock is ahead of the stored one now, as the property `key`. */
void properties_write_offset(struct pipeline *pipeline, const char *key, clockid_t clock);
/* Call it in every round of a recording, with a watch on CLOCK_BOOTTIME. The pipeline may be NULL.
 */
void properties_note_suspend(struct pipeline *pipeline, struct clock_watch *watch);
void properties_write_process(struct pipeline *pipeline, pid_t pid, const char *path);
/* The command line of a process whose exec was not seen. */
void properties_write_command(struct pipeline *pipeline, pid_t pid);
void properties_write_ending(struct pipeline *pipeline, int wait_status,
			     const struct rusage *usage);
