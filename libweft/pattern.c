/*
 * The pattern is read as it is run. Each part takes the set of places in the text where a match may
 * have got to, and gives the set after it, so nothing backtracks.
 */
#include "pattern.h"

#include <stddef.h>
#include <stdint.h>

enum {
	TEXT_LIMIT = 127,
	DEPTH_LIMIT = 4
};

typedef unsigned __int128 places;

struct run {
	const char *at, *text, *fault;
	unsigned length, depth;
};

static bool is_in_class(char class, uint8_t letter)
{
	const bool is_digit = letter >= '0' && letter <= '9';

	return class == 'd'   ? is_digit
	       : class == 's' ? letter == ' ' || (letter >= '\t' && letter <= '\r')
	       : class == 'w'
		       ? is_digit || letter == '_' || ((letter | 32) >= 'a' && (letter | 32) <= 'z')
		       : (uint8_t) class == letter;
}

/* One character, range or class. */
static bool takes_one(struct run *run, uint8_t letter, bool is_in_set)
{
	const uint8_t first = (uint8_t)*run->at++;
	const char next = *run->at;

	if (first == '\\' && (!next || (is_in_class('w', (uint8_t)next) && next != 'd' &&
					next != 's' && next != 'w')))
		run->fault = "the regex has an escape other than \\d, \\s, \\w or punctuation";
	else if (first == '\\')
		return is_in_class(*run->at++, letter);
	if (!is_in_set || next != '-' || !run->at[1] || run->at[1] == ']')
		return letter == first || (first == '.' && !is_in_set);
	run->at += 2;
	return letter >= first && letter <= (uint8_t)run->at[-1];
}

static bool takes(struct run *run, uint8_t letter)
{
	bool is_taken = false;

	if (*run->at != '[')
		return takes_one(run, letter, false);

	const bool is_negated = *++run->at == '^';

	for (const char *first = run->at += is_negated;
	     *run->at && (*run->at != ']' || run->at == first);)
		is_taken |= takes_one(run, letter, true);
	if (*run->at)
		run->at++;
	else
		run->fault = "the regex lacks a ]";
	return is_taken != is_negated;
}

static places after_choices(struct run *run, places from);

static places after_atom(struct run *run, places from)
{
	const char *const start = run->at;
	places to = 0;

	if (*start == '^' || *start == '$') {
		run->at++;
		return from & (places)1 << (*start == '$' ? run->length : 0);
	}
	if (*start == '*' || *start == '+' || *start == '?' || *start == '{')
		run->fault = "the regex repeats nothing, or has a count in braces";
	if (*start != '(') {
		for (unsigned i = 0; i <= run->length; i++) {
			run->at = start;
			if (takes(run, (uint8_t)run->text[i]) && i < run->length)
				to |= (from >> i & 1) << (i + 1);
		}
		return to;
	}
	run->at++;
	if (++run->depth > DEPTH_LIMIT)
		run->fault = "the regex has groups more than 4 deep";
	to = after_choices(run, from);
	run->depth--;
	if (*run->at == ')')
		run->at++;
	else if (!run->fault)
		run->fault = "the regex lacks a )";
	return to;
}

static places after_repeat(struct run *run, places from)
{
	const char *const start = run->at;
	places to = after_atom(run, from);
	const char repeat = *run->at;

	if (repeat != '*' && repeat != '+' && repeat != '?')
		return to;
	for (places fresh = repeat == '?' ? 0 : to & ~from; fresh; to |= fresh) {
		run->at = start;
		fresh = after_atom(run, fresh) & ~to;
	}
	run->at++;
	return repeat == '+' ? to : to | from;
}

static places after_choices(struct run *run, places from)
{
	places to = 0;

	for (;; run->at++) {
		places reached = from;

		while (*run->at && *run->at != '|' && *run->at != ')' && !run->fault)
			reached = after_repeat(run, reached);
		to |= reached;
		if (*run->at != '|' || run->fault)
			return to;
	}
}

const char *pattern_check(const char *pattern)
{
	struct run run = { pattern, "" };

	after_choices(&run, 1);
	return !run.fault && *run.at ? "the regex lacks a (" : run.fault;
}

bool pattern_matches(const char *pattern, const char *text)
{
	struct run run = { pattern, text };

	while (run.length < TEXT_LIMIT && text[run.length])
		run.length++;
	return after_choices(&run, ~(places)0 >> (TEXT_LIMIT - run.length)) != 0;
}
