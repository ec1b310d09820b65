/*
 * A thread's walk up its own stack. A rule may be wrong, as at the bottom of a fiber's stack. So no
 * page is read until the kernel has read it in the same walk.
 */
#pragma once

#include <asm/errno.h>

#include "machine.h"

enum {
	NO_SUCH_MASK_ACTION = 0x7fff
};

/* The kernel reads the new mask before it refuses the action, so the call changes nothing. */
static bool can_read_word(uint64_t address)
{
	return address && SYSCALL(rt_sigprocmask, NO_SUCH_MASK_ACTION, address, 0,
				  sizeof(uint64_t)) == -EINVAL;
}

static inline bool read_checked(uint64_t *readable_page, uint64_t address, uint64_t *word)
{
	if (address % sizeof(*word) ||
	    (address / RT_PAGE_BYTES != *readable_page && !can_read_word(address)))
		return false;
	*readable_page = address / RT_PAGE_BYTES;
	*word = *(const uint64_t *)address;
	return true;
}

/* Gives struct walk, walk_from() and walk_to_caller(). */
#ifdef __aarch64__
#include "aarch64/stack_walk.h"
#else
#include "x86_64/stack_walk.h"
#endif
