/* usage: simple [STATUS]. A few calls, a library call, a file, a planted delay. */
#include "case.h"

#include <fcntl.h>
#include <unistd.h>

TRACED int leaf(int x)
{
	BUSY();
	return x + 1;
}

TRACED int branch(int x)
{
	return leaf(x) * leaf(x + 1);
}

TRACED void nap(void)
{
	usleep(30000);
	BUSY();
}

TRACED void touch_files(void)
{
	close(open("/etc/passwd", O_RDONLY));
	CHECK(open("/no/such/file", O_RDONLY) < 0);
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 3; i++)
		printf("%d\n", branch(i));
	nap();
	touch_files();
	EXPECT("main/branch/leaf", 6);
	EXPECT("main/nap/usleep", 1);
	EXPECT("main/touch_files/open", 2);
	EXPECT("main/printf", 3);
	return argc > 1 ? argv[1][0] - '0' : 0;
}
