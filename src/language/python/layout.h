/* Where one build of CPython keeps what weft reads. The walker and weft's runtime share this. */
#pragma once

#include <linux/types.h>

/* Each is an offset in bytes, unless it says otherwise. */
struct python_layout {
	__u64 runtime; /* the file's address of _PyRuntime; for the hooks, from the getter's */
	__u16 minor;   /* of the version */
	__u16 runtime_interpreters;
	__u16 runtime_gil;     /* before 3.12; or 0 */
	__u16 interpreter_gil; /* of a pointer; or 0 */
	__u16 interpreter_next, interpreter_threads, interpreter_collecting;
	__u16 gil_holder, gil_bytes;
	__u16 thread_next, thread_interpreter, thread_id;
	__u16 thread_frame; /* or 0, where the innermost CFrame has it */
	__u16 thread_cframe, cframe_frame, cframe_previous;
	__u16 thread_depth_left; /* the limit follows it */
	__u16 frame_previous, frame_code, frame_globals, frame_position;
	__u16 frame_owner; /* in 3.11, whether it is the first of its evaluator */
	__u16 frame_copy;  /* of the number of the thread's own bytecode; or 0 */
	__u16 frame_bytes; /* how much of a frame holds those */
	__u16 code_name, code_qualified_name, code_file, code_first_line, code_lines;
	__u16 code_instructions; /* or 0, where a position is no pointer */
	__u16 code_bytes;
	__u16 object_type, type_flags, dict_keys;
	__u16 bytes_size;	      /* a hash and the bytes follow it */
	__u16 text_state;	      /* a length and a hash precede it */
	__u16 text_state_shift;	      /* in bits, to the width of its characters */
	__u16 text_ascii, text_other; /* of the characters */
};

enum python_part {
	PYTHON_NAME,
	PYTHON_MODULE,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_PARTS
};

#define PYTHON_TEXT_BYTES 512
#define PYTHON_LINES_BYTES 8192

/* Of a code object. The parts follow it. */
struct python_description {
	__u32 first_line;
	__u16 minor, used;
	struct {
		__u16 size, width; /* of the part, and of one character */
	} parts[PYTHON_PARTS];
};
