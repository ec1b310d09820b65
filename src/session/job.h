/* Job control. The shell sees only weft, so weft stops when the program does, and not before. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct job_options {
	pid_t program; /* a child; or 0, and then weft stops when it is asked to */
	/* Whether a traced process waits for the recorder. It is also called in a fork. May be
	 * NULL. */
	bool (*is_needed)(const void *context);
	const void *context;
};

struct job;

/* Call it after signals_install(). */
struct job *job_start(const struct job_options *options);

/* Call it often, where the recorder may stop. These four accept NULL. */
void job_tend(struct job *job);
/* For a stop that came while the recorder ptraced the program, and that it has waited for. */
void job_note_stop(struct job *job, int signal);
void job_note_end(struct job *job);
void job_destroy(struct job *job);
