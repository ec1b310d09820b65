/* Writes the properties that store/extent.h reads. */
#pragma once

#include "event/clock.h"
#include "pipeline/pipeline.h"
#include "store/extent.h"

/* Each counts from 0. */
void extent_write_host(struct pipeline *pipeline, size_t index, const struct host *host);
void extent_write_window(struct pipeline *pipeline, size_t index, const struct kept_span *window);
void extent_write_dropped(struct pipeline *pipeline, uint32_t function, uint64_t time_ns);
void extent_write_suspend(struct pipeline *pipeline, struct clock_step suspend);
