/* Lowers a compiled filter, of either syntax, to the tests that bpf/filter.h runs. */
#pragma once

#include "bpf/tasks.h"
#include "select/field_filter.h"

struct bpf_tests {
	struct tasks_test items[TASKS_TEST_LIMIT];
	size_t count;  /* 0 if every event passes */
	uint8_t entry; /* the index of the one to start with */
};

/*
 * For the records of a syscall or of a tracepoint; the other is NULL. The tests pass exactly what a
 * --filter does, and at least what the filters of selectors do.
 */
int bpf_tests_make(const struct field_filter *filter, const struct syscall_type *type,
		   const struct tracepoint *tracepoint, struct bpf_tests *tests,
		   struct error *error);
