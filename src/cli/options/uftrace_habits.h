/* What uftrace lets its users type after any of its commands. */
#pragma once

#include "cli/options/option_table.h"

#define UFTRACE_READERS                                                                            \
	(FOR_REPLAY | FOR_REPORT | FOR_GRAPH | FOR_INFO | FOR_DUMP | FOR_TUI | FOR_SCRIPT)
#define UFTRACE_COMMANDS (UFTRACE_READERS | RECORDERS | FOR_RECV)

/* uftrace's option for "-x", "--name" or the start of just one name; or OPTION_COUNT. */
enum option_id uftrace_find_option(const char *typed);

/* Whether a word after a command that reads is meant as the recording. Any other is a program. */
bool uftrace_names_recording(const char *word, bool may_be_function);
/* Says what was left out, unless that was just the name of a program. */
void uftrace_tell_ignored(char *const *words);
