/* Text from a traced program may hold anything. These make it safe to show. */
#pragma once

#include <stdarg.h>

#include "base/buffer.h"

/* Appends valid UTF-8 on one line: control characters and invalid bytes become C escapes. */
void text_escape(struct buffer *out, const char *text, size_t size);

/* The same in double quotes, with quotes and backslashes escaped too. */
void text_quote(struct buffer *out, const char *text, size_t size);

/* A JSON string. Newlines and tabs stay what they are; the other escapes become text. */
void text_json(struct buffer *out, const char *text, size_t size);
/* The same, after a key or a comma. It writes neither if the text is NULL. */
void text_json_after(struct buffer *out, const char *before, const char *text);

/* One cell of CSV, in quotes only if it needs them. The text must have been escaped. */
void text_csv(struct buffer *out, const char *text, bool is_number);
/* Appends a code point as UTF-8. */
void text_put_character(struct buffer *out, uint32_t character);

/* How many characters must be added, removed or changed to make one from the other. */
size_t text_distance(const char *a, const char *b);
/* Whichever of the two is more like the wanted text. Either may be NULL. */
const char *text_nearer(const char *wanted, const char *best, const char *other);
/* Whether one letter is missing, added or wrong, or two neighbours have changed places. */
bool text_is_slip_of(const char *typed, const char *meant);

/* Two hexadecimal digits for each byte. The caller frees it. */
char *text_hex(const uint8_t *bytes, size_t size);
/* Cuts these letters off both ends, in place, and returns the new start. */
char *text_trim(char *text, const char *letters);
/* An escaped copy that the caller frees. */
char *text_escaped(const char *text);

/* A text that is too long loses its middle, which in an error is the input, and not the cause. */
void text_format_within(char *out, size_t size, const char *format, va_list args)
	__attribute__((format(printf, 3, 0)));

/* With *, ? and [sets]. Neither needs a zero at its end. */
bool text_matches_glob(const char *text, size_t size, const char *glob, size_t glob_size);
bool text_starts_with(const char *text, const char *prefix);
/* The list ends with NULL. */
bool text_starts_with_any(const char *text, const char *const *prefixes);
bool text_ends_with(const char *text, const char *suffix);
/* The decimal number that follows the key, or 0. */
uint64_t text_number_after(const char *text, const char *key);

/* Whether the text equals an item of a list that ends with NULL. */
bool text_is_one_of(const char *text, const char *const *list);
/* Whether it is one of the words of a list that has spaces between them. */
bool text_is_word_of(const char *text, const char *words);
/* Whether it has decimal digits and nothing else. */
bool text_is_digits(const char *text);
/* Returns false unless the whole text is a decimal number within the limits. */
bool text_parse_number(const char *text, uint64_t lowest, uint64_t highest, uint64_t *number);
