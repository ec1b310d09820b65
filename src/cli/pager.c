#include "cli/pager.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

FILE *pager_open(void)
{
	const char *command = getenv("PAGER");

	if (!command)
		command = access("/usr/bin/less", X_OK) == 0 ? "/usr/bin/less" : "";
	if (!isatty(STDOUT_FILENO) || !command[0])
		return NULL;
	/* Leave at once if it all fits, and keep it on the screen. */
	setenv("LESS", "FRSX", 0);

	FILE *pager = popen(command, "we"); /* NOLINT(cert-env33-c): PAGER is a shell command */

	/* Quitting the pager early, or Ctrl-C in it, must still leave weft to wait for it. */
	if (pager) {
		signal(SIGPIPE, SIG_IGN);
		signal(SIGINT, SIG_IGN);
	}
	return pager;
}

void pager_close(FILE *pager)
{
	if (pager)
		pclose(pager);
}
