#include "../case.h"

#include <setjmp.h>

enum {
	PLAIN,
	UNDERSCORE,
	SIGNAL,
	FORTIFIED,
	BUILTIN,
	WAYS
};

extern void fortified_longjmp(jmp_buf place, int value) __asm__("__longjmp_chk");

/* Clang has no built-in forms for arm64. */
#if defined(__clang__) && defined(__aarch64__)
#define __builtin_setjmp(buffer) ((void)(buffer), _setjmp(place))
#define __builtin_longjmp(buffer, value) _longjmp(place, value)
#endif

static sigjmp_buf place;
static void *builtin_place[5];

TRACED void jumper(int way)
{
	if (way == PLAIN)
		longjmp(place, 1);
	if (way == UNDERSCORE)
		_longjmp(place, 1);
	if (way == SIGNAL)
		siglongjmp(place, 1);
	if (way == FORTIFIED)
		fortified_longjmp(place, 1);
	__builtin_longjmp(builtin_place, 1);
}

TRACED void middle(int way)
{
	volatile char room[200] = { 0 };

	jumper(way + room[0]);
	BUSY();
}

TRACED void after(void)
{
	BUSY();
}

TRACED void catcher(int way)
{
	if (way == SIGNAL) {
		if (!sigsetjmp(place, 1))
			middle(way);
	} else if (!_setjmp(place)) {
		middle(way);
	}
	after();
	BUSY();
}

TRACED void builtin_catcher(void)
{
	if (!__builtin_setjmp(builtin_place))
		middle(BUILTIN);
	after();
	BUSY();
}

int main(void)
{
	for (int i = 0; i < 10 * WAYS; i++) {
		if (i % WAYS == BUILTIN)
			builtin_catcher();
		else
			catcher(i % WAYS);
		after();
	}
	puts("done");
	EXPECT("main/catcher/middle/jumper", 40);
	EXPECT("main/catcher/after", 40);
	EXPECT("main/builtin_catcher/middle/jumper", 10);
	EXPECT("main/builtin_catcher/after", 10);
	EXPECT("main/after", 50);
	return 0;
}
