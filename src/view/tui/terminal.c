#include "view/tui/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"

static const int fatal_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGILL,	 SIGABRT, SIGFPE,
				     SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU };

/* The signal handler needs it. */
static struct {
	struct termios modes;
	char codes[256];
	int error_fd; /* the true standard error, while a file stands in for it; or -1 */
} taken;

static void write_held_text(void)
{
	const int fd = taken.error_fd;
	char text[1024];
	off_t offset = 0;

	if (fd < 0)
		return;
	taken.error_fd = -1;
	for (ssize_t size; (size = pread(STDERR_FILENO, text, sizeof(text), offset)) > 0;
	     offset += size)
		file_write_all(fd, text, (size_t)size);
	dup2(fd, STDERR_FILENO);
	close(fd);
}

/* A job that is in the background, as after Ctrl-Z, has given the terminal back already. */
static void die_tidily(int number)
{
	const pid_t foreground = tcgetpgrp(STDOUT_FILENO);

	if (foreground < 0 || foreground == getpgrp()) {
		file_write_all(STDOUT_FILENO, taken.codes, strlen(taken.codes));
		tcsetattr(STDOUT_FILENO, TCSANOW, &taken.modes);
	}
	write_held_text();
	raise(number);
}

static void replace_handlers(void (*old)(int), void (*new)(int))
{
	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
		struct sigaction action;

		if (sigaction(fatal_signals[i], NULL, &action) < 0 || action.sa_handler != old)
			continue;
		action = (struct sigaction){ .sa_handler = new, .sa_flags = (int)SA_RESETHAND };
		sigfillset(&action.sa_mask);
		sigaction(fatal_signals[i], &action, NULL);
	}
}

void terminal_take(void)
{
	const int held = isatty(STDERR_FILENO) ? memfd_create("notices", MFD_CLOEXEC) : -1;

	tcgetattr(STDOUT_FILENO, &taken.modes);
	taken.codes[0] = 0;
	taken.error_fd = held < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (taken.error_fd >= 0)
		dup2(held, STDERR_FILENO);
	file_close(held);
	replace_handlers(SIG_DFL, die_tidily);
}

/* In terminfo, "$<" starts a delay. */
void terminal_undo_with(const char *code)
{
	const char *delay = code ? strstr(code, "$<") : NULL;
	const size_t size = delay ? (size_t)(delay - code) : code ? strlen(code) : 0;

	if (size && strlen(taken.codes) + size < sizeof(taken.codes))
		strncat(taken.codes, code, size);
}

void terminal_release(void)
{
	replace_handlers(die_tidily, SIG_DFL);
	write_held_text();
}
