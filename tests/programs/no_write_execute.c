/* usage: no_write_execute COMMAND...   Runs it where no memory may become executable. */
#include "case.h"

#include <sys/prctl.h>
#include <unistd.h>

enum {
	SET_MDWE = 65,
	REFUSE_EXEC_GAIN = 1,
	EXIT_UNSUPPORTED = 77
};

int main(int argc, char **argv)
{
	if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) < 0)
		return EXIT_UNSUPPORTED;
	return execvp(argv[1], argv + 1);
}
