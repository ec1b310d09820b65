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
