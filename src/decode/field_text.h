/* A field's value as people read it, following its format. The result is safe to print. */
#pragma once

#include "base/constant_set.h"
#include "event/event.h"

/* The format of a payload that was not kept. The text has its address, or a vector's addresses. */
#define WITHHELD_FORMAT "withheld"
/* Ends an error that begins with the name of such a field. */
#define WITHHELD_REMEDY                                                                            \
	"holds only an address, since its data is not kept (add --strsize N where the events are " \
	"taken)"

/* The format of what a syscall's result refers to. That field comes just before the result. */
#define RETURNED_REFERENT_FORMAT "returned_referent"

enum field_look {
	LOOK_DECIMAL,
	LOOK_HEX,
	LOOK_RAW,  /* in hex, and of unknown meaning */
	LOOK_WORD, /* in decimal if it is small, and otherwise in hex */
	LOOK_OCTAL,
	LOOK_FD,
	LOOK_DIRFD,
	LOOK_PID,
	LOOK_READY, /* a count of descriptors, where 0 is a timeout */
	LOOK_CONSTANTS,
	LOOK_SIGNAL_SET,
	LOOK_WAIT_STATUS,
	LOOK_FILE_MODE,
	LOOK_THOUSANDTHS,
	LOOK_DOUBLE,
	LOOK_BOOLEAN,
	LOOK_CHANGE,
	LOOK_KIB,
	LOOK_CHANGE_KIB,
	/* Of text. */
	LOOK_QUOTED,
	LOOK_BARE,
	LOOK_STRING,   /* it may start with an enum string_tag */
	LOOK_REFERENT, /* what the descriptor in the field before refers to */
};

/* A first byte that is not part of the string. */
enum string_tag {
	STRING_ADDRESS, /* it could not be read, and its address follows as text */
	STRING_WHOLE,	/* it starts with one of these bytes itself */
	STRING_CUT,
};

/* A format, parsed. */
struct field_style {
	enum field_look look;
	const struct constant_set *set;
	bool is_signed, is_result;
	bool is_output; /* the syscall wrote it */
	bool is_terse;	/* as in perf trace: no prefixes on constants, but errors explained */
};

struct field_style field_style_of(const struct field *field);
bool field_is_withheld(const struct field *field);
void field_style_text(struct buffer *out, const struct field_style *style,
		      const struct value *value);
void field_text(struct buffer *out, const struct field *field, const struct value *value);

/* For where the value stands alone: text has no quotes or brackets. */
void field_plain_text(struct buffer *out, const struct field *field, const struct value *value);

/* A number, if it is one that no name stands for; or else a string. */
void field_json(struct buffer *out, struct field_style style, struct value value);
/* An object of the fields from `first` up to `end`. */
void fields_json(struct buffer *out, const struct event *event, uint32_t first, uint32_t end);
/* Takes the tag off a value of LOOK_STRING. */
enum string_tag field_untag(struct value *value);
