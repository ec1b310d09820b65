/*
 * The task source without privileges: a helper process traces a launched program through ptrace,
 * and sends the records that the BPF programs would.
 */
#pragma once

#include <linux/filter.h>

#include "pipeline/sink.h"
#include "source/tasks/options.h"

struct ptraced;

/* Each lasts as long as the source. */
int ptraced_create(const struct tasks_options *options, const struct event_sink *sink,
		   struct ptraced **ptraced, struct error *error);
/* What the child must install just before its exec; or NULL. */
const struct sock_fprog *ptraced_filter(const struct ptraced *ptraced);
/* Takes a child that waits to exec, and that lets this process trace it. */
int ptraced_follow(struct ptraced *ptraced, pid_t child, struct error *error);
/* Returns whether more is likely to be waiting. */
bool ptraced_drain(struct ptraced *ptraced);
/* Whether the helper will soon have to wait for a drain, and the traced tasks with it. */
bool ptraced_is_filling(const struct ptraced *ptraced);
/* If the child has ended, reads on up to that. The helper then lets the rest go as soon as it can.
 */
void ptraced_stop(struct ptraced *ptraced, bool has_ended);
void ptraced_destroy(struct ptraced *ptraced);
