/* Reads the machine code that joins modules: stubs of the PLT, and resolvers. */
#pragma once

#include "symbol/symbol_table.h"

struct plt_code {
	uint64_t size;	     /* 0 for padding */
	uint64_t slot;	     /* that it jumps through; or 0 */
	uint64_t relocation; /* 1 + the number that it pushes; or 0 */
	bool is_header; /* the code that calls the loader, which stubs jump to on a first call */
};

/* Reads up to the jump that ends the stub, or up to `end` if that comes first. */
struct plt_code plt_code_read(const struct elf_file *file, uint64_t start, uint64_t end);

/* How much lies on the stack above the return address, at an instruction of a stub. */
uint64_t plt_stub_pushed_bytes(const struct elf_file *file, const struct symbol *stub,
			       uint64_t address);

struct code_reference {
	enum {
		REFERENCE_CALL, /* or a jump */
		REFERENCE_ADDRESS,
		REFERENCE_LOAD,
		REFERENCE_CONSTANT /* an address only in a file that cannot move */
	} kind;
	uint64_t target;
};

/* Visits whatever looks like a reference in code that lies at `start`. */
void code_each_reference(struct cursor code, uint64_t start,
			 void (*visit)(void *context, struct code_reference reference),
			 void *context);
