/*
 * Gives each return address a thunk, for good. An entry of rt_sites holds eight times a thunk's
 * index, and 0 when empty. Thunk 0 stands for a null return address, as at the base of a fiber.
 * Thunk 1 is for signal handlers. It stays out of the table, so that they take the slow path.
 *
 * A thunk that probes the return stands for an address and what it takes. Those have their own
 * table, which the hot path never sees.
 */
#include "runtime.h"

enum {
	SIGNAL_THUNK = 1
};

bool thunk_is_return(uint64_t address)
{
	const uint64_t offset = address - thunk_address(0);

	return offset < (uint64_t)RT_THUNK_COUNT * RT_THUNK_BYTES &&
	       offset % RT_THUNK_BYTES == RT_THUNK_RETURN;
}

uint64_t thunk_real(uint64_t address)
{
	return thunk_is_return(address) ? rt_reals[(address - thunk_address(0)) / RT_THUNK_BYTES]
					: address;
}

static uint32_t allocate(const struct rt_thread *thread, bool is_probed)
{
	struct rt_thunk_supply *supply = &rt_state.thunks[is_probed];
	const uint32_t first = is_probed ? RT_PLAIN_THUNK_COUNT : 0,
		       end = is_probed ? RT_THUNK_COUNT : RT_PLAIN_THUNK_COUNT;

	for (;;) {
		const uint32_t used = LOAD(supply->used), index = SIGNAL_THUNK + 1 + used;

		if (index >= LOAD(supply->ready)) {
			if (first + index >= end ||
			    !recorder_ask(thread,
					  is_probed ? RT_REQUEST_PROBED_THUNKS : RT_REQUEST_THUNKS))
				return 0;
		} else if (SWAP_IF(supply->used, used, used + 1)) {
			return first + index;
		}
	}
}

uint64_t thunk_for(const struct rt_thread *thread, uint64_t return_address, uint8_t exit)
{
	uint32_t fresh = 0;

	if (!return_address)
		return thunk_address(0);
	if (return_address == rt_state.restorer && !exit) {
		rt_reals[SIGNAL_THUNK] = return_address;
		return thunk_address(SIGNAL_THUNK);
	}
	for (uint64_t at = return_address / 2;; at++) {
		uint32_t *site = exit ? &rt_probed_sites[at % RT_PROBED_SITE_COUNT]
				      : &rt_sites[at % RT_SITE_COUNT];

		if (!LOAD(*site)) {
			if (!fresh && !(fresh = allocate(thread, exit)))
				return 0;
			rt_reals[fresh] = return_address;
			if (exit)
				rt_exit_probes[fresh] = exit;
			(void)SWAP_IF(*site, 0, fresh * 8);
		}

		const uint32_t index = LOAD(*site) / 8;

		if (rt_reals[index] == return_address && (!exit || rt_exit_probes[index] == exit))
			return thunk_address(index);
	}
}
