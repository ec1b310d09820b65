/* The words of an expression: numbers, strings, names, types and fields. */
#pragma once

#include "select/expression_code.h"

struct scanner {
	struct typed_text source;
	const char *at;
	struct error *error;
	bool has_failed;
};

/* Only the first failure counts, and nothing is taken after it. */
void scan_fail(struct scanner *scanner, const char *place, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Skips spaces, and returns the place. */
const char *scan_place(struct scanner *scanner);
/* Not if it is only the start of a longer operator. */
bool scan_take(struct scanner *scanner, const char *token);
void scan_expect(struct scanner *scanner, const char *token);

/* These return false or NULL if there is none. The caller frees a text. */
bool scan_number(struct scanner *scanner, struct instruction *number);
char *scan_string(struct scanner *scanner);
char *scan_name(struct scanner *scanner);
/* A type in parentheses. A pointer to characters is TYPE_TEXT. */
bool scan_type(struct scanner *scanner, enum type *type);

/* The instruction that loads a field. */
struct instruction scan_field(const struct schema *schema, int index);
/* The instruction that loads a name. With `wants_size`, DO_SIZE must follow it. */
bool scan_variable(const struct schema *schema, const char *name, struct instruction *load,
		   bool *wants_size);
void scan_fail_for_name(struct scanner *scanner, const char *place, const struct schema *schema,
			const char *name);

/* Takes one comparison, and appends code that pushes its result. */
typedef void comparison_parser(void *context, struct scanner *scanner, struct expression *made);
/* Compiles comparisons that &&, ||, ! and parentheses join. */
int expression_compile_logic(const char *text, comparison_parser *parse, void *context,
			     struct expression **expression, struct error *error);
