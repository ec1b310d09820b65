/* The processor that weft is built for. Each architecture's header defines the same names. */
#pragma once

#ifdef __aarch64__
#include "arch/aarch64/machine.h"
#else
#include "arch/x86_64/machine.h"
#endif
