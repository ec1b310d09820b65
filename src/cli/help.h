/*
 * Prints the help and the man pages from the tables of commands and options. With no command, they
 * describe weft as a whole.
 */
#pragma once

#include "cli/command_table.h"

void help_print(FILE *file, const struct command *command);
void help_print_manual(FILE *file, const struct command *command);
/* completions.c: for the shell that --completions names. */
int completions_print(const struct arguments *arguments, struct error *error);
