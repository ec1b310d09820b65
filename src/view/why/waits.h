/* What a thread waited for, judged by the syscall that it was in. */
#pragma once

#include "view/why/explanation.h"

bool subject_is_socket(struct value subject);
/*
 * Sets the part and what the syscall tells of it. The syscall may be NULL. Returns false for a
 * poll, which only the descriptor that is used next can explain.
 */
bool wait_judge(struct evidence *wait, const struct event *syscall, uint64_t state);
/* The same, for a wait on this file, pipe or socket. */
void wait_judge_subject(struct evidence *wait, struct value subject, uint64_t state);
/* Drops the waker where it is only the task that an interrupt happened to find running. */
void wait_judge_waker(struct evidence *wait);
