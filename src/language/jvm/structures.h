/* Reads the JVM's own tables of its structures, which it keeps for its debuggers. */
#pragma once

#include "language/language.h"

/* What recognising the file leaves in the layout's place. They are the file's own addresses. */
struct jvm_tables {
	uint64_t fields, types;
};

/* As `read_runtime` in struct language. */
int jvm_structures_read(struct language_reader *reader, uint64_t bias,
			struct language_runtime *runtime);
