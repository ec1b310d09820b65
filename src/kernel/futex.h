/* Futexes that other processes share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct futex_watch {
	const uint32_t *word;
	uint32_t expected;
};

void futex_wake(const uint32_t *word);

/* Sleeps until a word differs or is woken, a signal arrives, or the time is up. */
void futex_wait_any(const struct futex_watch *watches, size_t count, uint64_t timeout_ns);
