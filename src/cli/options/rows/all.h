/*
 * Every option, as OPTION(id, topic, name, letter, commands, value, help). The help keeps this
 * order within each topic. The includer defines OPTION.
 */
// clang-format off
#include "cli/options/rows/profilers.h"
#include "cli/options/rows/uftrace.h"
#include "cli/options/rows/trace.h"
#include "cli/options/rows/sampling.h"
#include "cli/options/rows/analysers.h"
#include "cli/options/rows/weft.h"
// clang-format on
