#include "language/python/versions.h"

#define LIST_COOKIE "xdebugpy"

enum {
	FIRST_MINOR = 9,
	FIRST_LISTING_MINOR = 13,
	LISTED_VERSION = 1,
	LISTED_FREE_THREADED = 2,
	WORD = sizeof(uint64_t),
	HEAD_LIMIT_BYTES = 255
};

/* clang-format off */
#define EVERY_VERSION \
	.gil_holder = 8, .gil_bytes = 208, .thread_next = 8, .thread_interpreter = 16, \
	.object_type = 8, .type_flags = 168, .dict_keys = 32, .bytes_size = 16, \
	.text_state = 32, .text_state_shift = 2
#define BEFORE_3_11 \
	EVERY_VERSION, .runtime_interpreters = 32, .runtime_gil = 352, \
	.interpreter_threads = 8, .interpreter_collecting = 816, .thread_id = 176, .thread_frame = 24, \
	.frame_previous = 24, .frame_code = 32, .frame_globals = 48, \
	.code_name = 112, .code_qualified_name = 112, .code_file = 104, .code_first_line = 40, \
	.code_lines = 120, .text_ascii = 48, .text_other = 72
#define FROM_3_11 \
	EVERY_VERSION, .frame_position = 56, \
	.code_name = 120, .code_qualified_name = 128, .code_file = 112, .code_lines = 136

static const struct python_layout layouts[] = {
	{ .minor = 9, BEFORE_3_11, .frame_position = 104 },
	{ .minor = 10, BEFORE_3_11, .frame_position = 96, .thread_cframe = 48, .cframe_previous = 8 },
	{ .minor = 11, FROM_3_11, .runtime_interpreters = 40, .runtime_gil = 360,
	  .interpreter_threads = 16, .interpreter_collecting = 848, .thread_id = 152,
	  .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16, .thread_depth_left = 32,
	  .frame_previous = 48, .frame_code = 32, .frame_globals = 8, .frame_owner = 68,
	  .code_first_line = 72, .code_instructions = 184, .text_ascii = 48, .text_other = 72 },
	{ .minor = 12, FROM_3_11, .runtime_interpreters = 40, .interpreter_gil = 384,
	  .interpreter_threads = 72, .interpreter_collecting = 312, .thread_id = 136,
	  .thread_cframe = 56, .cframe_previous = 8, .thread_depth_left = 28,
	  .frame_previous = 8, .frame_globals = 24, .frame_owner = 70,
	  .code_first_line = 68, .code_instructions = 192, .text_ascii = 40, .text_other = 56 },
	{ .minor = 13, EVERY_VERSION, .thread_depth_left = 44, .frame_globals = 24 },
	{ .minor = 14, EVERY_VERSION, .thread_depth_left = 48, .frame_globals = 24 },
	{ .minor = 15, EVERY_VERSION, .thread_depth_left = 52, .frame_globals = 24 },
};

#define LISTED(field, ...) { offsetof(struct python_layout, field), { __VA_ARGS__ } }

/* Which word of _Py_DebugOffsets has each, in 3.13 and later. Two rows for one field add up. */
static const struct {
	size_t field;
	uint8_t words[COUNT_OF(layouts) + FIRST_MINOR - FIRST_LISTING_MINOR];
} listed[] = {
	LISTED(runtime_interpreters, 5, 5, 5),
	LISTED(interpreter_next, 8, 8, 8),
	LISTED(interpreter_threads, 9, 9, 9),
	LISTED(interpreter_collecting, 10, 11, 11),
	LISTED(interpreter_collecting, 72, 82, 95),
	LISTED(interpreter_gil, 14, 15, 15),
	LISTED(thread_frame, 23, 26, 26),
	LISTED(thread_id, 24, 27, 30),
	LISTED(frame_previous, 29, 32, 40),
	LISTED(frame_code, 30, 33, 41),
	LISTED(frame_position, 31, 34, 42),
	LISTED(frame_owner, 33, 36, 44),
	LISTED(code_file, 35, 40, 48),
	LISTED(code_name, 36, 41, 49),
	LISTED(code_qualified_name, 37, 42, 50),
	LISTED(code_lines, 38, 43, 51),
	LISTED(code_first_line, 39, 44, 52),
	LISTED(code_instructions, 43, 48, 56),
	LISTED(text_ascii, 70, 80, 92),
};
/* clang-format on */

static uint64_t listed_word(struct cursor runtime, size_t index)
{
	cursor_take(&runtime, index * WORD);
	return cursor_unsigned(&runtime, WORD);
}

uint64_t python_listed_version(struct cursor runtime)
{
	return cursor_left(&runtime) >= WORD && memcmp(runtime.at, LIST_COOKIE, WORD) == 0
		       ? listed_word(runtime, LISTED_VERSION)
		       : 0;
}

/* With no GIL, each object starts with two more words. */
static void allow_for_free_threads(struct python_layout *layout)
{
	__u16 *const moved[] = { &layout->object_type, &layout->type_flags, &layout->dict_keys,
				 &layout->bytes_size, &layout->text_state };

	for (size_t i = 0; i < COUNT_OF(moved); i++)
		*moved[i] += 2 * WORD;
	layout->gil_holder += WORD;
	layout->gil_bytes += WORD;
	layout->text_state_shift = 8;
	layout->frame_copy = 72;
}

static bool take_listed(struct python_layout *layout, struct cursor runtime)
{
	const bool is_free_threaded = listed_word(runtime, LISTED_FREE_THREADED);

	for (size_t i = 0; i < COUNT_OF(listed); i++)
		*(__u16 *)((char *)layout + listed[i].field) += (__u16)listed_word(
			runtime, listed[i].words[layout->minor - FIRST_LISTING_MINOR]);
	layout->text_other = layout->text_ascii + 2 * WORD;
	if (is_free_threaded)
		allow_for_free_threads(layout);
	/* The first version with no GIL was an experiment, which changed its strings on the way. */
	return python_listed_version(runtime) &&
	       !(is_free_threaded && layout->minor == FIRST_LISTING_MINOR);
}

bool python_layout_of(unsigned minor, struct cursor runtime, struct python_layout *layout)
{
	if (minor - FIRST_MINOR >= COUNT_OF(layouts))
		return false;
	*layout = layouts[minor - FIRST_MINOR];
	if (minor >= FIRST_LISTING_MINOR && !take_listed(layout, runtime))
		return false;
	layout->frame_bytes = (__u16)MAX(layout->frame_position + WORD, layout->frame_owner + 1);
	layout->code_bytes = layout->code_lines + WORD;
	return layout->frame_bytes <= HEAD_LIMIT_BYTES && layout->code_bytes <= HEAD_LIMIT_BYTES;
}
