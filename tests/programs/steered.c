/* For each byte of input it runs outer(), middle() and inner(), with one getppid() in the last. */
#include <stdio.h>
#include <unistd.h>

void inner(void)
{
	getppid();
}

void middle(void)
{
	inner();
}

void outer(void)
{
	middle();
}

int main(void)
{
	char byte;

	for (dprintf(1, "ready\n"); read(0, &byte, 1) == 1; dprintf(1, "done\n"))
		outer();
	return 0;
}
