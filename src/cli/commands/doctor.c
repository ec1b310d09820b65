/* Tries each thing that weft needs, and says what to do about those that fail. */
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/machine.h"
#include "base/file.h"
#include "cli/commands.h"
#include "event/clock.h"
#include "source/tasks/tasks.h"

static void put_verdict(const char *verdict, const char *subject, const char *detail)
{
	printf("%-8s %-30s %s\n", verdict, subject, detail);
}

static _Noreturn void idle(int ready_fd, int leash_fd)
{
	const pid_t self = getpid();
	char byte;

	file_write_all(ready_fd, &self, sizeof(self));
	_exit(read(leash_fd, &byte, 1) != 0);
}

/* On a process of our own making. An orphan stands for one that weft did not start. */
static bool can_hold(bool as_orphan)
{
	int ready[2], leash[2];
	struct tracee tracee;
	struct error error;
	pid_t pid = 0;

	if (pipe(ready) < 0 || pipe(leash) < 0)
		return false;

	const pid_t child = fork();

	if (child == 0) {
		close(leash[1]);
		if (as_orphan && fork() != 0)
			_exit(0);
		idle(ready[1], leash[0]);
	}
	close(ready[1]);
	if (as_orphan && child > 0)
		waitpid(child, NULL, 0);

	const bool is_ready = read(ready[0], &pid, sizeof(pid)) == sizeof(pid);
	const bool is_held = is_ready && tracee_hold(&tracee, pid, &error) == 0 &&
			     REMOTE_SYSCALL(&tracee.remote, getpid, 0) > 0;

	if (is_ready)
		tracee_release(&tracee);
	close(ready[0]);
	close(leash[0]);
	close(leash[1]);
	if (!as_orphan && child > 0)
		waitpid(child, NULL, 0);
	return is_held;
}

static void check_calls(void)
{
	const bool can_launch = can_hold(false), can_attach = can_hold(true);
	SCOPED char *limited = string_format(
		"only dynamic programs, and not across exec, since ptrace is denied (%s)",
		tracee_remedy());
	SCOPED char *denied = string_format("ptrace is denied (%s)", tracee_remedy());

	put_verdict(can_launch ? "yes" : "partly", "calls of a launched program",
		    can_launch ? "dynamic or static, through fork and exec" : limited);
	put_verdict(can_attach ? "yes" : "no", "calls of a running process",
		    !can_attach	     ? denied
		    : geteuid() == 0 ? "with -p PID"
				     : "with -p PID, if it is yours (run as root for the others)");
}

int command_doctor(struct invocation *invocation)
{
	const bool has_tsc = clock_tsc_is_reliable();
	struct utsname names;

	if (uname(&names) == 0)
		printf("weft %s on Linux %s, as user %u\n\n", WEFT_VERSION, names.release,
		       geteuid());
	fflush(stdout);
	check_calls();
	if (tasks_try(&invocation->error) == 0)
		put_verdict("yes", "syscalls and scheduling",
			    "through BPF, filtered in the kernel");
	else
		put_verdict("no", "syscalls and scheduling",
			    strstr(invocation->error.text, ": ") + 2);
	put_verdict(has_tsc ? "yes" : "no", "the fastest clock",
		    has_tsc ? MACHINE_COUNTER " is reliable"
			    : "the kernel does not trust " MACHINE_COUNTER
			      ", so calls cost more (in a VM, "
			      "give the guest an invariant TSC)");
	return 0;
}
