/* Spells a demangled Rust name in one way, whichever mangling it came from. */
#pragma once

/* Drops the generic arguments. The caller frees the result. */
char *rust_name_simplify(const char *name);
