/* Functions with as many kinds of C++ name as will fit. */
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <thread>
#include <vector>

namespace
{
int hidden(int x)
{
	return x;
}
} // namespace

struct Left {
	virtual ~Left() = default;
	virtual int left()
	{
		return 1;
	}
};
struct Right {
	virtual ~Right() = default;
	virtual int right()
	{
		return 2;
	}
};
struct Both : Left, virtual Right {
	int right() override
	{
		return 3;
	}
	explicit operator int() const
	{
		return 4;
	}
	operator std::string() &&
	{
		return "5";
	}
	template <class T> operator T *()
	{
		return nullptr;
	}
	template <class T> bool operator<(T) const
	{
		return true;
	}
	template <class T> int operator<<(T) const
	{
		return 6;
	}
	template <class T> int operator>>(T) const
	{
		return 6;
	}
	template <class T> int operator()(T)
	{
		return 7;
	}
	int operator[](int)
	{
		return 8;
	}
	struct {
		int unnamed()
		{
			return 9;
		}
	} member;
};

unsigned long long operator""_kb(unsigned long long n)
{
	return n << 10;
}
static thread_local std::string per_thread;
std::map<std::string, int> seen;

int main()
{
	struct Local {
		static int call()
		{
			return 1;
		}
	};
	std::unique_ptr<Right> right = std::make_unique<Both>();
	Both both;
	const auto first = [](auto x) { return [x] { return x; }(); };
	const std::function<int(int)> second = [&](int x) { return first(x); };
	std::vector<int> numbers{ 3, 1, 2 };
	std::ostringstream text;
	std::istringstream in("1");
	int *none = both;

	std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a > b; });
	in >> seen[per_thread];
	text << second(1) << right->right() << static_cast<int>(both) << (both < 1) << (both << 1)
	     << (both >> 1) << both(1.5) << both[1] << both.member.unnamed() << hidden(1) << 1_kb
	     << Local::call() << none << std::regex_match("ab", std::regex("a[b-c]+"));
	std::thread([&] { text << std::make_shared<std::string>("z")->size(); }).join();
	delete[] new int[2];
	std::cout << text.str() << std::endl;
}
