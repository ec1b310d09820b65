/* What to copy for an argument of a syscall, and how to show it. */
#pragma once

#include "bpf/plan.h"
#include "event/event.h"

enum {
	MEMBER_LIMIT = 10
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
	SHAPE_MESSAGES,
	SHAPE_BIT_SET,
	SHAPE_SIZE, /* an int that has the room for an output, and then that output's size */
	SHAPE_SIGNAL_INFO,
	SHAPE_SIGNAL_MASK, /* the address of a set of signals, and its size */
	SHAPE_CAPABILITIES,
	SHAPE_INTERFACE,  /* a struct ifreq that has an address */
	SHAPE_POLLS,	  /* an array whose last member the kernel writes */
	SHAPE_FILE_TIMES, /* an array of times, each of which may stand for none or for the present
			   */
	SHAPE_CALL_WORDS, /* an array of as many as the first argument's call takes */
	SHAPE_UNUSED,	  /* a pointer that the kernel does not follow */
};

/* How many units of a list count, if the plan cannot tell. Those of a bit set are bits. */
enum argument_count {
	COUNT_COPIED,
	COUNT_FIRST,  /* the first argument says */
	COUNT_GROUPS, /* the result does, unless the first argument is 0 */
	COUNT_RESULT,
	COUNT_MASK_BYTES, /* the argument before does, or the result for an output */
	COUNT_NODES,	  /* the next argument is one more */
	COUNT_PAGES,	  /* the argument before has their bytes */
	COUNT_BEFORE,
};

/* What a successful syscall needs besides, to have written an output. */
enum argument_need {
	NEEDS_NOTHING,
	NEEDS_PID,   /* as its result */
	NEEDS_CHILD, /* in the siginfo of waitid */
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
	enum argument_count count;
	enum argument_need need;
};
