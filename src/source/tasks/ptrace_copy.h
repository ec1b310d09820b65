/* Fills in the draft of a syscall whose task is stopped, as the BPF programs would. */
#pragma once

#include "bpf/tasks.h"

/* Each takes a draft that has the syscall's fixed part. The first starts its pieces. */
void ptrace_copy_arguments(struct tasks_draft *draft, const struct tasks_plan *plan);
void ptrace_copy_stack(struct tasks_draft *draft, const struct tasks_config *config);
/* At a syscall's entry, sets the `room` of the one in the draft. */
void ptrace_copy_room(struct tasks_draft *draft, const struct tasks_plan *plan);
