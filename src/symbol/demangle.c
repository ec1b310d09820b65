#include "symbol/demangle.h"

#include <ctype.h>
#include <inttypes.h>
#include <libiberty/demangle.h>

#include "base/file.h"
#include "base/text.h"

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

static void simplify_cxx(char *name)
{
	char *out = name;

	for (const char *at = name; *at;) {
		if (follows_operator(name, out) && strchr("<>(-", *at)) {
			for (size_t count = strspn(at, *at == '(' ? "()" : "<>=-*"); count > 0;
			     count--)
				*out++ = *at++;
			at += at[0] == ' ' && at[1] == '<';
		} else if (*at == '<' && at > name) {
			at = skip_group(at, '<', '>');
		} else if (*at == '(' && !text_starts_with(at, "(anonymous")) {
			at = skip_group(at, '(', ')');
			at += text_starts_with(at, " const") ? strlen(" const") : 0;
		} else if (text_starts_with(at, "[abi:")) {
			at = skip_group(at, '[', ']');
		} else {
			*out++ = *at++;
		}
	}
	*out = 0;
}

char *demangle_function(const char *name, const char *module_path, uint64_t address,
			enum name_style style)
{
	if (!name || !name[0])
		return string_format("%s+0x%" PRIx64, path_base(module_path), address);
	if (style == NAME_MANGLED ||
	    (!text_starts_with(name, "_Z") && !text_starts_with(name, "_R")))
		return string_copy(name);

	char *readable = rust_demangle(name, style == NAME_FULL ? DMGL_VERBOSE : DMGL_NO_OPTS);

	if (readable)
		return readable;
	readable = cplus_demangle_v3(name,
				     style == NAME_FULL ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS);
	if (!readable)
		return string_copy(name);
	if (style == NAME_SIMPLE)
		simplify_cxx(readable);
	return readable;
}
