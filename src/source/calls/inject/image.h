/* The runtime's code, and the library that loads it where ptrace is denied. Both are built in. */
#pragma once

#include "base/cursor.h"
#include "runtime/abi.h"

/* Where a member of its state lies in a process. */
#define STATE_AT(base, member) ((base) + RT_STATE_OFFSET + offsetof(struct rt_state, member))

struct cursor image_runtime(void);
struct cursor image_preload(void);
const struct rt_image *image_header(void);
