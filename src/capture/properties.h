/* What a recording says about the machine and the run. docs/format.md lists the keys. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "store/writer.h"

void properties_write_machine(struct store_writer *writer, char *const *command_line);
/* How far another clock is ahead of the stored one now, as the property `key`. */
void properties_write_offset(struct store_writer *writer, const char *key, clockid_t clock);
/* Call it in every round of a recording, with a watch on CLOCK_BOOTTIME. The writer may be NULL. */
void properties_note_suspend(struct store_writer *writer, struct clock_watch *watch);
void properties_write_process(struct store_writer *writer, pid_t pid, const char *path);
void properties_write_ending(struct store_writer *writer, int wait_status,
			     const struct rusage *usage);
