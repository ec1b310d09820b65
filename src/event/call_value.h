/* The arguments and return value of a call. Each value says how it is shown. */
#pragma once

#include "base/constant_set.h"
#include "base/cursor.h"

enum {
	CALL_VALUE_LIMIT = 32,
	CALL_STRING_LIMIT = 98,
	EXTENDED_FLOAT_BYTES = 10,
	QUAD_FLOAT_BYTES = 16,
	VALUE_VECTORS = 8,
	MEMBER_POINTER_LIMIT = 4,
	CALL_NUMBER_BYTES = 1 + VARINT_MAX_BYTES
};

/* These numbers are part of the file format. */
enum call_value_kind {
	VALUE_UNKNOWN, /* the compiler dropped it, or it was lost */
	VALUE_NUMBER,  /* in decimal if it is small, and otherwise in hex */
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_HEX,
	VALUE_CHARACTER,
	VALUE_FLOAT,	  /* the number holds its bits; or the text does, for a long double */
	VALUE_POINTER,	  /* the text names what it points to */
	VALUE_STRING,	  /* with no text, the number is an address that could not be read */
	VALUE_STD_STRING, /* the same */
	VALUE_OCTAL,
	VALUE_ENUM,	 /* the text names the number */
	VALUE_STRUCT,	 /* the text is the type's name */
	VALUE_CALLER,	 /* a function around the call; only a filter adds these */
	VALUE_KEY,	 /* of a span's label, which is the next value; see event/labels.h */
	VALUE_CALL_SITE, /* the text says where the call was made; it follows the arguments */
};

struct call_value {
	enum call_value_kind kind;
	uint8_t size; /* of the number: 1, 2, 4 or 8 bytes */
	int64_t number;
	const char *text; /* or NULL */
	size_t text_size;
};

enum value_place {
	PLACE_ARGUMENT,	      /* argN: `at` is N */
	PLACE_FLOAT_ARGUMENT, /* fpargN */
	PLACE_REGISTER,	      /* `at` counts the registers for arguments, from 0 */
	PLACE_VECTOR,	      /* `at` counts the vector registers */
	PLACE_STACK,	      /* `at` words above the return address */
	PLACE_RESULT,
	PLACE_NOWHERE, /* the value is `constant`, or needs none */
};

/* How a VALUE_STD_STRING is found from its place. */
enum string_form {
	STRING_AT_TEXT_LENGTH, /* the place points to two words: the text's address, then its length
				*/
	STRING_AT_LENGTH_TEXT,
	STRING_TEXT_LENGTH, /* the two words are in the place and in the next */
	STRING_LENGTH_TEXT,
};

static inline enum string_form string_form_behind_pointer(enum string_form form)
{
	return form == STRING_TEXT_LENGTH   ? STRING_AT_TEXT_LENGTH
	       : form == STRING_LENGTH_TEXT ? STRING_AT_LENGTH_TEXT
					    : form;
}

/* The way from an argument's place to a member of the struct that it is, or points to. */
struct member_path {
	/* Each is added to the pointer before it. With none, the member is in the place itself. */
	uint16_t offsets[MEMBER_POINTER_LIMIT];
	uint8_t pointers;
	uint8_t shift,
		bits;	  /* where it lies in the word that is read; no bits means its whole size */
	bool is_signed;	  /* of a bit field */
	bool is_in_place; /* a string whose text, or whose object, is the member itself */
	uint32_t text_bytes; /* of such a text; or 0 */
};

/* Where a value is found, and what it is. */
struct value_spec {
	enum call_value_kind kind;
	enum value_place place;
	uint16_t at;
	uint16_t size; /* in bytes; 0 for a machine word */
	int64_t constant;
	const char *type_name;		  /* of an enum or a struct */
	const struct constant_set *names; /* of an enum */
	bool wants_declared_type;	  /* and its place, where those are known */
	bool is_kept;			  /* a result whose address is known only at the entry */
	enum string_form string_form;
	const char *member; /* as it was typed, such as "->next.id"; or NULL */
	struct member_path path;
};

struct signature {
	ARRAY(struct value_spec) arguments;
	struct value_spec result;
	bool has_result;
};

/* A value's first byte. */
static inline uint8_t call_value_tag(enum call_value_kind kind, unsigned size)
{
	return (uint8_t)(kind | (unsigned)__builtin_ctz(size) << 5);
}

static inline uint8_t call_value_size_of(const struct value_spec *spec)
{
	return spec->size == 1 || spec->size == 2 || spec->size == 4 ? (uint8_t)spec->size : 8;
}

/* Writes up to CALL_NUMBER_BYTES, and returns their end. */
static inline uint8_t *call_value_write_number(uint8_t *at, uint8_t tag, uint64_t bits)
{
	const unsigned spare = 64 - (8U << (tag >> 5 & 3));
	const int64_t number = (int64_t)(bits << spare) >> spare;

	*at++ = tag;
	return varint_write(at, ((uint64_t)number << 1) ^ (uint64_t)(number >> 63));
}

static inline void call_value_put(struct buffer *out, const struct call_value *value)
{
	const uint8_t tag = call_value_tag(value->kind, value->size) | (value->text ? 0x80U : 0);

	buffer_commit(out, call_value_write_number(buffer_reserve(out, CALL_NUMBER_BYTES), tag,
						   (uint64_t)value->number));
	if (value->text)
		buffer_put_sized(out, value->text, value->text_size);
}

/* A value from the bits that were found where a spec says. Not for strings and long doubles. */
void call_value_put_bits(struct buffer *out, const struct value_spec *spec, uint64_t bits);
/* A longer string is cut, and ends with "...". */
void call_value_put_string(struct buffer *out, enum call_value_kind kind, const char *text,
			   size_t size);
/* Returns false at the end. The text points into the bytes. */
bool call_value_next(struct cursor *values, struct call_value *value);

/* Of a VALUE_FLOAT, whose text has a long double of either size. */
long double call_value_real(const struct call_value *value);

/* The number with no sign extension. */
static inline uint64_t call_value_bits(const struct call_value *value)
{
	return (uint64_t)value->number & (UINT64_MAX >> (64 - 8 * value->size));
}

/* With no type to go by, a word just below 2^32 is most likely a small negative int. */
static inline int64_t call_value_signed(const struct call_value *value)
{
	const uint64_t bits = call_value_bits(value);
	const unsigned spare = 64 - 8U * value->size;

	return value->kind == VALUE_NUMBER && bits > 0xffff0000 && bits <= UINT32_MAX
		       ? (int32_t)bits
		       : (int64_t)(bits << spare) >> spare;
}
