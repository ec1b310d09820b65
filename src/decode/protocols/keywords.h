/* Finds the words that may name a request: only those of a list, which are no one's data. */
#pragma once

#include "base/cursor.h"

/* Takes the letters at the start. Returns the list's word that they are in any case, or NULL. */
const char *keyword_take(struct cursor *text, const char *const *list);
/* The verb of an SQL statement, past comments and a leading BEGIN; or NULL. */
const char *keyword_of_sql(struct cursor text);
