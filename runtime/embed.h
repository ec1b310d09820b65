/* Builds a file from the build directory into the program, as `name` and `name_size`. */
#pragma once

#include <stdint.h>

#define EMBED(name, file)                                                                          \
	__asm__(".pushsection .rodata\n"                                                           \
		".balign 64\n" #name ": .incbin \"" BUILD_DIRECTORY "/" file "\"\n"                \
		"1: .balign 8\n" #name "_size: .quad 1b - " #name "\n"                             \
		".popsection");                                                                    \
	extern const uint8_t name[] __attribute__((visibility("hidden"), aligned(64)));            \
	extern const uint64_t name##_size __attribute__((visibility("hidden")))
