/* The runtime's code, and the library that loads it where ptrace is denied. Both are built in. */
#pragma once

#include "base/cursor.h"
#include "runtime/abi.h"

struct cursor image_runtime(void);
struct cursor image_preload(void);
const struct rt_image *image_header(void);
