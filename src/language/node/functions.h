/* Names a function of JavaScript, and finds its lines. */
#pragma once

#include "language/node/objects.h"

#define V8_NO_POSITION UINT32_MAX

/* As struct v8_place has it. */
uint64_t v8_functions_identity(struct v8_reader v8, uint64_t shared);
/* Adds the frame of a function at that position in its script. */
void v8_functions_add_frame(struct v8_reader v8, uint64_t shared, uint32_t position);
