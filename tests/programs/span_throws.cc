/* A span that an exception leaves, in strict C++. */
#include <weft.h>

__attribute__((noinline)) static void thrower(int code)
{
	if (code)
		throw code; /* NOLINT(cert-err09-cpp,cert-err61-cpp): any type will do */
}

__attribute__((noinline)) static void holder(int code)
{
	WEFT_SPAN(WEFT_INFO, "app", "held", WEFT_INT("code", code), WEFT_BOOL("odd", code % 2));
	thrower(code);
}

int main(int argc, char **)
{
	try {
		holder(argc);
	} catch (int code) {
		WEFT_LOG(WEFT_ERROR, "app", "caught %d", code);
	}
	WEFT_COUNTER(WEFT_INFO, "app", "count", argc);
	WEFT_END(WEFT_BEGIN_ASYNC(WEFT_INFO, "app", "job"));
}
