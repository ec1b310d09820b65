/* Opens the source of a function in the user's editor. */
#pragma once

#include "event/catalog.h"
#include "view/tui/screen.h"

/* The editor has the terminal until it ends. The function may be NULL. */
int editor_open(struct screen *screen, const struct function *function, struct error *error);
