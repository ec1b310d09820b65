/* Chooses the steps that a script is called for, and puts them in uftrace's terms. */
#pragma once

#include "query/reading.h"
#include "view/script/interpreter.h"

struct step_choice {
	bool is_glob; /* for UFTRACE_FUNCS */
	enum {
		EVENTS_NONE,
		EVENTS_USUAL, /* those that uftrace has; of the kernel's, only inside functions */
		EVENTS_OUTER, /* also outside them */
		EVENTS_ALL    /* that replay shows, such as syscalls */
	} events;
};

/* Returns what the interpreter does. The reading's losses are whole even if it stops early. */
int script_take_steps(struct script *script, struct reading *reading,
		      const struct step_choice *choice, struct error *error);
