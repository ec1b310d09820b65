/*
 * The one loop of every command that watches running programs. It takes a description of the
 * targets, the sources and the destination, and runs until the targets end or it is told to stop.
 */
#pragma once

#include "session/description.h"

struct session;

/* Finishes a file, but not a live pipeline. A program may still run. Close it even if this fails.
 */
int session_run(const struct session_options *options, struct session **session,
		struct error *error);
bool session_uses_ptrace(const struct session *session);
/* Waits for the program. Finish a live pipeline first, since it keeps the sources' schemas. */
struct session_ending session_close(struct session *session);
