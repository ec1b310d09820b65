/* Writes the machine code that stands between a module and the runtime's gates in entry.S. */
#pragma once

#include "base/buffer.h"
#include "source/calls/inject/frame_tables.h"
#include "source/calls/plan/needs.h"
#include "source/calls/read/placements.h"

/* A site's call of the runtime, so that it can be changed later. The log is kept in the process. */
struct probe_record {
	uint32_t site;
	uint32_t offset;    /* of what holds its word, from the first stub */
	uint32_t word : 24; /* without the depth */
	uint32_t waits : 1; /* as in struct action */
	uint32_t size : 7;  /* from there to the end of the call; 0 once it is switched off */
};

/* A change to the stubs that is safe while threads run in them. */
struct stub_byte {
	uint32_t offset;
	uint8_t value;
};

struct stubs {
	struct buffer code;
	uint64_t address; /* of the code, in the process */
	uint64_t runtime_base;
	uint64_t bias;
	struct elf_range module; /* its code, in the process */
	uint64_t watched_bits;
	uint64_t plain_probe; /* of the entries that take no value */
	struct frame_rows rows;
	ARRAY(struct probe_record) probes;
	ARRAY(struct detour) detours;
	bool keeps_scalable;  /* as the plan has such vectors */
	bool has_switches;    /* so that each probe can be switched off */
	bool is_out_of_reach; /* some offset did not fit; the caller resets it */
};

/* A window's instructions as they stand in the process, and where each went. */
struct moved {
	uint8_t bytes[WINDOW_LIMIT_BYTES];
	uint64_t landed[WINDOW_LIMIT_BYTES];
};

/* Set the addresses first. */
void stubs_begin(struct stubs *stubs);
void stubs_free(struct stubs *stubs);
/* No stub takes more, with its rows and its log. */
size_t stub_limit_bytes(const struct needs *needs, const struct window *window);

/* Returns what the window must lead to: the stub, or for an operand in memory a pointer to it. */
uint64_t stub_write(struct stubs *stubs, const struct needs *needs, const struct window *window,
		    struct moved *moved);

/* These are for stubs with switches. The second gives an exit the flags of the record's word. */
struct stub_byte stub_switch(const struct probe_record *record, bool is_on);
struct stub_byte stub_set_flags(const struct probe_record *record);

/* Of `size` JUMP_BYTES or SHORT_JUMP_BYTES. The target must be within its reach. */
void stub_encode_jump(uint8_t *bytes, size_t size, uint64_t address, uint64_t target);
uint64_t stub_jump_target(const uint8_t *bytes, size_t size, uint64_t address);
/* The last four bytes of a window that does not move, which lies at `address`. */
void stub_encode_redirect(uint8_t bytes[sizeof(int32_t)], const struct window *window,
			  uint64_t address, uint64_t target);
