/* Changes the filters of a running recording, as `weft control` asks. */
#pragma once

#include "source/calls/calls_state.h"

/* Takes a request, if one waits and it is time to look. */
void changes_serve(struct calls *calls, uint64_t now_ns);
