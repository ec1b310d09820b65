/*
 * Passes and returns string views. Without OF_LIBRARY they have libc++'s layout, whose headers
 * Debian cannot install beside those of GNU's libunwind.
 */
#include <string>
#include <string_view>

#ifndef OF_LIBRARY
template <typename Character, typename Traits> class basic_string_view
{
	const Character *text;
	size_t length;

      public:
	basic_string_view(const Character *given = nullptr, size_t size = 0)
	    : text(given), length(size)
	{
	}
	const Character *data() const
	{
		return text;
	}
	size_t size() const
	{
		return length;
	}
};
using View = basic_string_view<char, std::char_traits<char>>;
#else
using View = std::string_view;
#endif

#ifdef __clang__
#define APART __attribute__((noinline, weak))
#else
#define APART __attribute__((noipa))
#endif

volatile size_t sink;

APART View by_value(View view, int after)
{
	sink = after;
	return View(view.data() + 1, view.size() - 1);
}

APART const View &by_reference(const View &view)
{
	sink = view.size();
	return view;
}

/* Only one register is left for the view, so the last number takes it. */
APART long on_stack(long a, long b, long c, long d, long e, View view, long f)
{
	sink = (unsigned char)*view.data();
	return a + b + c + d + e + view.size() + f;
}

APART View empty(View view)
{
	sink = view.size();
	return view;
}

APART size_t too_long(View view)
{
	sink = (unsigned char)*view.data();
	return view.size();
}

APART __attribute__((ms_abi)) View microsoft(int before, View view)
{
	sink = before;
	return View(view.data() + 1, view.size() - 1);
}

int main()
{
	const std::string many(200, 'x');

	by_value(View("hello world", 5), 7);
	by_reference(View("a\0bc", 3));
	on_stack(1, 2, 3, 4, 5, View("later", 4), 6);
	empty(View());
	too_long(View(many.data(), many.size()));
	microsoft(8, View("farther", 3));
}
