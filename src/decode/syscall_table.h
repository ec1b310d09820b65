/* The name and arguments of each syscall: as an event schema, and as a plan of what to copy. */
#pragma once

#include "base/map.h"
#include "decode/argument_types.h"
#include "decode/field_text.h"

struct syscall_argument {
	const struct argument_type *type; /* NULL if this variant has no use for it */
	uint32_t field;			  /* a descriptor's referent is in the next */
	bool is_narrow, is_output;
	enum tasks_when when;
	uint32_t data_bytes; /* the table's */
	struct field_style members[MEMBER_LIMIT];
};

/* It holds if some bits of an argument have a value, and so always if it is all zeroes. */
struct syscall_condition {
	uint32_t argument, mask, value;
};

/* Another signature, for when both conditions hold. */
struct syscall_variant {
	struct syscall_condition conditions[2];
	struct syscall_type *type;
};

struct syscall_type {
	struct schema schema;
	struct syscall_argument arguments[TASKS_ARG_LIMIT];
	bool names_result; /* in the field before the result */
	ARRAY(struct syscall_variant) variants;
	ARRAY(char *) strings;
};

/* Types are made when first asked for. All zeroes is an empty table that withholds payloads. */
struct syscall_table {
	uint32_t data_bytes; /* how much of each payload to keep, up to TASKS_TEXT_BYTES; set it
				first */
	bool names_results;  /* that are descriptors; set it first too */
	struct map types;
};

const struct syscall_type *syscall_table_find(struct syscall_table *table, enum tasks_abi abi,
					      uint32_t number);
void syscall_table_free(struct syscall_table *table);

/* The type itself, or the variant that the arguments call for. */
const struct syscall_type *syscall_type_for(const struct syscall_type *type, const __u64 *args);

/* A table of the syscalls that only other processors have, whose numbers mean nothing. */
#define TASKS_ABI_OTHER TASKS_ABI_COUNT

/* NULL if the number is unknown. */
const char *syscall_name(enum tasks_abi abi, uint32_t number);
/* -1 if the name is. */
int syscall_number(enum tasks_abi abi, const char *name);
/* The same two for a 64-bit program on any machine, as uname(2) calls it. */
const char *syscall_name_on(const char *machine, uint32_t number);
int syscall_number_on(const char *machine, const char *name);
/* Bits of enum schema_trait. They go by the name, so a recording from any machine has them. */
uint32_t syscall_traits(const char *name);
/* Whether it has a path or a descriptor among its arguments. */
bool syscall_takes_files(enum tasks_abi abi, uint32_t number);
/* Whether any of its variants does. */
bool syscall_returns_fd(enum tasks_abi abi, uint32_t number);
struct tasks_plan syscall_plan(enum tasks_abi abi, uint32_t number, uint32_t data_bytes);

/* strace's classes, such as "%file". The list ends with NULL. */
extern const char *const syscall_classes[];
bool syscall_is_in_class(enum tasks_abi abi, uint32_t number, size_t class);
