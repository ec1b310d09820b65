#include "decode/argument_types.h"

#include "base/memory.h"

/* clang-format off */
#define NUMBER(name, type, format, is_narrow) { name, SHAPE_NUMBER, { "", type, format }, is_narrow }
#define POINTER(name, shape, format, how, unit, limit, ...) \
	{ name, shape, { "", FIELD_TEXT, format }, .copy = { how, WHEN_ANY, unit, limit }, __VA_ARGS__ }
/* The plan gives it its limit. */
#define PAYLOAD(name, shape, format, how) \
	POINTER(name, shape, format, how, 1, 0, .is_payload = true)
#define STRUCT(name, size, ...) \
	POINTER(name, SHAPE_STRUCT, "bare", COPY_FIXED, size, size, { __VA_ARGS__ })
#define LIST(name, shape, how, unit, count, ...) \
	POINTER(name, shape, "bare", how, unit, (unit) * (count), { __VA_ARGS__ })
#define ARRAY_OF(name, ...) LIST(name, SHAPE_ARRAY, __VA_ARGS__)
#define U(name, offset, size, format) { { name, FIELD_UNSIGNED, format }, offset, size }
#define S(name, offset, size) { { name, FIELD_SIGNED, "" }, offset, size }
#define T(name, offset, size) { { name, FIELD_TEXT, "" }, offset, size }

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
	/* Its bytes are copied for the variants that know what they are. */
	{ "any", SHAPE_NUMBER, { "", FIELD_UNSIGNED, "hex" }, .copy = { COPY_FIXED, WHEN_ANY, 0, 32 } },

	POINTER("path", SHAPE_STRING, "path", COPY_STRING, 1, TASKS_TEXT_BYTES),
	POINTER("name", SHAPE_STRING, "path", COPY_STRING, 1, TASKS_TEXT_BYTES),
	POINTER("text", SHAPE_TEXT, "path", COPY_COUNTED, 1, TASKS_TEXT_BYTES),
	POINTER("option", SHAPE_OPTION, "bare", COPY_COUNTED, 1, sizeof(int32_t)),
	POINTER("sockaddr", SHAPE_ADDRESS, "bare", COPY_COUNTED, 1, TASKS_ADDRESS_BYTES),
	POINTER("argv", SHAPE_STRINGS, "bare", COPY_STRINGS, 0, 0),
	POINTER("fd_set", SHAPE_FD_SET, "bare", COPY_BITS, 1, 128),
	POINTER("unused", SHAPE_UNUSED, "bare", COPY_NOTHING, 0, 0),

	PAYLOAD("data", SHAPE_DATA, "data", COPY_COUNTED),
	PAYLOAD("received", SHAPE_DATA, "data", COPY_RECEIVED),
	PAYLOAD("data_string", SHAPE_STRING, "data", COPY_STRING),
	PAYLOAD("iovec", SHAPE_VECTOR, "bare", COPY_VECTOR),
	PAYLOAD("msghdr", SHAPE_MESSAGE, "bare", COPY_MESSAGE),
	{ "data_word", SHAPE_NUMBER, { "", FIELD_UNSIGNED, "hex" }, .is_payload = true },

	ARRAY_OF("int", COPY_FIXED, 4, 1, S("", 0, 4)),
	ARRAY_OF("offset", COPY_FIXED, 8, 1, S("", 0, 8)),
	ARRAY_OF("fds", COPY_FIXED, 4, 2, S("", 0, 4)),
	ARRAY_OF("words", COPY_FIXED, 4, 6, U("", 0, 4, "hex")),
	LIST("call_words", SHAPE_CALL_WORDS, COPY_FIXED, 4, 6, U("", 0, 4, "hex")),
	LIST("status", SHAPE_STATUS, COPY_FIXED, 4, 1, U("", 0, 4, "wait_status")),
	LIST("timespecs", SHAPE_FILE_TIMES, COPY_FIXED, 16, 2, S("tv_sec", 0, 8), S("tv_nsec", 8, 8)),
	LIST("timespecs32", SHAPE_FILE_TIMES, COPY_FIXED, 8, 2, S("tv_sec", 0, 4), S("tv_nsec", 4, 4)),
	LIST("pollfd", SHAPE_POLLS, COPY_COUNTED, 8, 16, S("fd", 0, 4), U("events", 4, 2, "poll"),
	     U("revents", 6, 2, "poll")),
	ARRAY_OF("epoll_events", COPY_COUNTED, 12, 8, U("events", 0, 4, "epoll"), U("data", 4, 8, "hex")),

	STRUCT("sigset", 8, U("", 0, 8, "signal_set")),
	STRUCT("comm", 16, T("", 0, 16)),
	STRUCT("epoll_event", 12, U("events", 0, 4, "epoll"), U("data", 4, 8, "hex")),
	STRUCT("timespec", 16, S("tv_sec", 0, 8), S("tv_nsec", 8, 8)),
	STRUCT("timespec32", 8, S("tv_sec", 0, 4), S("tv_nsec", 4, 4)),
	STRUCT("timespec64", 16, S("tv_sec", 0, 8), S("tv_nsec", 8, 4)),
	STRUCT("timeval", 16, S("tv_sec", 0, 8), S("tv_usec", 8, 8)),
	STRUCT("timeval32", 8, S("tv_sec", 0, 4), S("tv_usec", 4, 4)),
	STRUCT("itimerspec", 32, S("it_interval.tv_sec", 0, 8), S("it_interval.tv_nsec", 8, 8),
	       S("it_value.tv_sec", 16, 8), S("it_value.tv_nsec", 24, 8)),
	STRUCT("itimerspec32", 16, S("it_interval.tv_sec", 0, 4), S("it_interval.tv_nsec", 4, 4),
	       S("it_value.tv_sec", 8, 4), S("it_value.tv_nsec", 12, 4)),
	STRUCT("itimerval", 32, S("it_interval.tv_sec", 0, 8), S("it_interval.tv_usec", 8, 8),
	       S("it_value.tv_sec", 16, 8), S("it_value.tv_usec", 24, 8)),
	STRUCT("itimerval32", 16, S("it_interval.tv_sec", 0, 4), S("it_interval.tv_usec", 4, 4),
	       S("it_value.tv_sec", 8, 4), S("it_value.tv_usec", 12, 4)),
	STRUCT("stat", 56, U("st_mode", 24, 4, "file_mode"), S("st_size", 48, 8)),
	STRUCT("stat32", 24, U("st_mode", 8, 2, "file_mode"), U("st_size", 20, 4, "")),
	STRUCT("stat64", 52, U("st_mode", 16, 4, "file_mode"), S("st_size", 44, 8)),
	STRUCT("statx", 48, U("stx_mode", 28, 2, "file_mode"), U("stx_size", 40, 8, "")),
	STRUCT("statfs", 32, U("f_type", 0, 8, "hex"), U("f_bsize", 8, 8, ""), U("f_blocks", 16, 8, ""),
	       U("f_bfree", 24, 8, "")),
	STRUCT("statfs32", 16, U("f_type", 0, 4, "hex"), U("f_bsize", 4, 4, ""), U("f_blocks", 8, 4, ""),
	       U("f_bfree", 12, 4, "")),
	STRUCT("limits", 16, U("rlim_cur", 0, 8, "rlimit"), U("rlim_max", 8, 8, "rlimit")),
	STRUCT("rlimit", 16, U("rlim_cur", 0, 8, "rlimit"), U("rlim_max", 8, 8, "rlimit")),
	STRUCT("rlimit32", 8, U("rlim_cur", 0, 4, ""), U("rlim_max", 4, 4, "")),
	STRUCT("action", 32, U("sa_handler", 0, 8, "handler"), U("sa_mask", 24, 8, "signal_set"),
	       U("sa_flags", 8, 4, "sigaction")),
	STRUCT("action32", 20, U("sa_handler", 0, 4, "handler"), U("sa_mask", 12, 8, "signal_set"),
	       U("sa_flags", 4, 4, "sigaction")),
	STRUCT("lock", 24, U("l_type", 0, 2, "lock_type"), U("l_whence", 2, 2, "seek"),
	       S("l_start", 8, 8), S("l_len", 16, 8)),
	STRUCT("lock32", 4, U("l_type", 0, 2, "lock_type"), U("l_whence", 2, 2, "seek")),
	STRUCT("winsize", 4, U("ws_row", 0, 2, ""), U("ws_col", 2, 2, "")),
	STRUCT("utsname", 195, T("sysname", 0, 65), T("nodename", 65, 65), T("release", 130, 65)),
	STRUCT("clone_args", 56, U("flags", 0, 8, "clone"), U("exit_signal", 32, 8, "signal"),
	       U("stack", 40, 8, "hex"), U("stack_size", 48, 8, "hex")),
	STRUCT("open_how", 24, U("flags", 0, 8, "open"), U("mode", 8, 8, "octal"),
	       U("resolve", 16, 8, "hex")),
};
/* clang-format on */

const struct argument_type *argument_type_find(const char *name, enum tasks_abi abi)
{
	const struct argument_type *found = NULL;
	const size_t length = strlen(name);

	for (const struct argument_type *type = types; type < types + COUNT_OF(types); type++) {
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
