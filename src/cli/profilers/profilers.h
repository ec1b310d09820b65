/* The commands that are perf-prof's profilers, and what else its users type. */
#pragma once

#include "cli/commands.h"

/* presets.c */
int profiler_run(struct invocation *invocation, command_set command);

int command_percpu_stat(struct invocation *invocation);

/* perf_prof_words.c */

/* Fails if the words start with a profiler that weft lacks. */
int perf_prof_refuse_profiler(char *const *words, struct error *error);
/* Improves on the parser's error, if that is about an option of perf-prof. Returns -EINVAL. */
int perf_prof_explain_option(command_set command, struct error *error);
/* Options may follow an address or a condition. Returns the words after one; or NULL. */
char *const *perf_prof_take_operand(struct arguments *arguments, command_set command);
/* Gives each option that has several rows the id of the one that the analysers read. */
int perf_prof_unify_options(struct arguments *arguments, struct error *error);
/* The word `help` after the options asks for the fields of the events. */
bool perf_prof_asks_for_fields(const struct arguments *arguments, command_set command);
int perf_prof_list_fields(struct invocation *invocation);
