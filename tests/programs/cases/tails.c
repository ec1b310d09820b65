#include "../case.h"

TRACED int last(int x)
{
	BUSY();
	return x + 1;
}

int (*volatile pointer)(int) = last;

TRACED int indirect(int x)
{
	return pointer(x * 2);
}

TRACED int direct(int x)
{
	return indirect(x + 3);
}

TRACED __attribute__((cold)) int rarely(int x)
{
	return printf("rare %d\n", x);
}

TRACED int split(int x)
{
	if (__builtin_expect(x == 7, 0))
		x = rarely(x) + rarely(x + 1);
	return direct(x) * 2;
}

TRACED __attribute__((noreturn)) void finish(int status)
{
	EXPECT("main/split/direct/indirect/last", 10);
	EXPECT("main/split/rarely", 2);
	EXPECT("main/finish/last", 1);
	exit(last(status));
}

int main(void)
{
	for (int i = 0; i < 10; i++)
		printf("%d\n", split(i));
	finish(41);
}
