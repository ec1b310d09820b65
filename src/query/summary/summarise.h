/* Works out the summaries of a finished recording, and appends them to its file. */
#pragma once

#include "query/reading.h"

/* Whether reading all of it takes long enough to be felt. */
bool summaries_are_worthwhile(const struct reading *reading);
/* The reading must have no filters. After a failure, the file is as it was. */
int summaries_append(struct reading *reading, struct error *error);
