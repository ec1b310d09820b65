/* Finds the functions of JavaScript that run at a place in V8's code, with those inlined there. */
#pragma once

#include "language/reader.h"

/* As `read_place` in struct language. */
bool v8_places_read(struct cursor description, struct language_reader *reader);
