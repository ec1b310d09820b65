/* Names a Java method, and finds its lines. */
#pragma once

#include "language/jvm/layout.h"
#include "language/reader.h"

/* A number in the JVM's compressed tables. */
uint32_t jvm_take_number(struct cursor *bytes, uint16_t major);
/* Adds the frame of a method at that index in its bytecode. */
void jvm_methods_add_frame(struct language_reader *reader, const struct jvm_layout *layout,
			   uint64_t method, uint64_t index);
