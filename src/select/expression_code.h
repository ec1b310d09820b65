/*
 * What an expression and a --filter both compile to: code for a stack machine that only jumps
 * forward. Every number is held in 64 bits, extended as its type says.
 */
#pragma once

#include "select/expression.h"

enum {
	EXPRESSION_STACK_LIMIT = 128,
	EXPRESSION_ARGUMENT_LIMIT = 16
};

/* Up to TYPE_U64, the low bit says that it is unsigned, and the rest is the logarithm of its size.
 */
enum type {
	TYPE_I8,
	TYPE_U8,
	TYPE_I16,
	TYPE_U16,
	TYPE_I32,
	TYPE_U32,
	TYPE_I64,
	TYPE_U64,
	TYPE_BOOL,
	TYPE_TEXT,
	TYPE_ARRAY,
	TYPE_ANY
};

enum operation {
	/* These push. */
	DO_NUMBER,
	DO_TEXT,
	DO_FIELD,
	DO_DOUBLE_FIELD,
	DO_TEXT_FIELD,
	DO_TAGGED_FIELD,
	DO_C_STRING_FIELD, /* as BPF sees it: up to its first zero, and matching nothing if unread
			    */
	DO_OFFSET,
	DO_DURATION,
	DO_CPU,
	DO_PID,
	DO_TID,
	DO_TIME,
	/* These change the top. */
	DO_STORE,
	DO_CAST,
	DO_NEGATE,
	DO_NOT,
	DO_COMPLEMENT,
	DO_SIZE,
	DO_JUMP,
	DO_CALL,
	/* These pop. */
	DO_POP,
	DO_JUMP_IF_ZERO,
	DO_MULTIPLY,
	DO_DIVIDE,
	DO_REMAINDER,
	DO_ADD,
	DO_SUBTRACT,
	DO_AND,
	DO_XOR,
	DO_OR,
	DO_LEFT,
	DO_RIGHT,
	DO_LESS,
	DO_GREATER,
	DO_AT_MOST,
	DO_AT_LEAST,
	DO_EQUAL,
	DO_UNEQUAL,
	DO_GLOB,
	DO_INDEX,
	DO_SKIP,
};

struct instruction {
	uint8_t operation, type;
	uint8_t count;	  /* of a call's arguments */
	uint64_t operand; /* a number, a field, a place in the code or the texts, or a function */
};

struct expression {
	ARRAY(struct instruction) code;
	ARRAY(char *) texts;
	enum type type;
};

/* Its arguments are "n" for a number and "s" for a string; or "f" for a format and what that asks
 * for. */
struct expression_function {
	const char *name, *arguments;
	enum type result;
	struct value (*call)(const struct value *arguments, const struct expression_world *world);
};

/* It ends with one that has no name. */
extern const struct expression_function expression_functions[];
/* Sets "n" or "s" for each conversion. Returns false if one is not known, or there are too many. */
bool expression_format_needs(const char *format, char needs[EXPRESSION_ARGUMENT_LIMIT]);
