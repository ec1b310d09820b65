/* Where one build of V8 keeps what weft reads. The walker and the recorder share this. */
#pragma once

#include <linux/types.h>

/* A pointer to an object is one more than its address. A small number is in a word's top half. */
#define V8_TAG 1
#define V8_NUMBER_SHIFT 32
#define V8_SCRIPT_ID 64
#define V8_ADDRESS_BITS 48

/* Each is an offset in bytes, unless it is a type or a kind. */
struct v8_layout {
	__u64 code_start, code_end; /* the file's own addresses */
	__u16 major;		    /* of V8's version */
	__u16 isolate_exit, isolate_entry, isolate_fast_call;
	__u16 map_type, function_shared, shared_name, shared_script, shared_flags;
	__u16 stream_bytes; /* of the header before some machine code */
	__u16 code_inlining, code_positions, code_instructions, code_bytes;
	__u16 bytecode_positions, bytecode_bytes;
	/* Indexes, in what a piece of code knows of its inlining, and in a scope. */
	__u16 inlining_functions, inlining_own, inlining_calls, scope_variables;
	__u16 entry_kind, construct_entry_kind;
	__u16 function_type, last_function_type, shared_type, scope_type, script_type;
	__u16 stream_type, bytecode_type, positions_type;
};

/* A frame as the walker found it. */
struct v8_place {
	struct v8_layout layout;
	__u64 shared;	/* what all closures of its function share */
	__u64 identity; /* of that: the ids of its script and of the function in it */
	/* A frame's code may have called a stub with no frame, so the second may be the one. */
	struct v8_pc {
		__u64 address, code; /* the second is the word that is there */
	} pcs[2];
	__u64 bytecode, bytecode_offset; /* if it may be interpreted; or 0 */
	__u64 is_return;
};
