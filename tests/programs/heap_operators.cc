// Each function named leak_ leaks what test_heap.py lists, and each named tidy_ leaks nothing.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

// clang 14 has these forms only with flags. g++ has them.
#if __cpp_aligned_new && __cpp_sized_deallocation

#define SITE extern "C" __attribute__((noipa)) void

static void *volatile sink, *volatile reserve;
static volatile size_t huge = SIZE_MAX / 4;
static const std::align_val_t line{ 64 };

#ifdef OWN_OPERATORS
// The program's block lies inside malloc's.
__attribute__((noipa)) void *operator new(size_t size)
{
	for (;;) {
		if (char *block = (char *)malloc(size + 16))
			return block + 16;
		if (!std::get_new_handler())
			throw std::bad_alloc();
		std::get_new_handler()();
	}
}

__attribute__((noipa)) void operator delete(void *block) noexcept
{
	free(block ? (char *)block - 16 : nullptr);
}
#endif

SITE leak_new()
{
	sink = operator new(201);
}
SITE leak_array()
{
	sink = operator new[](202);
}
SITE leak_nothrow()
{
	sink = operator new(203, std::nothrow);
}
SITE leak_array_nothrow()
{
	sink = operator new[](204, std::nothrow);
}
SITE leak_aligned()
{
	sink = operator new(205, line);
}
SITE leak_array_aligned()
{
	sink = operator new[](206, line);
}
SITE leak_aligned_nothrow()
{
	sink = operator new(207, line, std::nothrow);
}
SITE leak_array_aligned_nothrow()
{
	sink = operator new[](208, line, std::nothrow);
}

// They are all live at once, so a delete that is missed does not hide behind a reused address.
SITE tidy_deletes()
{
	void *volatile one[3], *volatile many[3], *volatile one_aligned[3],
							  *volatile many_aligned[3];

	for (int i = 0; i < 3; i++) {
		one[i] = operator new(2000), many[i] = operator new[](2000);
		one_aligned[i] = operator new(2048, line);
		many_aligned[i] = operator new[](2048, line);
	}
	operator delete(one[0]), operator delete[](many[0]);
	operator delete(one[1], 2000), operator delete[](many[1], 2000);
	operator delete(one[2], std::nothrow), operator delete[](many[2], std::nothrow);
	operator delete(one_aligned[0], line), operator delete[](many_aligned[0], line);
	operator delete(one_aligned[1], 2048, line), operator delete[](many_aligned[1], 2048, line);
	operator delete(one_aligned[2], line, std::nothrow);
	operator delete[](many_aligned[2], line, std::nothrow);
}

// What the catch block calls returns where operator new would have.
SITE tidy_throws()
{
	try {
		sink = operator new[](huge);
	} catch (const std::bad_alloc &error) {
		puts(error.what());
	}
	printf("%d\n", operator new(huge, std::nothrow) == nullptr);
}

SITE leak_in_new_handler()
{
	free(reserve);
	sink = malloc(209);
	std::set_new_handler(nullptr);
}

SITE tidy_reserve()
{
	reserve = malloc(7000);
	std::set_new_handler(leak_in_new_handler);
}

// In a static program, a newer libgcc allocates its index of frames at the first throw.
__attribute__((noinline)) static void warm_up()
{
	try {
		throw std::bad_alloc();
	} catch (const std::bad_alloc &error) {
		puts(error.what());
	}
}

int main()
{
	puts("this allocates the buffer of stdout");
	warm_up();
	for (int round = 0; round < 3; round++) {
		tidy_throws();
		leak_new(), leak_array(), leak_nothrow(), leak_array_nothrow();
		tidy_reserve(), tidy_throws();
		leak_aligned(), leak_array_aligned();
		leak_aligned_nothrow(), leak_array_aligned_nothrow();
		tidy_deletes();
	}
}

#endif
