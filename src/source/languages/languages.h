/*
 * Finds the runtimes of languages among the traced processes, and has BPF walk their frames. It
 * makes no events: the sampler and the task source take each walk for an event of their own.
 */
#pragma once

#include "source/goroutines/goroutines.h"
#include "source/languages/walkers.h"
#include "source/source.h"

/* Makes it for the first source that asks. Returns NULL if there is no memory to spare. */
struct languages *languages_of(struct source_context *context);
/* Call it once the sources are closed. */
void languages_destroy(struct languages *all);
/* Has the stacks take walks, and their address spaces tell of each file of code. */
void languages_join(struct languages *all, struct stacks *stacks, struct symbol_options *options);
/* These two are for the time when the sources are opened. */
void languages_follow(struct languages *all, const struct walk_wishes *wishes);
/* The task source's goroutines get the probes, and give the samples their tasks. */
void languages_share(struct languages *all, struct goroutines *goroutines);
/* Takes the map of bpf/sample_walker.h, in another object. */
void languages_serve(struct languages *all, int sample_walker_fd);
/* Finds the runtimes of the first targets. Call it before the first sample is taken. */
void languages_prepare(struct languages *all);
/* A program for a sampling event that has none, which keeps every sample; or 0. */
int languages_sample_program(struct languages *all);
