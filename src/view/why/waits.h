/* What a thread waited for, judged by the syscall that it was in. */
#pragma once

#include "event/wait_cause.h"
#include "view/why/explanation.h"

#define RECLAIM_REMARK "reclaiming memory"

bool subject_is_socket(struct value subject);
/*
 * Sets the part and what the syscall tells of it. The syscall may be NULL. Returns false for a
 * poll, which only its ready descriptor can explain.
 */
bool wait_judge(struct evidence *wait, const struct event *syscall, const struct event *off_cpu,
		enum wait_cause cause, uint32_t recorder_tid);
/* Judges such a poll. The subject is empty if the descriptor is not known. */
void wait_judge_poll(struct evidence *wait, struct value subject);
/* Drops the waker where it is only the task that an interrupt happened to find running. */
void wait_judge_waker(struct evidence *wait, bool is_of_own_process);
/* A sleep just after a file's lock was refused is a wait for that lock. The file may be empty. */
void wait_judge_retry(struct evidence *wait, struct value locked);
/* Whether a signal may have ended it, so that the thread waits for the same thing next. */
bool wait_may_go_on(const struct evidence *wait);
/* Whether the second, in the same place as such a wait, is the rest of it. */
bool wait_goes_on(const struct evidence *wait, const struct evidence *next);
/* Whether it is a poll that timed out. */
bool wait_is_tick(const struct evidence *wait);
