#include "symbol/call_rules.h"

#include <dwarf.h>

#include "base/text.h"

/* Numbers that Debian 12's dwarf.h lacks. */
enum {
	CC_LLVM_WIN64 = 0xc1,
	CC_LLVM_SYSTEM_V = 0xc2,
	LANG_CXX_17 = 0x2a,
	LANG_CXX_20 = 0x2b,
	LANG_C17 = 0x2c,
	LANG_CXX_23 = 0x3a,
	LANG_C23 = 0x3e
};

static bool is_c(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == LANG_C17 || language == LANG_C23 ||
	       language == DW_LANG_ObjC;
}

static bool is_cxx(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == LANG_CXX_17 || language == LANG_CXX_20 || language == LANG_CXX_23 ||
	       language == DW_LANG_ObjC_plus_plus;
}

static bool names_clone(const char *symbol)
{
	static const char *const suffixes[] = { ".isra", ".constprop", ".part",	   ".specialized",
						".cold", ".simdclone", ".argprom", ".argelim" };

	for (size_t i = 0; symbol && i < COUNT_OF(suffixes); i++)
		if (strstr(symbol, suffixes[i]))
			return true;
	return symbol && text_starts_with(symbol, "_ZGV");
}

static bool is_older(const char *producer, const char *mark, long version)
{
	const char *found = strstr(producer, mark);

	return found && strtol(found + strlen(mark), NULL, 10) < version;
}

/* Before version 15, which came with Rust 1.65, LLVM drops a parameter or a result unmarked. */
static bool is_old_llvm(const char *producer)
{
	return is_older(producer, "clang version ", 15) ||
	       is_older(producer, "rustc version 1.", 65);
}

/* gcc lists its options, unless it is told not to. The last -O counts. */
static bool tracks_variables(const char *producer)
{
	const char *level = NULL;

	for (const char *at = producer; (at = strstr(at, " -O")); at++)
		level = at;
	if (!strstr(producer, " -"))
		return true;
	return level && level[strlen(" -O")] != '0' && !strstr(producer, " -fno-var-tracking ") &&
	       !text_ends_with(producer, " -fno-var-tracking");
}

struct call_rules call_rules_of(Dwarf_Die *function, const char *symbol, bool lacks_locations)
{
	Dwarf_Attribute attribute;
	Dwarf_Die unit;

	if (!dwarf_diecu(function, &unit, NULL, NULL))
		return (struct call_rules){ .follows_none = true, .may_lack_result = true };

	const char *named =
		dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_producer, &attribute));
	const char *producer = named ? named : "";
	const int language = dwarf_srclang(&unit);
	const uint64_t mark = die_number(function, DW_AT_calling_convention);
	const bool is_gcc = text_starts_with(producer, "GNU "), is_rust = language == DW_LANG_Rust;
	const bool is_changed =
		names_clone(symbol) || !(is_c(language) || is_cxx(language) || is_rust) ||
		(mark > DW_CC_normal && mark != CC_LLVM_WIN64 && mark != CC_LLVM_SYSTEM_V);
	const bool is_optimised = lacks_locations ||
				  dwarf_hasattr(function, DW_AT_call_all_calls) ||
				  dwarf_hasattr(function, DW_AT_GNU_all_call_sites);
	/* With link-time optimisation, that holds for an external function too. */
	const bool may_be_rewritten = !is_gcc && is_optimised;
	const bool may_be_changed =
		is_changed || (may_be_rewritten && is_old_llvm(producer) &&
			       !dwarf_hasattr_integrate(function, DW_AT_external));

	return (struct call_rules){
		.convention = mark == CC_LLVM_WIN64 ? CONVENTION_MICROSOFT : CONVENTION_NATIVE,
		/* Only a function of Rust's that is exported under its own name may be C's too. */
		.follows_none = may_be_changed ||
				(is_rust && dwarf_hasattr_integrate(function, DW_AT_linkage_name)),
		.may_be_microsoft = is_gcc,
		.may_be_rewritten = may_be_rewritten,
		.may_lack_result = may_be_changed,
		.has_own_aggregates = is_rust,
		.has_exact_entry = is_gcc && tracks_variables(producer),
		.has_stale_entry = is_gcc && !tracks_variables(producer),
		.promotes_floats =
			is_c(language) && !dwarf_hasattr_integrate(function, DW_AT_prototyped),
	};
}
