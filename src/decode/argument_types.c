#include "decode/argument_types.h"

#include <string.h>

#include "decode/argument_rows.h"
#include "decode/struct_types.h"

/* clang-format off */
static const struct argument_type types[] = {
	NUMBER("x", FIELD_UNSIGNED, "hex", false),
	NUMBER("d", FIELD_SIGNED, "", true),
	NUMBER("u", FIELD_UNSIGNED, "", true),
	NUMBER("l", FIELD_SIGNED, "", false),
	NUMBER("z", FIELD_UNSIGNED, "", false),
	NUMBER("w", FIELD_UNSIGNED, "hex", true),
	NUMBER("o", FIELD_UNSIGNED, "octal", true),
	NUMBER("id", FIELD_SIGNED, "fd", true),
	NUMBER("pid", FIELD_SIGNED, "pid", true),
	NUMBER("raw", FIELD_UNSIGNED, "raw", false),
	NUMBER("file_mode", FIELD_UNSIGNED, "file_mode", true),
	{ "fd", SHAPE_FILE, { "", FIELD_SIGNED, "fd" }, true, .copy = { COPY_FILE } },
	{ "dirfd", SHAPE_FILE, { "", FIELD_SIGNED, "dirfd" }, true, .copy = { COPY_FILE } },
	ANY("any", COPY_UP_TO, 32),
	ANY("any_large", COPY_UP_TO, 96),
	ANY("any_name", COPY_STRING, 80),

	POINTER("path", SHAPE_STRING, "path", COPY_STRING, 1, TASKS_TEXT_BYTES),
	POINTER("name", SHAPE_STRING, "path", COPY_STRING, 1, TASKS_TEXT_BYTES),
	POINTER("text", SHAPE_TEXT, "path", COPY_COUNTED, 1, TASKS_TEXT_BYTES),
	POINTER("option", SHAPE_OPTION, "bare", COPY_COUNTED, 1, 104), /* for its largest variant */
	POINTER("sockaddr", SHAPE_ADDRESS, "bare", COPY_COUNTED, 1, TASKS_ADDRESS_BYTES),
	POINTER("argv", SHAPE_STRINGS, "bare", COPY_STRINGS, 0, 0),
	POINTER("fd_set", SHAPE_BIT_SET, "bare", COPY_BITS, 1, 128, .count = COUNT_FIRST),
	POINTER("cpu_set", SHAPE_BIT_SET, "bare", COPY_UP_TO, 1, 128, .count = COUNT_MASK_BYTES),
	POINTER("node_set", SHAPE_BIT_SET, "bare", COPY_UP_TO, 1, 128, .count = COUNT_NODES),
	POINTER("size", SHAPE_SIZE, "bare", COPY_FIXED, 4, 4),
	POINTER("siginfo", SHAPE_SIGNAL_INFO, "bare", COPY_FIXED, 32, 32),
	POINTER("mask_and_size", SHAPE_SIGNAL_MASK, "bare", COPY_INDIRECT, 8, 8),
	POINTER("capabilities", SHAPE_CAPABILITIES, "bare", COPY_UP_TO, 12, 24),
	POINTER("unused", SHAPE_UNUSED, "bare", COPY_NOTHING, 0, 0),

	PAYLOAD("data", SHAPE_DATA, "data", COPY_COUNTED),
	PAYLOAD("received", SHAPE_DATA, "data", COPY_RECEIVED),
	PAYLOAD("data_string", SHAPE_STRING, "data", COPY_STRING),
	PAYLOAD("iovec", SHAPE_VECTOR, "bare", COPY_VECTOR),
	PAYLOAD("msghdr", SHAPE_MESSAGE, "bare", COPY_MESSAGE),
	PAYLOAD("mmsghdr", SHAPE_MESSAGES, "bare", COPY_MESSAGES),
	{ "data_word", SHAPE_NUMBER, { "", FIELD_UNSIGNED, "hex" }, .is_payload = true },

	ARRAY_OF("int", COPY_FIXED, 4, 1, S("", 0, 4)),
	ARRAY_OF("offset", COPY_FIXED, 8, 1, S("", 0, 8)),
	ARRAY_OF("fds", COPY_FIXED, 4, 2, S("", 0, 4)),
	ARRAY_OF("words", COPY_FIXED, 4, 6, U("", 0, 4, "hex")),
	LIST("call_words", SHAPE_CALL_WORDS, COPY_FIXED, 4, 6, U("", 0, 4, "hex")),
	POINTER("status", SHAPE_ARRAY, "bare", COPY_FIXED, 4, 4, { U("", 0, 4, "wait_status") },
		.need = NEEDS_PID),
	ARRAY_OF("long", COPY_FIXED, 8, 1, S("", 0, 8)),
	ARRAY_OF("long32", COPY_FIXED, 4, 1, S("", 0, 4)),
	ARRAY_OF("pointer", COPY_FIXED, 8, 1, U("", 0, 8, "hex")),
	ARRAY_OF("pointer32", COPY_FIXED, 4, 1, U("", 0, 4, "hex")),
	ARRAY_OF("bits", COPY_FIXED, 4, 1, U("", 0, 4, "hex")),
	ARRAY_OF("one_signal", COPY_FIXED, 4, 1, U("", 0, 4, "signal")),
	ARRAY_OF("timevals", COPY_FIXED, 16, 2, S("tv_sec", 0, 8), S("tv_usec", 8, 8)),
	ARRAY_OF("timevals32", COPY_FIXED, 8, 2, S("tv_sec", 0, 4), S("tv_usec", 4, 4)),
	ARRAY_OF("ranges", COPY_COUNTED, 16, 8, U("iov_base", 0, 8, "hex"), U("iov_len", 8, 8, "")),
	ARRAY_OF("ranges32", COPY_COUNTED, 8, 8, U("iov_base", 0, 4, "hex"), U("iov_len", 4, 4, "")),
	ARRAY_OF("sembufs", COPY_COUNTED, 6, 8, U("sem_num", 0, 2, ""), S("sem_op", 2, 2),
		 U("sem_flg", 4, 2, "semaphore_flags")),
	ARRAY_OF("waiters", COPY_COUNTED, 24, 8, U("val", 0, 8, "hex"), U("uaddr", 8, 8, "hex"),
		 U("flags", 16, 4, "hex")),
	COUNTED_BY("groups", SHAPE_ARRAY, COUNT_FIRST, 4, 32, U("", 0, 4, "")),
	COUNTED_BY("own_groups", SHAPE_ARRAY, COUNT_GROUPS, 4, 32, U("", 0, 4, "")),
	COUNTED_BY("residence", SHAPE_ARRAY, COUNT_PAGES, 1, 32, U("", 0, 1, "")),
	COUNTED_BY("pointers", SHAPE_ARRAY, COUNT_BEFORE, 8, 8, U("", 0, 8, "hex")),
	COUNTED_BY("pointers32", SHAPE_ARRAY, COUNT_BEFORE, 4, 8, U("", 0, 4, "hex")),
	COUNTED_BY("io_events", SHAPE_ARRAY, COUNT_RESULT, 32, 4, U("data", 0, 8, "hex"),
		   U("obj", 8, 8, "hex"), S("res", 16, 8)),
	LIST("timespecs", SHAPE_FILE_TIMES, COPY_FIXED, 16, 2, S("tv_sec", 0, 8), S("tv_nsec", 8, 8)),
	LIST("timespecs32", SHAPE_FILE_TIMES, COPY_FIXED, 8, 2, S("tv_sec", 0, 4), S("tv_nsec", 4, 4)),
	LIST("pollfd", SHAPE_POLLS, COPY_COUNTED, 8, 16, S("fd", 0, 4), U("events", 4, 2, "poll"),
	     U("revents", 6, 2, "poll")),
	{ 0 },
};
/* clang-format on */

static const struct argument_type *find_in(const struct argument_type *table, const char *name,
					   enum tasks_abi abi)
{
	const struct argument_type *found = NULL;
	const size_t length = strlen(name);

	for (const struct argument_type *type = table; type->name; type++) {
		if (type->name[0] != name[0] || strncmp(type->name, name, length) != 0)
			continue;
		if (!type->name[length] && abi == TASKS_ABI_64)
			return type;
		if (!type->name[length] ||
		    (abi == TASKS_ABI_32 && strcmp(type->name + length, "32") == 0))
			found = type;
	}
	return found;
}

const struct argument_type *argument_type_find(const char *name, enum tasks_abi abi)
{
	const struct argument_type *found = find_in(types, name, abi);

	found = found ? found : find_in(struct_types, name, abi);
	return found ? found : find_in(machine_types, name, abi);
}
