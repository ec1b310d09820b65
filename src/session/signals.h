/* The recorder's own signals, turned into something that its loop can wait on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "kernel/futex.h"

/* Call it after forking the program, which must inherit none of this. */
void signals_install(void);
void signals_uninstall(void);

/*
 * While a launched program runs, it decides what a signal means: one that a process sends to the
 * recorder is passed on, and one from the terminal reaches it anyway. Pid 0 ends that.
 */
void signals_pass_to(pid_t pid);

/* From now on, what was sent to the whole group is not passed on, since the program has it. */
void signals_start_witness(void);

/* Whether the program has left the process group that it would lead without weft. */
bool signals_has_own_group(pid_t program);

/*
 * Until signals_uninstall(), the terminal does not stop the recorder. With no program to pass them
 * to, the signals show in signals_take_stop().
 */
void signals_catch_stops(void);
/* Returns the signal, or 0. */
int signals_take_stop(void);

/* Changes with every signal. */
struct futex_watch signals_watch(void);
bool signals_ask_to_stop(void);
/* From now on, this signal only shows in signals_take_triggers(). */
void signals_add_trigger(int number);
/* When the last of them came. */
uint64_t signals_trigger_ns(void);
/* Those of `wanted` that came since it last took them. Bit 0 is signal 1. */
uint64_t signals_take_triggers(uint64_t wanted);
