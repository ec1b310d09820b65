/* What the tables of commands and options give to read. With no command, it is of weft as a whole.
 */
#pragma once

#include "cli/command_table.h"

void help_print(FILE *file, const struct command *command);
void help_print_manual(FILE *file, const struct command *command);
/* completions.c: for the shell that --completions names. */
int completions_print(const struct arguments *arguments, struct error *error);
