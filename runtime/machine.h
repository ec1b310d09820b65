/* What the runtime's and libweft's C code needs from the processor. */
#pragma once

#include "x86_64/machine.h"
