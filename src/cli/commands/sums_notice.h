/* Tells a reader of single syscalls that the recording has only sums of some. */
#pragma once

#include "query/reading.h"
#include "select/selector.h"
#include "select/trace_choice.h"

/* It counts the syscalls that the selectors match, or if they are NULL, that the choice shows. */
void sums_notice(const struct reading *reading, const struct selector_list *selectors,
		 const struct trace_choice *choice);
