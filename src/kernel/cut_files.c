#include "kernel/cut_files.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/file.h"
#include "base/page.h"

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	static const char warning[] = "weft: a file was cut short while it was being read, so some "
				      "names or data may be missing\n";
	static bool is_told;
	const int saved_errno = errno;

	if (info->si_code != BUS_ADRERR || registers_show_write_fault(context) ||
	    mmap((void *)page_start((uintptr_t)info->si_addr), page_bytes(), PROT_READ,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	} else if (!__atomic_exchange_n(&is_told, true, __ATOMIC_RELAXED)) {
		file_write_all(STDERR_FILENO, warning, sizeof(warning) - 1);
	}
	errno = saved_errno;
}

/* A program that weft starts must inherit an ignored signal as ignored. */
void cut_files_guard(void)
{
	struct sigaction action;

	if (sigaction(SIGBUS, NULL, &action) < 0 || action.sa_handler != SIG_DFL)
		return;
	action = (struct sigaction){ .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	sigaction(SIGBUS, &action, NULL);
}
