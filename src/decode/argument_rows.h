/* How the tables of argument types are written. */
#pragma once

#include "decode/argument_type.h"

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
/* More is copied than counts. */
#define COUNTED_BY(name, shape, by, unit, most, ...) \
	POINTER(name, shape, "bare", COPY_UP_TO, unit, (unit) * (most), { __VA_ARGS__ }, .count = (by))
/* A number whose bytes are copied for the variants that know it to be a pointer. */
#define ANY(name, how, size) \
	{ name, SHAPE_NUMBER, { "", FIELD_UNSIGNED, "hex" }, .copy = { how, WHEN_ANY, 0, size } }
/* The start of a struct of System V IPC. */
#define PERMISSIONS \
	U("key", 0, 4, "hex"), U("uid", 4, 4, ""), U("gid", 8, 4, ""), U("mode", 20, 2, "octal")
/* Takes a macro that makes a row from an end for its name and from the size of a long. */
#define FOR_BOTH_ABIS(row) row("", 8), row("32", 4)
/* clang-format on */
