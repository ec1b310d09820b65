/* Tells the runtime where the variables of -W are in a process. */
#pragma once

#include "source/calls/inject/patch.h"

/* The program's own variable wins over a library's. One that has been unloaded is forgotten. */
void watches_place(struct library *library, const struct patch_target *target,
		   const struct proc_maps *maps);
