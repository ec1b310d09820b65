/* The static probes that <sys/sdt.h> leaves in a file. Each is a one-byte nop. */
#pragma once

#include "symbol/elf_file.h"

struct sdt_probe {
	const char *provider, *name, *arguments;
	uint64_t address;
	uint64_t semaphore; /* a 16-bit count of its listeners; or 0 */
};

void sdt_each_probe(const struct elf_file *file,
		    void (*visit)(void *context, const struct sdt_probe *probe), void *context);
