/* What the runtime's and libweft's C code needs from the processor. */
#pragma once

#ifdef __aarch64__
#include "aarch64/machine.h"
#else
#include "x86_64/machine.h"
#endif
