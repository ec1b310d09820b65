/* Answers the requests that the runtime leaves in its rings' headers. */
#pragma once

#include "source/calls/arena.h"
#include "source/calls/resident.h"

void mailbox_serve(struct arena *arena, const struct resident_options *options, pid_t except);
