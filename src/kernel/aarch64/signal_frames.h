/* Looks for the frame from which a stopped thread may just have returned. */
#pragma once

#include "arch/registers.h"
#include "kernel/remote.h"

/*
 * Whether a signal's frame holds exactly these registers, or that cannot be ruled out. A frame may
 * also be left from an earlier signal that found the thread in the same state.
 */
bool signal_frames_may_hold(const struct remote *remote, pid_t tid,
			    const struct registers *registers);
