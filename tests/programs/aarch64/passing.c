/* Arguments that Arm's calling convention places in a way of its own. */
#define APART __attribute__((noinline, weak))
#define USE(value) __asm__ volatile("" : : "m"(value))

struct three_floats {
	float x, y, z;
};
struct four_doubles {
	double a, b[2], d;
};
struct mixed {
	float real;
	int whole;
	double wide;
};
struct pair {
	long a, b;
};
struct big {
	long a, b, c;
};

APART double homogeneous(struct three_floats f, double after, struct four_doubles d, float late)
{
	USE(f);
	USE(d);
	return after + late;
}

APART float crowded(struct four_doubles d, double a, double b, struct three_floats f, float late)
{
	USE(d);
	USE(f);
	return (float)(a + b) + late;
}

APART long in_integers(struct mixed m, long after, double real)
{
	USE(m);
	return after + (long)real;
}

APART long even_pair(int first, __int128 wide, int after)
{
	USE(wide);
	return first + after;
}

APART long split(int a, int b, int c, int d, int e, int f, int g, struct pair p, char late,
		 short last)
{
	USE(p);
	return a + b + c + d + e + f + g + late + last;
}

APART struct big by_address(long first, struct big big, long after)
{
	return (struct big){ first + after, big.c };
}

APART long double quad(long double a, double b, long double c)
{
	return a + b + c;
}

APART char plain(char c)
{
	return c;
}

int main(void)
{
	const struct three_floats f = { 1.5F, 2.5F, 3.5F };
	const struct four_doubles d = { 10, { 20, 30 }, 40 };

	homogeneous(f, 4, d, 5);
	crowded(d, 1, 2, f, 6);
	in_integers((struct mixed){ 0.5F, 7, 8.5 }, 9, 10);
	even_pair(1, 2, 3);
	split(1, 2, 3, 4, 5, 6, 7, (struct pair){ 8, 9 }, 'a', -10);
	by_address(1, (struct big){ 2, 3, 4 }, 5);
	quad(-9007199254740993.0L, 0.5, 0.25L);
	plain((char)200);
	return 0;
}
