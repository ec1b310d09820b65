/*
 * Samples of different events cannot be added together. This chooses the event whose samples a view
 * sums, and gives each sample its weight.
 */
#pragma once

#include "source/sampler/sample.h"

/* The time that a sample stands for. Only those of the first event that measures time have one. */
uint64_t perf_weight_ns(const struct perf_session *session, const struct perf_sample *sample);
/* Notes the events that views leave out by default: all but the first with a time, or the first. */
void perf_weights_set_aside(const struct perf_session *session, struct pipeline *pipeline);
