#include "symbol/demangle.h"

#include <ctype.h>
#include <inttypes.h>
#include <libiberty/demangle.h>

#include "base/file.h"
#include "base/text.h"
#include "symbol/rust_name.h"
#include "symbol/symbol_suffix.h"

static bool follows_operator(const char *start, const char *end)
{
	const size_t length = strlen("operator");

	if ((size_t)(end - start) < length || memcmp(end - length, "operator", length) != 0)
		return false;
	end -= length;
	return end == start || (!isalnum((unsigned char)end[-1]) && end[-1] != '_');
}

/* Skips a bracketed group, and returns what follows it. */
static const char *skip_group(const char *at, char open, char close)
{
	for (int depth = 0; *at; at++) {
		const bool is_arrow = *at == '>' && at[-1] == '-';

		depth += (*at == open) - (*at == close && !is_arrow);
		if (depth == 0)
			return at + 1;
	}
	return at;
}

/* Copies the sign of an operator that holds a bracket, and returns what follows it. */
static const char *put_sign(struct buffer *out, const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
					     "<=",  ">=",  "->",  "()",	 "<",  ">" };

	for (size_t i = 0; i < COUNT_OF(signs); i++) {
		if (text_starts_with(at, signs[i])) {
			buffer_put_text(out, signs[i]);
			at += strlen(signs[i]);
			return at + text_starts_with(at, " <");
		}
	}
	return at;
}

/* Takes what follows the word "operator", and returns the rest. */
static const char *put_operator(struct buffer *out, const char *at)
{
	static const char *const words[] = { " new", " delete", " co_await" };

	if (text_starts_with(at, "\"\" ")) {
		buffer_put_text(out, "\"\"");
		return at + strcspn(at, "<(");
	}
	if (*at != ' ')
		return put_sign(out, at);
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (text_starts_with(at, words[i]) && strchr("[<(", at[strlen(words[i])]))
			return at;
	buffer_put_text(out, "(cast)");
	while (*at && *at != '(')
		at = *at == '<' ? skip_group(at, '<', '>') : at + 1;
	return at;
}

/* Returns what follows a part that uftrace spells in its own way, or NULL if none starts here. */
static const char *put_respelled(struct buffer *out, const char *at)
{
	static const char *const spellings[][2] = {
		{ "(anonymous namespace)", "_GLOBAL__N_1" },
		{ "TLS wrapper function for ", "TLS_wrap::" },
		{ "TLS init function for ", "TLS_init::" },
		{ "non-virtual thunk to ", "" },
		{ "virtual thunk to ", "" },
		{ "covariant return thunk to ", "" },
	};

	for (size_t i = 0; *at != '{' && i < COUNT_OF(spellings); i++) {
		if (*at == spellings[i][0][0] && text_starts_with(at, spellings[i][0])) {
			buffer_put_text(out, spellings[i][1]);
			return at + strlen(spellings[i][0]);
		}
	}
	if (*at != '{')
		return NULL;

	const char *end = skip_group(at, '{', '}'), *number = memrchr(at, '#', (size_t)(end - at));

	if (!number || !text_starts_with(at, "{lambda"))
		return end + (text_starts_with(end, "::") ? 2 : 0);
	buffer_printf(out, "$_%lu", strtoul(number + 1, NULL, 10) - 1);
	return end;
}

/* An inherited constructor is mangled with its base's name. */
static void name_after_class(struct buffer *name)
{
	const char *start = buffer_string(name), *last = memrchr(start, ':', name->size);

	if (!last || last == start)
		return;

	const char *before = memrchr(start, ':', (size_t)(last - 1 - start)),
		   *class_start = before ? before + 1 : start;
	SCOPED char *class = string_format("%.*s", (int)(last - 1 - class_start), class_start);

	name->size = (size_t)(last + 1 - start);
	buffer_put_text(name, class);
}

/* The names are uftrace's, so that its filters and reports carry over. */
static char *simplify_cxx(const char *symbol, const char *name)
{
	struct buffer out = { 0 };

	for (const char *at = name, *next; *at;) {
		if ((next = put_respelled(&out, at))) {
			at = next;
		} else if (*at == '<' && at > name) {
			at = skip_group(at, '<', '>');
		} else if (*at == '(') {
			at = skip_group(at, '(', ')');
			at += text_starts_with(at, " const") ? strlen(" const") : 0;
		} else if (text_starts_with(at, "[abi:")) {
			at = skip_group(at, '[', ']');
		} else {
			buffer_put_byte(&out, (uint8_t)*at++);
			if (at[-1] == 'r' && follows_operator(name, at))
				at = put_operator(&out, at);
		}
	}
	if (strstr(symbol, "CI") && is_gnu_v3_mangled_ctor(symbol))
		name_after_class(&out);
	return buffer_string(&out);
}

bool demangle_applies(const char *symbol)
{
	return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

static char *demangle_whole(const char *name, enum name_style style)
{
	static const int cxx_options[] = { [NAME_SIMPLE] = DMGL_VERBOSE,
					   [NAME_FULL] = DMGL_PARAMS | DMGL_ANSI,
					   [NAME_GENERIC] = DMGL_NO_OPTS,
					   [NAME_EXPANDED] = DMGL_VERBOSE };

	if (!demangle_applies(name))
		return string_copy(name);

	char *rust = rust_demangle(name, style == NAME_FULL ? DMGL_VERBOSE : DMGL_NO_OPTS),
	     *readable = rust ? rust : cplus_demangle_v3(name, cxx_options[style]);

	if (!readable || style != NAME_SIMPLE)
		return readable ? readable : string_copy(name);

	char *simple = rust ? rust_name_simplify(readable) : simplify_cxx(name, readable);

	free(readable);
	return simple;
}

/* A clone is the function. A piece keeps its mark, or one call would count as two. */
static char *demangle_symbol(const char *name, enum name_style style)
{
	const struct symbol_suffix suffix = symbol_suffix_of(name);

	if (style != NAME_SIMPLE || !name[suffix.stem_size])
		return demangle_whole(name, style);

	const bool is_marked = suffix.piece &&
			       (!demangle_applies(name) || text_starts_with(suffix.piece, ".part"));
	SCOPED char *stem = string_format("%.*s", (int)suffix.stem_size, name),
		    *readable = demangle_whole(stem, style);

	return string_format("%s%.*s", readable, (int)suffix.piece_size,
			     is_marked ? suffix.piece : "");
}

char *demangle_function(const char *name, const char *module_path, uint64_t address,
			enum name_style style)
{
	static const char initialiser[] = "_GLOBAL__sub_I_";

	if (!name || !name[0])
		return string_format("%s+0x%" PRIx64, path_base(module_path), address);
	if (style == NAME_MANGLED)
		return string_copy(name);
	if (!text_starts_with(name, initialiser))
		return demangle_symbol(name, style);

	SCOPED char *first = demangle_symbol(name + strlen(initialiser), style);

	return string_format("%s%s", initialiser, first);
}
