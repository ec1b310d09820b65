/* Planted calls and values, for scripts and for the tui. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct pair {
	int a, b;
};

long numbers(long wide, int narrow, unsigned count, double real)
{
	return -3;
}

const char *texts(const char *plain, const char *null, const char *broken, char letter)
{
	return "result";
}

void whole(struct pair pair)
{
}

void leaf(void)
{
}

void nap(void)
{
	leaf();
	usleep(2000);
}

void twice(void)
{
	nap();
	nap();
}

void nest(int levels)
{
	levels ? nest(levels - 1) : leaf(), leaf();
}

void in_child(void)
{
	leaf();
}

/* With a number, it nests that deep, forks, and exits with status 7. */
int main(int argc, char **argv)
{
	numbers(-1, -2, 3, 2.5);
	texts("h\xc3\xa9\n", NULL, "\xff", 'q');
	whole((struct pair){ 1, 2 });
	twice();
	nap();
	if (argc < 2)
		return 0;
	nest((int)strtol(argv[1], NULL, 10));
	if (!fork()) {
		in_child();
		return 0;
	}
	wait(NULL);
	puts("the program's own output");
	return 7;
}
