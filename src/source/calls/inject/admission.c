#include "source/calls/inject/admission.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "kernel/shadow_stack.h"
#include "runtime/sandbox.h"
#include "source/calls/plan/plan.h"

/* Past the red zone, and the registers that the lifeline saves there. */
#define FREE_STACK_BELOW_BYTES 256

static const char *judge_sandbox(pid_t tid, const struct choice *choice)
{
	static const char forbids[] = "its seccomp filter forbids the runtime's syscalls";
	struct sock_filter filter[BPF_MAXINSNS];
	struct proc_task task, self;

	if (proc_task_read(tid, &task) < 0 || task.seccomp_mode == SECCOMP_MODE_DISABLED)
		return NULL;
	if (task.seccomp_mode == SECCOMP_MODE_STRICT)
		return forbids;
	for (long index = 0;; index++) {
		const long length = tracee_read_filter(tid, index, filter);

		if (length == -ENOENT)
			return NULL;
		if (length < 0)
			break;
		if (!sandbox_admits_weft(filter, (size_t)length, choice_wants_values(choice)))
			return forbids;
	}
	/* In one container, both have the container's filter. */
	if (choice->is_forced ||
	    (proc_task_read(getpid(), &self) == 0 && self.seccomp_filters == task.seccomp_filters))
		return NULL;
	return "it has a seccomp filter, which only root can check; --force takes the risk";
}

/* Only each thread itself can tell. */
static bool forbids_clock(struct tracee *tracee)
{
	int mode = PR_TSC_ENABLE;

	for (size_t i = 0; i < tracee->threads.count && mode != PR_TSC_SIGSEGV; i++) {
		const uint64_t answer =
			tracee->threads.items[i].registers.stack_pointer - FREE_STACK_BELOW_BYTES;

		tracee->borrowed = i;
		if (REMOTE_SYSCALL(&tracee->remote, prctl, PR_GET_TSC, answer) == 0)
			remote_read(&tracee->remote, answer, &mode, sizeof(mode));
	}
	tracee->borrowed = 0;
	return mode == PR_TSC_SIGSEGV;
}

const char *admission_refusal(struct tracee *tracee, bool is_attach, const struct choice *choice)
{
	const pid_t pid = tracee->remote.pid;
	struct elf_file *file = NULL;

	if (registers_are_32_bit(&tracee->threads.items[0].registers))
		return "it is a 32-bit program";
	if (proc_auxiliary(pid, AT_SECURE))
		return "it is setuid or has capabilities";
	if (shadow_stack_is_on(pid) || shadow_stack_is_asked_for(pid))
		return "it runs with a hardware shadow stack";

	char *path = string_format("/proc/%d/exe", pid);
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *reason = fd >= 0 && elf_file_open(fd, &file) == 0
				     ? plan_refuses_runtime(file, choice_wants_go(choice))
				     : NULL;

	elf_file_close(file);
	free(path);
	/* The runtime has judged each filter that a launched program installed. */
	ARRAY_EACH(thread, tracee->threads)
		if (!reason && is_attach)
			reason = judge_sandbox(thread->tid, choice);
	return !reason && is_attach && forbids_clock(tracee)
		       ? "after its prctl(PR_SET_TSC), reading the clock would kill it"
		       : reason;
}
