#include "unit.h"

#include "symbol/demangle.h"

TEST(names_lose_parameters_templates_and_hashes)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "", "libz.so.1+0x2a10" },
		{ "_Znot mangled", "_Znot mangled" },
		{ "_Znwm", "operator new" },
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back" },
		{ "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<<" },
		{ "_ZNKSt10unique_ptrIiSt14default_deleteIiEEptEv", "std::unique_ptr::operator->" },
		{ "_ZN12_GLOBAL__N_14workEv", "_GLOBAL__N_1::work" },
		{ "_Z4nameB5cxx11v", "name" },
		{ "_ZZ4mainENKUliE_clEi", "main::$_0::operator()" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvCs1234_7mycrate3foo", "mycrate::foo" },
		{ "_RINvCs1234_1r4pickhEB2_", "r::pick" },
		{ "_RNvMCs1234_1rINtB2_3BoxhE4open", "r::Box::open" },
		{ "_ZN1r12Box$LT$T$GT$4open17h0123456789abcdefE", "r::Box::open" },
		{ "_RNvXCs1234_1rhNtB2_4Show4show", "<u8 as r::Show>::show" },
		{ "_ZN1r40_$LT$impl$u20$r..Show$u20$for$u20$u8$GT$4show17h0123456789abcdefE",
		  "<u8 as r::Show>::show" },
		{ "_RNCNvCs1234_1r3run0B3_", "r::run::{{closure}}" },
		{ "_ZN1r3run28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.42",
		  "r::run::{{closure}}" },
		{ "scale.constprop.0.isra.0", "scale" },
		{ "scale.part.3.lto_priv.0", "scale.part.3" },
		{ "_Z5scaleii.part.0", "scale.part.0" },
		{ "main.main.func1.1", "main.main.func1.1" },
		{ "LazyCompile:*run app.1", "LazyCompile:*run app.1" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *name = demangle_function(cases[i][0], "/lib/libz.so.1", 0x2a10, NAME_SIMPLE);

		assert_string_equal(name, cases[i][1]);
		free(name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		names_lose_parameters_templates_and_hashes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
