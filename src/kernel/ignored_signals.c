#include "kernel/ignored_signals.h"

#include <signal.h>
#include <sys/ptrace.h>

#include "base/file.h"
#include "kernel/cut_call.h"

static uint64_t bit_of(int signal)
{
	return signal ? UINT64_C(1) << (signal - 1) : 0;
}

static uint64_t set_of(struct buffer *status, const char *name)
{
	return strtoull(proc_field(status, name), NULL, 16);
}

static bool has_only_ignored(const struct signalled_thread *thread)
{
	const uint64_t by_default =
		bit_of(SIGCHLD) | bit_of(SIGCONT) | bit_of(SIGURG) | bit_of(SIGWINCH);
	SCOPED struct buffer status = { 0 };

	if (file_load(&status, "/proc/%d/status", thread->tid) < 0)
		return false;

	const uint64_t pending = (set_of(&status, "SigPnd") | set_of(&status, "ShdPnd")) &
				 ~set_of(&status, "SigBlk"),
		       ignored = set_of(&status, "SigIgn") |
				 (by_default & ~set_of(&status, "SigCgt"));

	return !((pending | bit_of(thread->signal)) & ~ignored);
}

/* Always in the finisher, whose frame keeps the deadline from one signal to the next. */
static void resume(const struct cut_call *call, const struct cut_thread *thread)
{
	struct proc_maps maps = { 0 };
	struct finisher finisher;

	proc_maps_read(&maps, thread->tid);
	if (finisher_plant(&finisher, thread->remote, &maps))
		finisher_enter(&finisher, thread->remote, &call->job, thread->registers);
	proc_maps_free(&maps);
}

bool ignored_signals_mend(const struct signalled_thread *thread)
{
	struct registers registers;

	if (!has_only_ignored(thread) || registers_read(thread->tid, &registers) < 0)
		return false;

	const struct remote remote = { thread->tid, remote_open_memory(thread->tid) };

	interrupted_call_recover(&remote, thread->tid, &thread->seen, &registers);

	struct cut_thread cut = {
		.remote = &remote,
		.pid = thread->pid,
		.tid = thread->tid,
		.registers = &registers,
		.began_ns = registers.syscall == thread->seen.number ? thread->began_ns : 0,
		.has_tracers_filter = thread->has_tracers_filter,
	};
	struct cut_call call;

	if ((int64_t)registers.syscall >= 0 &&
	    finisher_leave(&remote, &registers, &cut.earlier) >= 0) {
		cut_call_examine(&call, &cut);
		if (call.remedy == REMEDY_JOB)
			resume(&call, &cut);
		registers_write(thread->tid, &registers);
	}
	file_close(remote.memory_fd);
	return true;
}

void ignored_signals_expect(pid_t tid)
{
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
}

void ignored_signals_keep_cut(pid_t tid)
{
	struct registers registers;

	if (registers_read(tid, &registers) < 0 || registers_show_restart(&registers))
		return;
	registers.syscall = UINT64_MAX;
	registers_write(tid, &registers);
}
