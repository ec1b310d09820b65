#include "select/function_names.h"

#include "base/text.h"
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
	return string_format("%.*s", (int)symbol_suffix_of(symbol).stem_size, symbol);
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

/* With template arguments, and with parameters too. */
static void add_long_spellings(struct function_names *names, const char *symbol)
{
	if (!symbol || !demangle_applies(symbol))
		return;

	char *stem = stem_of(symbol);

	add_styled(names, symbol, stem, NAME_GENERIC, true);
	add_styled(names, symbol, stem, NAME_FULL, true);
	free(stem);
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
	if (!names->has_long_spellings && strpbrk(pattern->text, "<(")) {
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
