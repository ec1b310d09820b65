/* Calls with planted arguments and results of every kind. test_values.py knows them. */
#include "case.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define USE(value) __asm__ volatile("" : : "m"(value))

enum color {
	RED,
	GREEN = 2,
	BLUE = 4
};
enum level {
	BELOW = -1,
	LOW = 1,
	MIDDLE,
	HIGH
};
struct mixed {
	int whole;
	double part;
};
struct big {
	long a, b, c;
};
struct floats {
	float a[3];
};

int variable;

TRACED int integers(char c, short s, int i, long l, unsigned u, unsigned long ul, bool b,
		    signed char sc, unsigned char uc)
{
	USE(c);
	USE(s);
	USE(l);
	USE(u);
	USE(ul);
	USE(b);
	USE(sc);
	USE(uc);
	return i;
}

TRACED float reals(float f, double d, long double wide, int after)
{
	USE(d);
	USE(wide);
	USE(after);
	return f;
}

TRACED double half(double d)
{
	return d / 2;
}
TRACED long double widen(int i)
{
	return i;
}
TRACED const char *text(const char *s)
{
	return s;
}
TRACED enum color paint(enum color c)
{
	return c;
}
TRACED enum level rank(enum level l)
{
	return l;
}
TRACED int zero(void)
{
	return 0;
}

TRACED void *point(void *p, int (*function)(void))
{
	USE(function);
	return p;
}

TRACED struct big structs(struct mixed m, int first, struct big b, struct floats f, double second)
{
	USE(m);
	USE(first);
	USE(f);
	USE(second);
	return b;
}

TRACED long many(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return -(a + b + c + d + e + f + g + h);
}

/* Optimised, these are jumps, and one return serves all three. */
TRACED const void *as_pointer(const char *s)
{
	return text(s);
}
TRACED const char *as_text(const char *s)
{
	return as_pointer(s);
}

static void pass_strings(void)
{
	char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(pages + 4096, 4096, PROT_NONE);
	memset(pages, 'x', 4096);
	text("plain");
	text("a\n\033[2J\"\xff");
	text(NULL);
	text((const char *)1);
	text(pages + 4090);
	pages[4095] = 0;
	text(pages + 4092);
	text(pages + 4095 - 98);
	text(pages);
	as_text("jump");
}

int main(void)
{
	static volatile int eight = 8;

	integers('a', -2, -3, -4, 4000000000U, 123456789012, true, -5, 200);
	integers('\n', 100, 100001, 100000, 99999, 7, false, 0, 0);
	reals(1.5F, 2.25, 3.125L, 7);
	half(5);
	widen(eight);
	pass_strings();
	paint(GREEN);
	paint(GREEN | BLUE);
	rank(BELOW);
	rank(7);
	point(&variable, zero);
	point(NULL, NULL);
	structs((struct mixed){ 1, 2 }, 5, (struct big){ 1, 2, 3 }, (struct floats){ { 1, 2, 3 } },
		6.5);
	many(1, 2, 3, 4, 5, 6, 7, eight);
	access("/dev/null", R_OK);
	kill(0x7ffffff0, SIGURG);
	return getenv("WEFT_UNSET") != NULL;
}
