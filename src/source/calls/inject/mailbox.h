/* Answers what the runtime asks through the rings' mailboxes. */
#pragma once

#include "source/calls/calls_state.h"

/* Leaves the requests of one process waiting, unless `except` is 0. */
void mailbox_serve(struct calls *calls, struct arena *arena, pid_t except);
/* Reads and answers all but the process that is being held. */
void mailbox_serve_others(void *calls);
