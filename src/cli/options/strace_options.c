/* strace's options, where `perf trace` has no other use for the letter. */
#include "cli/options/options.h"
