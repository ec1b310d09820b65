/* What the options ask of one traced function, beyond its calls. */
#pragma once

#include "source/calls/plan/choice.h"
#include "source/heap/allocators.h"
#include "symbol/debug_info.h"

enum {
	QUICK_WORD_LIMIT = 8,
	NOT_QUICK = UINT8_MAX
};

/* Values that are each one word, and are stored as they come. */
struct quick_words {
	uint8_t count; /* or NOT_QUICK */
	bool has_pointer;
	uint8_t tags[QUICK_WORD_LIMIT];
};

struct callee_detail {
	struct quick_words quick_arguments, quick_result;
	struct marks marks;
	struct signature signature;
	char *file; /* or NULL */
	uint32_t line;
	struct buffer probe; /* struct rt_argument for each value that the runtime takes at entry */
	uint16_t exit;	     /* enum rt_exit_probe */
	const struct allocator *allocator; /* if the heap is followed; or NULL */
};

struct detail_request {
	struct choice *choice;
	struct function function;
	const char *module_path;
	struct debug_info *debug; /* or NULL */
	struct type_names *type_names;
};

/* Returns NULL if the options ask nothing of any function. */
struct callee_detail *detail_create(const struct detail_request *request);
/* After the filters have changed. What the stubs take stays as it is. */
void detail_match_again(struct callee_detail **detail, const struct detail_request *request);
/* Returns whether it had any, or readings. The detail may be NULL. */
bool detail_forget_values(struct callee_detail *detail);
void detail_destroy(struct callee_detail *detail);
/* The enum rt_take for a value, and the enum rt_exit_probe that has it if it is a result; or 0. */
uint8_t detail_take_of(const struct value_spec *spec);
uint16_t detail_exit_of(const struct value_spec *result);

static inline bool detail_is_taken(const struct value_spec *spec)
{
	return spec->place != PLACE_NOWHERE && spec->kind != VALUE_STRUCT &&
	       spec->kind != VALUE_UNKNOWN;
}
