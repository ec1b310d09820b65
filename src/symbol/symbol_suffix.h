/* What compilers add to a symbol when they copy a function or split it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct symbol_suffix {
	size_t stem_size; /* of the symbol without it */
	/* ".part.N", ".cold" or ".N" within it, for code that may be only a piece of the function.
	 */
	const char *piece;
	size_t piece_size;
	bool is_reshaped; /* it may take other arguments than the function, or return nothing */
};

struct symbol_suffix symbol_suffix_of(const char *symbol);
/* The size of a shown name without the piece that ends it. */
size_t name_size_without_piece(const char *name, size_t size);
