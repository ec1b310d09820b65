/* Sends a terminal's output through the user's pager. */
#pragma once

#include <stdio.h>

/* Returns NULL unless standard output is a terminal and there is a pager. */
FILE *pager_open(void);
void pager_close(FILE *pager);
