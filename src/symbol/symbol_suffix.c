#include "symbol/symbol_suffix.h"

#include "base/text.h"

#define DIGITS "0123456789"

static const struct word {
	const char *text;
	bool needs_number, is_piece, is_reshaped;
} words[] = {
	{ ".constprop", true, .is_reshaped = true },
	{ ".isra", true, .is_reshaped = true },
	{ ".clone", true, .is_reshaped = true },
	{ ".specialized", true, .is_reshaped = true },
	{ ".argprom", .is_reshaped = true },
	{ ".argelim", .is_reshaped = true },
	{ ".retelim", .is_reshaped = true },
	{ ".part", true, .is_piece = true, .is_reshaped = true },
	{ ".cold", .is_piece = true },
	{ ".lto_priv", true },
	{ ".llvm", true },
	{ ".__uniq", true },
	{ ".localalias" },
	/* A nested function, or one of several that a compiler has made for a like purpose. */
	{ "", true, .is_piece = true },
};

/* Returns the size of the word and its number, or 0 if the text does not start with them. */
static size_t take_word(const struct word *word, const char *at)
{
	size_t size = strlen(word->text);

	if (!text_starts_with(at, word->text))
		return 0;

	const size_t digits = at[size] == '.' ? strspn(at + size + 1, DIGITS) : 0;

	size += digits ? digits + 1 : 0;
	return (digits || !word->needs_number) && (!at[size] || at[size] == '.') ? size : 0;
}

static bool parse(const char *at, struct symbol_suffix *suffix)
{
	for (size_t size; *at; at += size) {
		const struct word *word = words;

		while (word < words + COUNT_OF(words) && !(size = take_word(word, at)))
			word++;
		if (!size)
			return false;
		suffix->is_reshaped |= word->is_reshaped;
		if (word->is_piece && !suffix->piece) {
			suffix->piece = at;
			suffix->piece_size = size;
		}
	}
	return true;
}

/* Go's and a JIT's names have dots of their own. Rust's have them in pairs, within the mangling. */
struct symbol_suffix symbol_suffix_of(const char *symbol)
{
	const bool is_mangled = symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');

	for (const char *dot = strchr(symbol, '.'); dot && dot > symbol;
	     dot = is_mangled ? strchr(dot + 1, '.') : NULL) {
		struct symbol_suffix suffix = { (size_t)(dot - symbol) };

		if (!memchr(symbol, ' ', suffix.stem_size) && parse(dot, &suffix))
			return suffix;
	}
	return (struct symbol_suffix){ strlen(symbol) };
}

size_t name_size_without_piece(const char *name, size_t size)
{
	SCOPED char *copy = string_format("%.*s", (int)size, name);
	const struct symbol_suffix suffix = symbol_suffix_of(copy);

	return suffix.piece ? suffix.stem_size : size;
}
