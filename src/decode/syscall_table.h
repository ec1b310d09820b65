/* The name and arguments of each syscall, as an event schema. */
#pragma once

#include "base/map.h"
#include "event/event.h"

enum syscall_abi {
	SYSCALL_ABI_64,
	SYSCALL_ABI_32,
	SYSCALL_ABI_COUNT
};
enum {
	SYSCALL_NUMBER_LIMIT = 512,
	SYSCALL_ARG_LIMIT = 6
};

struct syscall_type {
	struct schema schema;
	bool is_narrow[SYSCALL_ARG_LIMIT]; /* only the low 32 bits of the register count */
	char *strings;
};

/* Types are made when first asked for. All zeroes is an empty table. */
struct syscall_table {
	struct map types;
};

const struct syscall_type *syscall_table_find(struct syscall_table *table, enum syscall_abi abi,
					      uint32_t number);
void syscall_table_free(struct syscall_table *table);

/* NULL if the number is unknown. */
const char *syscall_name(enum syscall_abi abi, uint32_t number);

/* A bit for each argument that is a path or a name. */
uint8_t syscall_path_args(enum syscall_abi abi, uint32_t number);
