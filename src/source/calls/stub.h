/* Writes the machine code that stands between a module and the runtime. See runtime/x86_64/entry.S.
 */
#pragma once

#include "base/buffer.h"
#include "source/calls/detail.h"
#include "source/calls/plan.h"

/* No stub is longer, but for its probes. */
enum {
	STUB_LIMIT_BYTES = 192,
	STUB_GATES_BYTES = 64,
	STUB_EVENT_BYTES = 32
};

enum gate {
	GATE_ENTER,
	GATE_TRANSLATE,
	GATE_HOOK,
	GATE_ENTER_PROBED,
	GATE_COUNT
};

struct stubs {
	struct buffer code;
	uint64_t address; /* of the code, in the process */
	uint64_t gates[GATE_COUNT];
	bool is_out_of_reach; /* some 32-bit offset did not fit; the caller resets it */
};

/* Instructions to move, as they stand in the process. */
struct moved {
	uint64_t address;
	size_t size;
	uint32_t reads; /* as in struct window */
	uint8_t bytes[WINDOW_LIMIT_BYTES];
	uint32_t probes[WINDOW_LIMIT_BYTES]; /* at each offset, one more than the number of an SDT
						probe */
	uint64_t landed[WINDOW_LIMIT_BYTES]; /* where the instruction at each offset went */
};

void stubs_begin(struct stubs *stubs, uint64_t address, uint64_t runtime_base,
		 const struct rt_image *image);

/* Each returns the address of its stub. A detail may be NULL. */
uint64_t stub_function(struct stubs *stubs, uint32_t callee, const struct callee_detail *detail,
		       struct moved *moved);
uint64_t stub_plain(struct stubs *stubs, struct moved *moved);
uint64_t stub_import(struct stubs *stubs, uint32_t callee, const struct callee_detail *detail,
		     uint64_t slot);
uint64_t stub_hook(struct stubs *stubs, const struct planned_hook *hook, struct moved *moved);

/* Appends the thunks from `first` up to `end`. */
void stub_thunks(struct buffer *code, uint32_t first, uint32_t end, const struct rt_image *image);

/* A jump or call that fills `size` bytes at `address`. Returns false if the target is out of reach.
 */
bool stub_encode_transfer(uint8_t *bytes, size_t size, bool is_call, uint64_t address,
			  uint64_t target);
