/* Prints the return addresses that an unwinder sees. With -DLIBUNWIND, also those of libunwind. */
#include "../case.h"

#include <execinfo.h>
#ifdef LIBUNWIND
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#endif

/* The low bits do not depend on where things are loaded. */
#define SHOW(address) printf("%03lx\n", (unsigned long)(address) % 4096)

TRACED void after(void)
{
	BUSY();
}

TRACED void who_called(void)
{
	SHOW(__builtin_return_address(0));
	after();
	BUSY();
}

TRACED void inner(void)
{
	void *addresses[32];

	for (int i = 0, count = backtrace(addresses, 32); i < count; i++)
		SHOW(addresses[i]);
#ifdef LIBUNWIND
	unw_context_t context;
	unw_cursor_t cursor;
	unw_word_t address;

	unw_getcontext(&context);
	unw_init_local(&cursor, &context);
	while (unw_step(&cursor) > 0 && unw_get_reg(&cursor, UNW_REG_IP, &address) == 0)
		SHOW(address);
#endif
	who_called();
	after();
	BUSY();
}

TRACED void outer(void)
{
	inner();
	after();
	BUSY();
}

int main(void)
{
	outer();
	outer();
	EXPECT("main/outer/inner/who_called/after", 2);
	EXPECT("main/outer/inner/after", 2);
	EXPECT("main/outer/after", 2);
	return 0;
}
