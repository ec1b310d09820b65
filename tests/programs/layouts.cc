// Types that are easily put in the wrong place, which moves the arguments after them.
#include "case.h"

struct Big {
	long words[4];
	void method()
	{
	}
};

struct alignas(32) Aligned {
	long word;
};

TRACED int after_method(void (Big::*method)(), int value)
{
	return method ? value : 0;
}

TRACED int after_aligned(int a, int b, int c, int d, int e, int f, int g, Aligned held, int value)
{
	return a + b + c + d + e + f + g + static_cast<int>(held.word) + value;
}

TRACED Big around_big(int first, Big big, int second)
{
	big.words[0] = first + second;
	return big;
}

TRACED _Complex long double to_complex(int value)
{
	return value;
}

int main()
{
	after_method(&Big::method, 42);
	after_aligned(1, 2, 3, 4, 5, 6, 7, {}, 42);
	around_big(42, {}, 43);
	to_complex(42);
}
