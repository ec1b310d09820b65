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
