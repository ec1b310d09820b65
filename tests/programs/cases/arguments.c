/* Every way to pass and return a value. The rounds are enough to send hooks down their slow path.
 */
#include "../case.h"

#include <complex.h>
#include <errno.h>
#include <stdarg.h>

enum {
	ROUNDS = 6000
};

struct big {
	long words[5];
};

TRACED double doubles(double a, double b, double c, double d, double e, double f, double g,
		      double h, double on_stack)
{
	return a + b / 3 + c / 5 + d / 7 + e / 11 + f / 13 + g / 17 + h / 19 + on_stack / 23;
}

TRACED long double extended(long double x)
{
	return x / 3;
}

TRACED long double complex turned(double complex z, long double complex w)
{
	return z + w + 1;
}

TRACED __int128 wide(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return (__int128)(a + 2 * b + 3 * c + 4 * d) << 64 |
	       (unsigned long)(5 * e + 6 * f + 7 * g + 8 * h);
}

TRACED struct big in_memory(struct big value)
{
	value.words[4] += value.words[0];
	return value;
}

TRACED double variadic(int count, ...)
{
	double sum = 0;
	va_list args;

	va_start(args, count);
	while (count--)
		sum = sum * 2 + va_arg(args, double);
	va_end(args);
	return sum;
}

#ifdef __x86_64__
#define WIDE __attribute__((target("avx")))
#define HAS_WIDE __builtin_cpu_supports("avx")
#else
#define WIDE
#define HAS_WIDE 1
#endif

typedef double four_doubles __attribute__((vector_size(32)));

/* mcount does not keep a whole vector, so this one only returns one. registers.c passes them. */
TRACED WIDE four_doubles widened(const double *x)
{
	return (four_doubles){ x[0] / 7, x[0] / 5, x[0] / 3, x[0] };
}

TRACED WIDE double vectors(double x)
{
	const four_doubles v = widened(&x);

	return v[0] + v[1] + v[2] + v[3];
}

/* It realigns its stack and grows it. */
TRACED long aligned(long size, long a, long b, long c, long d, long e, long on_stack)
{
	volatile long cell __attribute__((aligned(128))) = on_stack;
	volatile char *room = __builtin_alloca((size_t)size);

	room[size - 1] = 1;
	CHECK((unsigned long)&cell % 128 == 0);
	return (long)extended((long double)(cell + a + b + c + d + e)) + room[size - 1];
}

TRACED long with_static_chain(long x)
{
#ifdef __clang__
	return x + 5;
#else
	TRACED long nested(long y)
	{
		return x + y;
	}

	return nested(5);
#endif
}

int main(void)
{
	const int has_wide = HAS_WIDE;
	long double sum = 0;

	errno = 77;
	for (long i = 1; i <= ROUNDS; i++) {
		const double x = (double)i;
		const long double complex z = turned(x + 2.0 * I, 3 + x / 7 * I);
		const __int128 w = wide(i, 2, 3, 4, 5, 6, 7, i);

		sum += doubles(x, 2, 3, 4, 5, 6, 7, x, x) + extended(x) + creall(z) + cimagl(z);
		sum += (long)(w >> 64) + (long)w +
		       in_memory((struct big){ { i, 2, 3, 4, 5 } }).words[4];
		sum += variadic(3, x, 0.5, x / 9) + (has_wide ? vectors(x) : 0);
		sum += aligned(i % 100 + 1, 1, 2, 3, 4, 5, i) + with_static_chain(i);
	}
	printf("%d %La\n", errno, sum);
	EXPECT("main/doubles", ROUNDS);
	EXPECT("main/extended", ROUNDS);
	EXPECT("main/turned", ROUNDS);
	EXPECT("main/wide", ROUNDS);
	EXPECT("main/in_memory", ROUNDS);
	EXPECT("main/variadic", ROUNDS);
	EXPECT("main/aligned/extended", ROUNDS);
	EXPECT("main/with_static_chain", ROUNDS);
	if (has_wide)
		EXPECT("main/vectors/widened", ROUNDS);
	return 0;
}
