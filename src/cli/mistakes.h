/* Says what the user may have meant, where a command line is valid but will not do it. */
#pragma once

#include "cli/commands.h"

/* Adds the nearest command to the error, if the program that was not found is close to one. */
void mistakes_suggest_command(const char *word, struct error *error);
/* uftrace goes on after a format that it lacks, with a notice. So does weft. */
void mistakes_tell_ignored_format(const struct arguments *arguments, command_set command);
