#include "kernel/priority.h"

#include <sys/resource.h>

enum {
	URGENT_NICENESS = -20
};

/* On Linux these act on the thread alone. */
int priority_raise(void)
{
	const int before = getpriority(PRIO_PROCESS, 0);

	setpriority(PRIO_PROCESS, 0, URGENT_NICENESS);
	return before;
}

void priority_restore(int before)
{
	setpriority(PRIO_PROCESS, 0, before);
}
