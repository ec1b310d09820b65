#include "select/name_pattern.h"

#include <fnmatch.h>

#include "base/text.h"
#include "symbol/symbol_suffix.h"

#define SPECIAL ".?*+-^$|()[]{}"

enum {
	NESTING_LIMIT = 64,
	COPY_LIMIT = 1024
};

/* regcomp() recurses into each group, and makes a copy for each count in braces. */
static bool is_too_complex(const char *text)
{
	uint64_t depth = 0, copies = 1;

	for (const char *at = text; *at && depth <= NESTING_LIMIT && copies <= COPY_LIMIT; at++) {
		if (*at == '{') {
			char *end;
			const uint64_t least = strtoul(at + 1, &end, 10),
				       most = *end == ',' ? strtoul(end + 1, NULL, 10) : least;

			copies *= MIN(MAX(MAX(least, most), 1), COPY_LIMIT + 1);
		}
		depth += *at == '(';
		depth -= *at == ')' && depth;
		at += *at == '\\' && at[1];
	}
	return depth > NESTING_LIMIT || copies > COPY_LIMIT;
}

static bool names_operator(const char *text)
{
	const char *at = strstr(text, "operator");

	if (!at || memchr(text, '|', (size_t)(at - text)))
		return false;
	at += strlen("operator");
	at += text_starts_with(at, " new")	? strlen(" new")
	      : text_starts_with(at, " delete") ? strlen(" delete")
						: 0;

	const size_t sign = text_starts_with(at, "()") || text_starts_with(at, "[]")
				    ? 2
				    : strspn(at, "+-*^|<>=");

	return sign && (!at[sign] || strchr(" (:", at[sign]) || at[sign - 1] == '<');
}

/* Some names hold the characters of a regex, and as one they would match other functions. */
static bool is_name(const char *text)
{
	if (text[0] == '^' || text_ends_with(text, "$") || strchr(text, '\\') ||
	    strstr(text, ".*") || strstr(text, ".+"))
		return false;
	if (names_operator(text))
		return true;
	return !strchr(text, '|') &&
	       (strstr(text, "[abi:") || strstr(text, "{{") || strstr(text, "{closure#") ||
		strstr(text, ".(*") || strstr(text, "(anonymous namespace)") ||
		(text[0] == '<' && strstr(text, " as ")) || text_starts_with(text, "[T]::") ||
		(text[symbol_suffix_of(text).stem_size] &&
		 strcspn(text, SPECIAL) == symbol_suffix_of(text).stem_size));
}

static const char *own_part(const struct name_pattern *pattern, const char *text)
{
	return text + (pattern->language ? strlen(pattern->language->prefix) : 0);
}

int name_pattern_init(struct name_pattern *pattern, const char *text, bool is_glob,
		      struct error *error)
{
	*pattern = (struct name_pattern){ string_copy(text), .language = language_of_name(text) };
	if (pattern->language && !own_part(pattern, text)[0])
		return error_set(
			error, EINVAL,
			"cannot use the pattern '%s': it names no function (write %s%s for "
			"all of %s's)",
			text, text, is_glob ? "*" : ".", pattern->language->name);
	if (strcmp(text, is_glob ? "*" : ".") == 0)
		pattern->kind = PATTERN_ANY;
	else if (is_glob && strpbrk(text, "*?[\\"))
		pattern->kind = PATTERN_GLOB;
	if (is_glob || pattern->kind != PATTERN_EXACT || !strpbrk(text, SPECIAL) || is_name(text))
		return 0;
	if (is_too_complex(text))
		return error_set(
			error, EINVAL,
			"cannot use the pattern '%.100s': its groups may nest %d deep, and "
			"its counts in braces may multiply to %d",
			text, NESTING_LIMIT, COPY_LIMIT);

	const int status =
		regcomp(&pattern->regex, own_part(pattern, text), REG_EXTENDED | REG_NOSUB);
	char reason[128];

	if (status == 0)
		pattern->kind = PATTERN_REGEX;
	if (status == 0 || strstr(text, "operator"))
		return 0;
	regerror(status, &pattern->regex, reason, sizeof(reason));
	return error_set(
		error, EINVAL,
		"cannot use the pattern '%s': %s (it is read as a regular expression; see --match)",
		text, reason);
}

static bool is_plain_glob(const char *text, size_t size)
{
	const char *sign = memmem(text, size, "operator*", strlen("operator*"));
	const bool multiplies = sign && memchr(text, '*', size) == sign + strlen("operator") &&
				strchr("=@", sign[strlen("operator*")]);

	return strpbrk(text, "*?[") && !multiplies;
}

bool name_glob_matches(const char *glob, const char *name, size_t size)
{
	const size_t glob_size = strlen(glob);

	return (size == glob_size && memcmp(glob, name, size) == 0) ||
	       (is_plain_glob(glob, glob_size) && text_matches_glob(name, size, glob, glob_size));
}

struct name_pattern name_pattern_of_glob(const char *text)
{
	return (struct name_pattern){ string_copy(text),
				      is_plain_glob(text, strlen(text)) ? PATTERN_PLAIN_GLOB
									: PATTERN_EXACT,
				      .language = language_of_name(text) };
}

struct name_pattern name_pattern_exactly(const char *text)
{
	return (struct name_pattern){ string_copy(text), PATTERN_EXACT,
				      .language = language_of_name(text) };
}

static bool matches(const struct name_pattern *pattern, const char *name)
{
	const char *text = own_part(pattern, pattern->text);

	/* Names such as "libc.so.6+0x2a1c0" and "operator[]" are typed as they are shown. */
	if (pattern->kind == PATTERN_ANY || strcmp(text, name) == 0)
		return true;
	if (pattern->kind == PATTERN_PLAIN_GLOB)
		return text_matches_glob(name, strlen(name), text, strlen(text));
	if (pattern->kind == PATTERN_GLOB)
		return fnmatch(text, name, 0) == 0;
	return pattern->kind == PATTERN_REGEX && regexec(&pattern->regex, name, 0, NULL, 0) == 0;
}

/* A language's function also answers to its name without its module, and without its class. */
bool name_pattern_matches(const struct name_pattern *pattern, const char *name)
{
	if (!pattern->language)
		return matches(pattern, name);
	if (language_of_name(name) != pattern->language)
		return false;
	for (name = own_part(pattern, name); !matches(pattern, name); name++)
		if (pattern->kind == PATTERN_REGEX || !(name = strchr(name, '.')))
			return false;
	return true;
}

void name_pattern_free(struct name_pattern *pattern)
{
	if (pattern->kind == PATTERN_REGEX)
		regfree(&pattern->regex);
	free(pattern->text);
}
