/* Chooses the requests to explain. One that held another up makes one answer with it. */
#pragma once

#include "view/why/candidates.h"

/* Tells either of those that made the flight recorder save, or of the others. */
void slow_requests_tell(struct inquiry *inquiry, const struct suspects *suspects, bool only_saved);
