/* uftrace's syntax for arguments and return values, such as "arg2/x32%stack+1". */
#pragma once

#include "event/call_value.h"

/* Whether a word is meant as a spec, even a faulty one. */
bool value_spec_is_meant(const char *word);
/* Returns what is wrong with the word, or NULL. The word is cut up, and the spec points into it. */
const char *value_spec_parse(char *word, struct value_spec *spec);
/* Whether they name one value, in whatever formats. */
bool value_specs_are_of_one(const struct value_spec *a, const struct value_spec *b);
/* A spec for a place that the signature has already takes over there, if it `overrides`. */
void signature_add(struct signature *signature, const struct value_spec *spec, bool overrides);
