/* The types that signatures.txt gives to the arguments of syscalls. */
#pragma once

#include "bpf/plan.h"
#include "event/event.h"

enum {
	MEMBER_LIMIT = 5
};

enum argument_shape {
	SHAPE_NUMBER,
	SHAPE_FILE,
	SHAPE_STRING,
	SHAPE_TEXT, /* a string with a length; a last zero is dropped */
	SHAPE_DATA,
	SHAPE_STRUCT,
	SHAPE_ARRAY,  /* of structs; or of numbers, if its member has no name */
	SHAPE_OPTION, /* an int, if it has that size; otherwise a payload */
	SHAPE_ADDRESS,
	SHAPE_STRINGS,
	SHAPE_VECTOR,
	SHAPE_MESSAGE,
	SHAPE_FD_SET,
	SHAPE_POLLS,	  /* an array whose last member the kernel writes */
	SHAPE_STATUS,	  /* an array that is written only if the result is a pid */
	SHAPE_FILE_TIMES, /* an array of times, each of which may stand for none or for the present
			   */
	SHAPE_CALL_WORDS, /* an array of as many as the first argument's call takes */
	SHAPE_UNUSED,	  /* a pointer that the kernel does not follow */
};

struct member {
	struct field field;
	uint8_t offset, size;
};

struct argument_type {
	const char *name;
	enum argument_shape shape;
	struct field field; /* with no name */
	bool is_narrow;	    /* only the low 32 bits of the register count */
	bool is_payload;    /* it is, or leads to, the program's data: see docs/privacy.md */
	struct tasks_copy copy;
	struct member members[MEMBER_LIMIT];
};

/* For i386, a type with "32" after the name comes first. NULL if there is none. */
const struct argument_type *argument_type_find(const char *name, enum tasks_abi abi);
