/*
 * Gives each return address a thunk, for good. An entry of rt_sites holds eight times a thunk's
 * index, and 0 when empty. Thunk 0 stands for a null return address, as at the base of a fiber.
 * Thunk 1 is for signal handlers. It stays out of the table, so that they take the slow path.
 */
#include "runtime.h"

enum {
	SIGNAL_THUNK = 1
};

static uint64_t address_of(uint32_t index)
{
	return (uint64_t)rt_base + RT_THUNKS_OFFSET + (uint64_t)index * RT_THUNK_BYTES;
}

bool thunk_is_return(uint64_t address)
{
	const uint64_t offset = address - address_of(0);

	return offset < (uint64_t)RT_THUNK_COUNT * RT_THUNK_BYTES &&
	       offset % RT_THUNK_BYTES == RT_THUNK_RETURN;
}

uint64_t thunk_real(uint64_t address)
{
	return thunk_is_return(address) ? rt_reals[(address - address_of(0)) / RT_THUNK_BYTES]
					: address;
}

static uint32_t allocate(const struct rt_thread *thread)
{
	for (;;) {
		const uint32_t used = LOAD(rt_state.thunks_used);
		const uint32_t index = SIGNAL_THUNK + 1 + used;

		if (index >= LOAD(rt_state.thunks_ready)) {
			if (index >= RT_THUNK_COUNT || !recorder_ask(thread, RT_REQUEST_THUNKS))
				return 0;
		} else if (SWAP_IF(rt_state.thunks_used, used, used + 1)) {
			return index;
		}
	}
}

uint64_t thunk_for(const struct rt_thread *thread, uint64_t return_address)
{
	uint32_t fresh = 0;

	if (!return_address)
		return address_of(0);
	if (return_address == rt_state.restorer) {
		rt_reals[SIGNAL_THUNK] = return_address;
		return address_of(SIGNAL_THUNK);
	}
	for (uint64_t at = return_address / 2;; at++) {
		uint32_t *site = &rt_sites[at % RT_SITE_COUNT];

		if (!LOAD(*site)) {
			if (!fresh && !(fresh = allocate(thread)))
				return 0;
			rt_reals[fresh] = return_address;
			(void)SWAP_IF(*site, 0, fresh * 8);
		}

		const uint32_t index = LOAD(*site) / 8;

		if (rt_reals[index] == return_address)
			return address_of(index);
	}
}
