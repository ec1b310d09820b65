/* Finds what to add to the times of each of several recordings, to put them on one timeline. */
#pragma once

#include "store/reader.h"

/* Sets the offset, uncertainty and alignment of each host. The timeline is the first one's. */
void align_hosts(struct store_reader *const *readers, struct host *hosts, size_t count);
