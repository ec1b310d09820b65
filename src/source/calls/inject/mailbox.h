/* Answers what the runtime asks through the rings' mailboxes. */
#pragma once

#include "source/calls/read/arena.h"

struct calls;

/* Leaves the requests of one process waiting, unless `except` is 0. */
void mailbox_serve(struct calls *calls, struct arena *arena, pid_t except);
