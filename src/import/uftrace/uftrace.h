/* Reads a uftrace.data directory by rewriting it as a recording. */
#pragma once

#include "pipeline/pipeline.h"

/* A file that is missing or cut gets a notice, and the rest is written. */
int uftrace_import(const char *directory, struct pipeline *pipeline, struct error *error);
