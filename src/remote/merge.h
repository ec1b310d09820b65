/* Puts the recordings of several hosts on one timeline. */
#pragma once

#include "store/reader.h"

struct merge_input {
	struct store_reader *reader;
	const char *path;
};

/* It says in notices how each clock was aligned. */
int merge_recordings(const struct merge_input *inputs, size_t count, const char *path,
		     struct error *error);

/*
 * alignment.c: finds what to add to the times of each of several recordings, to put them on one
 * timeline. Sets the offset, uncertainty and alignment of each host. The timeline is the first
 * one's.
 */
void align_hosts(struct store_reader *const *readers, struct host *hosts, size_t count);
