/* Chooses between a program's whole run and its slowest calls. */
#pragma once

#include "view/why/candidates.h"

/* A thread, within the range of time that the user chose. */
struct suspect slow_program_thread(const struct reading *reading, const struct task_chunks *chunks,
				   enum suspect_kind kind);
/* The first thread that the user chose, or the program's own. NULL if the recording is empty. */
const struct task_chunks *slow_program_main_thread(const struct reading *reading,
						   const struct why_options *options);
/* With no name, and with no request to tell of. Calls that only waited come last. */
void slow_program_tell(struct inquiry *inquiry, struct candidates *calls);
