#include "../case.h"

TRACED void thrower(int value)
{
	BUSY();
	throw value;
}

TRACED void after()
{
	BUSY();
}

TRACED void cleanup()
{
	try {
		thrower(2);
	} catch (int value) {
		printf("in a destructor: %d\n", value);
	}
}

struct Guard {
	__attribute__((always_inline)) ~Guard()
	{
		cleanup();
	}
};

TRACED void middle()
{
	Guard guard;

	thrower(1);
}

TRACED void rethrower()
{
	try {
		middle();
	} catch (...) {
		after();
		throw;
	}
}

TRACED int initialiser()
{
	try {
		thrower(3);
	} catch (int value) {
		after();
		return value;
	}
	return 0;
}

int early = initialiser(); /* NOLINT(cert-err58-cpp): this is the case under test */

int main()
{
	for (int i = 0; i < 3; i++) {
		try {
			rethrower();
		} catch (int value) {
			printf("%d %d\n", value, early);
		}
		after();
	}
	EXPECT("initialiser/thrower", 1);
	EXPECT("initialiser/after", 1);
	EXPECT("main/rethrower/middle/thrower", 3);
	EXPECT("main/rethrower/middle/cleanup/thrower", 3);
	EXPECT("main/rethrower/after", 3);
	EXPECT("main/after", 3);
	return 0;
}
