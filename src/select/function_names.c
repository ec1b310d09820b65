#include "select/function_names.h"

#include "base/text.h"
#include "symbol/plt_stubs.h"
#include "symbol/symbol_suffix.h"

/* Takes the text. */
static void add(struct function_names *names, const char *symbol, char *text, bool is_exact)
{
	ARRAY_EACH(known, names->spellings) {
		if (known->symbol == symbol && strcmp(known->text, text) == 0) {
			free(text);
			return;
		}
	}
	ARRAY_PUSH(names->spellings,
		   (struct spelling){ text, symbol, symbol != names->function->name, is_exact });
}

static void add_styled(struct function_names *names, const char *symbol, const char *spelt,
		       enum name_style style, bool is_exact)
{
	add(names, symbol,
	    demangle_function(spelt, names->module_path, names->function->address, style),
	    is_exact);
}

static char *stem_of(const char *symbol)
{
	return string_format("%.*s",
			     (int)(text_ends_with(symbol, PLT_SUFFIX)
					   ? strlen(symbol) - strlen(PLT_SUFFIX)
					   : symbol_suffix_of(symbol).stem_size),
			     symbol);
}

static void add_short_spellings(struct function_names *names, const char *symbol)
{
	add_styled(names, symbol, symbol, names->style, false);
	if (!symbol || !symbol[0])
		return;

	const bool is_mangled = demangle_applies(symbol);
	char *stem = stem_of(symbol);

	if (names->style != NAME_SIMPLE || strcmp(stem, symbol) != 0)
		add_styled(names, symbol, stem, NAME_SIMPLE, false);
	/* A mangled symbol also spells the types of the parameters. */
	add(names, symbol, string_copy(symbol), is_mangled);
	add(names, symbol, stem, is_mangled);
}

/* "a<b>::c<d>" is also "a<b>::c". */
static char *without_last_arguments(const char *name)
{
	size_t size = strlen(name);

	if (text_ends_with(name, "operator>") || text_ends_with(name, "operator>>") ||
	    text_ends_with(name, "->") || text_ends_with(name, "<=>"))
		return string_copy(name);
	for (int depth = 0; size && (depth || name[size - 1] == '>') && (depth || !name[size]);
	     size--)
		depth += (name[size - 1] == '>') - (name[size - 1] == '<');
	while (size && name[size] && strchr(": ", name[size - 1]))
		size--;
	return size ? string_format("%.*s", (int)size, name) : string_copy(name);
}

/* Rust's manglings differ in this, and gdb leaves it out. */
static char *without_turbofish(const char *name)
{
	struct buffer out = { 0 };

	for (; *name; name++) {
		name += text_starts_with(name, "::<") && !text_starts_with(name, "::<impl ") ? 2
											     : 0;
		buffer_put_byte(&out, (uint8_t)*name);
	}
	return buffer_string(&out);
}

/* The short name of a conversion, such as operator bool, lacks its type. */
static void add_conversion(struct function_names *names, const char *symbol, const char *stem,
			   const char *generic)
{
	static const char mark[] = "operator(cast)";
	SCOPED char *simple = demangle_function(stem, "", 0, NAME_SIMPLE);
	const char *type = strstr(generic, "operator ");

	if (type && text_ends_with(simple, mark))
		add(names, symbol,
		    string_format("%.*s%.*s", (int)(strlen(simple) - strlen(mark)), simple,
				  (int)strcspn(type, "<"), type),
		    true);
}

/* With template arguments, and with parameters too. */
static void add_long_spellings(struct function_names *names, const char *symbol)
{
	if (!symbol || !demangle_applies(symbol))
		return;

	SCOPED char *stem = stem_of(symbol);

	for (enum name_style style = NAME_GENERIC; style <= NAME_EXPANDED; style++) {
		char *generic = demangle_function(stem, "", 0, style);

		add(names, symbol, without_last_arguments(generic), true);
		add_conversion(names, symbol, stem, generic);
		add(names, symbol, without_turbofish(generic), true);
		add(names, symbol, generic, true);
	}
	add_styled(names, symbol, stem, NAME_FULL, true);
}

static void spell(struct function_names *names,
		  void (*add_spellings)(struct function_names *names, const char *symbol))
{
	const struct function *function = names->function;

	add_spellings(names, function->name);
	if (!function->aliases)
		return;
	if (!names->aliases) {
		names->aliases = string_copy(function->aliases);
		for (char *rest = names->aliases; strsep(&rest, ALIAS_SEPARATOR);)
			continue;
	}
	for (const char *alias = names->aliases, *end = alias + strlen(function->aliases);
	     alias < end; alias += strlen(alias) + 1)
		if (!function->name || strcmp(alias, function->name) != 0)
			add_spellings(names, alias);
}

static const struct spelling *match(struct function_names *names,
				    const struct name_pattern *pattern, bool takes_any_alias)
{
	static const struct spelling any;

	if (pattern->kind == PATTERN_ANY)
		return &any;
	if (!names->spellings.count)
		spell(names, add_short_spellings);
	if (!names->has_long_spellings &&
	    (strpbrk(pattern->text, "<([{ ") || text_starts_with(pattern->text, "std::"))) {
		spell(names, add_long_spellings);
		names->has_long_spellings = true;
	}
	ARRAY_EACH(spelling, names->spellings)
		if (spelling->is_exact || (spelling->is_alias && !takes_any_alias)
			    ? strcmp(pattern->text, spelling->text) == 0
			    : name_pattern_matches(pattern, spelling->text))
			return spelling;
	return NULL;
}

const struct spelling *function_names_match(struct function_names *names,
					    const struct name_pattern *pattern)
{
	return match(names, pattern, true);
}

const struct spelling *function_names_match_own(struct function_names *names,
						const struct name_pattern *pattern)
{
	return match(names, pattern, false);
}

void function_names_offer(struct function_names *names, struct nearest *nearest)
{
	if (!names->spellings.count && names->function->name && names->function->name[0])
		spell(names, add_short_spellings);
	ARRAY_EACH(spelling, names->spellings)
		if (spelling->symbol && !demangle_applies(spelling->text) &&
		    !spelling->text[symbol_suffix_of(spelling->text).stem_size])
			nearest_offer(nearest, spelling->text);
}

void function_names_free(struct function_names *names)
{
	ARRAY_EACH(spelling, names->spellings)
		free(spelling->text);
	free(names->spellings.items);
	free(names->aliases);
}

bool function_is_named(const struct catalog *catalog, const struct function *function,
		       const struct name_pattern *pattern)
{
	struct function_names names = { function, catalog_module(catalog, function->module)->path };
	const bool is_named = function_names_match(&names, pattern);

	function_names_free(&names);
	return is_named;
}

bool symbol_switches_stack(const char *symbol)
{
	static const char *const symbols[] = { "swapcontext", "setcontext", "jump_fcontext", NULL };

	return symbol && text_is_one_of(symbol, symbols);
}
