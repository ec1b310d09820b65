/* When the sleeping threads of the machine will be woken by their timers. Only root can read that.
 */
#pragma once

#include "base/buffer.h"

struct timers {
	ARRAY(uint64_t) expiries_ns;
	uint64_t read_ns; /* or 0 */
};

/* It stays empty if the list is refused, or is so long that making it would burden the kernel. */
void timers_read(struct timers *timers);
/* The last expiry within these times, or else the second of them. */
uint64_t timers_last_between(const struct timers *timers, uint64_t from_ns, uint64_t to_ns);
void timers_free(struct timers *timers);
