#include "decode/syscall_table.h"

#include <inttypes.h>

#include "base/buffer.h"

#define RAW_ARGUMENTS "arg1 arg2 arg3 arg4 arg5 arg6"

/* Past this many types, all unknown numbers share one. */
enum {
	TYPE_LIMIT = 4096
};

static const struct signature {
	const char *name, *arguments;
} signatures[SYSCALL_ABI_COUNT][SYSCALL_NUMBER_LIMIT] = {
#include "syscall_table.inc"
};

static const struct argument_type {
	char letter;
	bool is_narrow;
	enum field_type type;
	const char *format;
} argument_types[] = {
	{ 0, false, FIELD_UNSIGNED, "hex" },	 { 'd', true, FIELD_SIGNED, "" },
	{ 'u', true, FIELD_UNSIGNED, "" },	 { 'l', false, FIELD_SIGNED, "" },
	{ 'z', false, FIELD_UNSIGNED, "" },	 { 'o', true, FIELD_UNSIGNED, "octal" },
	{ 'f', true, FIELD_SIGNED, "dirfd" },	 { 'p', false, FIELD_TEXT, "path" },
	{ 's', true, FIELD_UNSIGNED, "signal" },
};

const char *syscall_name(enum syscall_abi abi, uint32_t number)
{
	return number < SYSCALL_NUMBER_LIMIT ? signatures[abi][number].name : NULL;
}

static const char *arguments_of(enum syscall_abi abi, uint32_t number)
{
	return syscall_name(abi, number) && signatures[abi][number].arguments
		       ? signatures[abi][number].arguments
		       : RAW_ARGUMENTS;
}

uint8_t syscall_path_args(enum syscall_abi abi, uint32_t number)
{
	unsigned index = 0, mask = 0;

	for (const char *at = arguments_of(abi, number); *at; at++) {
		index += *at == ' ';
		mask |= (unsigned)(at[0] == ':' && at[1] == 'p') << index;
	}
	return (uint8_t)mask;
}

static void add_argument(struct syscall_type *type, char *word, enum syscall_abi abi)
{
	const struct argument_type *found = &argument_types[0];
	const char *name = strsep(&word, ":");

	for (size_t i = 1; word && i < COUNT_OF(argument_types); i++)
		if (argument_types[i].letter == word[0])
			found = &argument_types[i];
	type->is_narrow[type->schema.field_count] = found->is_narrow || abi == SYSCALL_ABI_32;
	type->schema.fields[type->schema.field_count++] =
		(struct field){ name, found->type, found->format };
}

static struct syscall_type *create_type(enum syscall_abi abi, uint32_t number)
{
	struct syscall_type *type = memory_zeroed(1, sizeof(*type));
	const char *name = syscall_name(abi, number), *result_format = "result";

	type->strings = name ? string_format("syscall:%s %s", name, arguments_of(abi, number))
			     : string_format("syscall:number_%" PRId32 " %s", (int32_t)number,
					     RAW_ARGUMENTS);

	char *rest = type->strings;

	type->schema = (struct schema){ .name = strsep(&rest, " "),
					.class = EVENT_SYSCALL,
					.is_span = true };
	for (char *word; (word = strsep(&rest, " ")) && word[0];) {
		if (word[0] == '=')
			result_format = "address_result";
		else
			add_argument(type, word, abi);
	}
	type->schema.fields[type->schema.field_count++] =
		(struct field){ "result", FIELD_SIGNED, result_format };
	return type;
}

const struct syscall_type *syscall_table_find(struct syscall_table *table, enum syscall_abi abi,
					      uint32_t number)
{
	struct syscall_type *type = map_get(&table->types, (uint64_t)abi << 32 | number);

	if (type)
		return type;
	if (table->types.count > TYPE_LIMIT && !syscall_name(abi, number))
		number = UINT32_MAX;

	const uint64_t key = (uint64_t)abi << 32 | number;

	if (!map_get(&table->types, key))
		map_put(&table->types, key, create_type(abi, number));
	return map_get(&table->types, key);
}

static void free_type(void *pointer)
{
	struct syscall_type *type = pointer;

	free(type->strings);
	free(type);
}

void syscall_table_free(struct syscall_table *table)
{
	map_free(&table->types, free_type);
}
