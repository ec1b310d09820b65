/* The collector's connections to the applications of [[user]]. */
#pragma once

#include "pipeline/pipeline.h"
#include "select/collect_config.h"

struct apps;

/* Waits briefly for those that listen already. */
struct apps *apps_start(const struct collect_config *config, struct pipeline *pipeline);
/* Whether each has refused, as against not being there yet. */
bool apps_all_refuse(const struct apps *apps);
/* Returns when it should next be called. */
uint64_t apps_step(struct apps *apps, uint64_t now_ns);
void apps_destroy(struct apps *apps);
