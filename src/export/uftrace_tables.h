/*
 * The files of a uftrace.data that describe its records. All processes share one made-up address
 * space, in which each function and each kind of span has a place.
 */
#pragma once

#include "event/call_value.h"
#include "query/reading.h"

struct exported_function {
	uint64_t offset;
	uint32_t module;
	struct signature signature; /* as its first values were */
	char *declared[2];
};

struct uftrace_tables {
	struct reading *reading;
	const char *directory;
	ARRAY(struct exported_function) functions; /* then the schemas */
	uint64_t features;
	int failure;
};

void uftrace_tables_init(struct uftrace_tables *tables, struct reading *reading,
			 const char *directory);
uint64_t uftrace_tables_address(const struct uftrace_tables *tables, size_t index);
/* Appends to a file of the directory, and empties the buffer. The first failure sticks. */
void uftrace_tables_append(struct uftrace_tables *tables, struct buffer *bytes, const char *format,
			   ...) __attribute__((format(printf, 3, 4)));
/* Writes the files, and frees the tables. Returns the first failure. */
int uftrace_tables_finish(struct uftrace_tables *tables);
