/* The processor that weft is built for. Each architecture's header defines the same names. */
#pragma once

#include "arch/x86_64/machine.h"
