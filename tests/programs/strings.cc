// C++ values: strings, a method, and a small class that is passed by reference all the same.
#include "case.h"

#include <string>

struct Owner {
	long held;
	~Owner()
	{
		__asm__ volatile("");
	}
	TRACED int add(int amount) const
	{
		return static_cast<int>(held) + amount;
	}
};

// NOLINTNEXTLINE(performance-unnecessary-value-param)
TRACED std::string join(std::string first, const std::string &second)
{
	return first + second;
}

TRACED Owner make(Owner other, int amount)
{
	return Owner{ other.held + amount };
}

int main()
{
	join(std::string("a\0b", 3), "a string that is too long to be kept inline");
	return make(Owner{ 1 }, 2).add(4) != 7;
}
