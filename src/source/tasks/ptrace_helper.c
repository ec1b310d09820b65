#include "source/tasks/ptrace_helper.h"

#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "arch/machine.h"
#include "base/file.h"
#include "decode/pieces.h"
#include "event/clock.h"
#include "kernel/ignored_signals.h"
#include "kernel/proc.h"
#include "source/tasks/ptrace_copy.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

struct traced {
	struct tasks_life life;
	struct tasks_syscall call;
	uint64_t maps_hash; /* of what was last sent */
	enum tasks_phase phase;
	bool was_signalled, has_stopped_with_job;
};

struct helper {
	struct ptrace_helper_options options;
	struct map tasks;
	struct tasks_draft draft;
	struct buffer frame, text;
	bool is_alone; /* weft has stopped reading */
};

static void send_parts(struct helper *helper, const void *record, size_t size,
		       const struct buffer *tail)
{
	const uint64_t whole = size + (tail ? tail->size : 0);

	helper->frame.size = 0;
	buffer_put(&helper->frame, &whole, sizeof(whole));
	buffer_put(&helper->frame, record, size);
	if (tail)
		buffer_put(&helper->frame, tail->data, tail->size);
	buffer_put(&helper->frame, &(uint64_t){ 0 }, -whole % sizeof(whole));
	helper->is_alone =
		helper->is_alone ||
		file_write_all(helper->options.fd, helper->frame.data, helper->frame.size) < 0;
}

/* The CPU is known only from /proc, which is read only where it matters. */
static struct tasks_head head_of(struct helper *helper, pid_t tid, enum tasks_kind kind)
{
	struct tasks_head head = { clock_now_ns(), .tid = (uint32_t)tid, .cpu = TASKS_NO_CPU,
				   .kind = (uint8_t)kind };
	struct proc_stat stat;

	if (helper->options.config->has_cpus && proc_stat_read(tid, &stat) == 0)
		head.cpu = (uint16_t)stat.cpu;
	return head;
}

static void tell_name(struct helper *helper, struct traced *task, pid_t tid, enum tasks_kind kind)
{
	struct proc_task found;

	if (proc_task_read(tid, &found) < 0 ||
	    (kind == TASKS_NAME && strcmp(found.name, task->life.name) == 0))
		return;
	task->life = (struct tasks_life){ head_of(helper, tid, kind), (uint32_t)found.pid,
					  (uint32_t)found.parent_pid };
	memcpy(task->life.name, found.name, sizeof(task->life.name));
	send_parts(helper, &task->life, sizeof(task->life), NULL);
}

static struct traced *task_of(struct helper *helper, pid_t tid)
{
	struct traced *task = map_get(&helper->tasks, (uint64_t)tid);

	if (!task) {
		map_put(&helper->tasks, (uint64_t)tid, task = memory_zeroed(1, sizeof(*task)));
		tell_name(helper, task, tid, TASKS_FORK);
	}
	return task;
}

static size_t slot_of(const struct tasks_syscall *call)
{
	return MIN(call->number, TASKS_SYSCALL_LIMIT - 1);
}

static const struct tasks_plan *plan_of(const struct helper *helper,
					const struct tasks_syscall *call)
{
	return &helper->options.config->plans[call->abi][slot_of(call)];
}

static void tell_maps(struct helper *helper, struct traced *task)
{
	const struct tasks_head head = { task->call.head.end_ns, .tid = task->call.head.tid,
					 .kind = TASKS_MAPS };
	const int result = file_load(&helper->text, "/proc/%u/maps", head.tid);
	const uint64_t hash = XXH3_64bits(helper->text.data, helper->text.size);

	if (result == 0 && hash != task->maps_hash)
		send_parts(helper, &head, sizeof(head), &helper->text);
	task->maps_hash = hash;
}

static bool gains_privileges(struct helper *helper, const struct tasks_syscall *call)
{
	struct pieces pieces;

	pieces_find(&pieces,
		    cursor_over(&helper->draft.syscall + 1, helper->draft.used - sizeof(*call)));

	const struct cursor name =
		piece_next(&pieces.of[plan_of(helper, call)->args[0].how == COPY_FILE]).bytes;
	const int size = (int)cursor_left(&name);
	char *path = string_format("/proc/%u/%s/%.*s", call->head.tid,
				   size && name.at[0] == '/' ? "root" : "cwd", size,
				   size ? (const char *)name.at : "");
	const bool gains = size && eaccess(path, X_OK) == 0 && file_gains_privileges(path);

	free(path);
	return gains;
}

/* Returns false if the task is better let go. */
static bool enter(struct helper *helper, struct traced *task, pid_t tid,
		  const struct __ptrace_syscall_info *info)
{
	const struct tasks_config *config = helper->options.config;
	struct tasks_syscall *call = &task->call;

	*call = (struct tasks_syscall){ head_of(helper, tid, TASKS_SYSCALL),
					.number = (uint32_t)info->entry.nr,
					.abi = info->arch == MACHINE_AUDIT_ARCH_32 ? TASKS_ABI_32
										   : TASKS_ABI_64 };
	for (size_t i = 0; i < TASKS_ARG_LIMIT; i++)
		call->args[i] = call->abi == TASKS_ABI_32 ? (uint32_t)info->entry.args[i]
							  : info->entry.args[i];

	const struct tasks_plan *plan = plan_of(helper, call);

	if (!config->rules[call->abi][slot_of(call)].is_watched ||
	    (task->phase == PHASE_LAUNCH && !plan->is_exec))
		return true;
	if (helper->options.has_filter)
		tell_name(helper, task, tid, TASKS_NAME);
	task->phase = PHASE_INSIDE;
	helper->draft.syscall = *call;
	helper->draft.head.flags = TASKS_UNDER_WAY | (config->tells_entries ? 0 : TASKS_HIDDEN);
	ptrace_copy_room(&helper->draft, plan);
	call->room = helper->draft.syscall.room;
	call->has_room = helper->draft.syscall.has_room;
	ptrace_copy_arguments(&helper->draft, plan);
	send_parts(helper, helper->draft.bytes, helper->draft.used, NULL);
	call->head.flags = TASKS_HAS_ENTRY;
	return !plan->is_exec || helper->options.has_filter || !gains_privileges(helper, call);
}

static void leave(struct helper *helper, struct traced *task, int64_t result, uint8_t flags)
{
	const struct tasks_config *config = helper->options.config;
	struct tasks_syscall *call = &task->call;
	const char *name = syscall_name(call->abi, call->number);
	const bool has_memory = !flags && !(plan_of(helper, call)->is_exec && result == 0);

	if (task->phase != PHASE_INSIDE)
		return;
	task->phase = PHASE_OUTSIDE;
	call->head.end_ns = clock_now_ns();
	call->head.flags |= flags;
	call->result = call->abi == TASKS_ABI_32 && result > 0 ? (uint32_t)result : result;
	if (name && strcmp(name, "prctl") == 0)
		tell_name(helper, task, (pid_t)call->head.tid, TASKS_NAME);
	helper->draft.syscall = *call;
	ptrace_copy_arguments(&helper->draft,
			      has_memory ? plan_of(helper, call) : &(struct tasks_plan){ 0 });
	if (has_memory && config->stacks != STACKS_NONE) {
		tell_maps(helper, task);
		ptrace_copy_stack(&helper->draft, config);
	}
	send_parts(helper, helper->draft.bytes, helper->draft.used, NULL);
}

static void end_task(struct helper *helper, pid_t tid, int status, uint64_t runtime_ns)
{
	struct traced *task = map_remove(&helper->tasks, (uint64_t)tid);

	if (!task)
		return;
	leave(helper, task, 0, TASKS_UNFINISHED);
	task->life.head = (struct tasks_head){ clock_now_ns(), 0, (uint32_t)tid,
					       task->call.head.cpu, TASKS_EXIT };
	task->life.exit_code = (uint32_t)status;
	task->life.runtime_ns = runtime_ns;
	send_parts(helper, &task->life, sizeof(task->life), NULL);
	free(task);
}

/* A thread that execs takes its leader's id, and the leader is gone without a word. */
static struct traced *take_exec(struct helper *helper, pid_t tid)
{
	unsigned long old_tid = (unsigned long)tid;

	ptrace(PTRACE_GETEVENTMSG, tid, 0, &old_tid);

	struct traced *task = task_of(helper, (pid_t)old_tid);

	if (old_tid != (unsigned long)tid) {
		struct traced *leader = map_get(&helper->tasks, (uint64_t)tid);

		if (leader)
			leave(helper, leader, 0, TASKS_UNFINISHED);
		free(leader);
		map_put(&helper->tasks, (uint64_t)tid, map_remove(&helper->tasks, old_tid));
	}
	task->maps_hash = 0;
	tell_name(helper, task, tid, TASKS_EXEC);
	return task;
}

/* A signal that is ignored, or that only ends the process, comes here just because of ptrace. */
static void tell_signal(struct helper *helper, pid_t tid, int number)
{
	static const int noticed[] = { SIGQUIT, SIGILL,	 SIGTRAP, SIGABRT, SIGBUS,
				       SIGFPE,	SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS,
				       SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU };
	struct tasks_signal signal = { head_of(helper, tid, TASKS_SIGNAL), number };
	uint64_t bits = 0;
	siginfo_t info;

	if (file_load(&helper->text, "/proc/%d/status", tid) < 0 ||
	    ptrace(PTRACE_GETSIGINFO, tid, 0, &info) < 0)
		return;
	for (size_t i = 0; i < COUNT_OF(noticed); i++)
		bits |= UINT64_C(1) << (noticed[i] - 1);
	bits &= ~strtoull(proc_field(&helper->text, "SigIgn"), NULL, 16);
	bits |= strtoull(proc_field(&helper->text, "SigCgt"), NULL, 16);
	signal.code = info.si_code;
	memcpy(signal.detail, (const char *)&info + offsetof(siginfo_t, si_pid),
	       sizeof(signal.detail));
	if (bits >> (number - 1) & 1)
		send_parts(helper, &signal, sizeof(signal), NULL);
}

static void let_go(struct helper *helper, pid_t tid)
{
	const struct tasks_head head = head_of(helper, tid, TASKS_LOSS);

	leave(helper, task_of(helper, tid), 0, TASKS_UNFINISHED);
	send_parts(helper, &head, sizeof(head), NULL);
	free(map_remove(&helper->tasks, (uint64_t)tid));
	ptrace(PTRACE_DETACH, tid, 0, 0);
}

static void mend_call(const struct helper *helper, struct traced *task, pid_t tid, int signal)
{
	const bool is_ignored = ignored_signals_mend(&(struct signalled_thread){
		.pid = (pid_t)task->life.pid,
		.tid = tid,
		.signal = signal,
		.seen = { .is_known = true,
			  .number = task->call.number,
			  .first_argument = task->call.args[0],
			  .has_run_no_handler = !task->was_signalled,
			  .stays_cut = task->has_stopped_with_job },
		.began_ns = helper->is_alone ? 0 : task->call.head.start_ns,
		.has_tracers_filter = helper->options.has_filter });

	task->was_signalled |= signal && !is_ignored;
}

static void take_stop(struct helper *helper, pid_t tid, int status)
{
	const int event = status >> 16, number = WSTOPSIG(status);
	const bool is_signal = !event && number != SYSCALL_STOP;
	struct traced *task =
		event == PTRACE_EVENT_EXEC ? take_exec(helper, tid) : task_of(helper, tid);
	struct __ptrace_syscall_info info = { 0 };

	if (event == PTRACE_EVENT_STOP && number != SIGTRAP) {
		ignored_signals_keep_cut(tid);
		task->has_stopped_with_job = true;
		ptrace(PTRACE_LISTEN, tid, 0, 0);
		return;
	}
	if (is_signal || event == PTRACE_EVENT_STOP)
		mend_call(helper, task, tid, is_signal ? number : 0);
	task->has_stopped_with_job &= event == PTRACE_EVENT_STOP;
	if (!helper->is_alone && is_signal)
		tell_signal(helper, tid, number);
	else if (!helper->is_alone && (!event || event == PTRACE_EVENT_SECCOMP))
		ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info);
	if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
		leave(helper, task, info.exit.rval, 0);
		if (info.exit.rval == -EINTR)
			ignored_signals_expect(tid);
	} else if (info.op != PTRACE_SYSCALL_INFO_NONE && !enter(helper, task, tid, &info)) {
		let_go(helper, tid);
		return;
	}
	ptrace(helper->is_alone || (helper->options.has_filter && task->phase != PHASE_INSIDE)
		       ? PTRACE_CONT
		       : PTRACE_SYSCALL,
	       tid, 0, (long)(is_signal ? number : 0));
}

/* Its time on the CPU can be read only until it is reaped. */
static pid_t wait_for_task(struct helper *helper, int *status, uint64_t *runtime_ns)
{
	siginfo_t info = { .si_pid = -1 };

	if (helper->options.accrues_runtime &&
	    waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | (int)__WALL) == 0 &&
	    info.si_code <= CLD_DUMPED &&
	    file_load(&helper->text, "/proc/%d/schedstat", info.si_pid) == 0)
		*runtime_ns = strtoull(buffer_string(&helper->text), NULL, 10);
	return waitpid(info.si_pid > 0 ? info.si_pid : -1, status, __WALL);
}

static int seize(const struct ptrace_helper_options *options)
{
	const long children =
		options->config->follows_children
			? PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK
			: 0;
	const long flags = children | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
			   (options->has_filter ? PTRACE_O_TRACESECCOMP : 0);

	return ptrace(PTRACE_SEIZE, options->child, 0, flags) < 0 ||
			       ptrace(PTRACE_INTERRUPT, options->child, 0, 0) < 0
		       ? errno
		       : 0;
}

/* It must hold no pipe or directory open, and share no fate with weft's terminal. */
static void stand_apart(int fd)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	close_range(0, (unsigned)fd - 1, 0);
	close_range((unsigned)fd + 1, ~0U, 0);
	if (chdir("/") < 0)
		return;
}

void ptrace_helper_run(const struct ptrace_helper_options *options)
{
	static struct helper helper;
	const int code = seize(options);
	int status;

	helper.options = *options;
	helper.draft.tells_peers = options->config->tells_peers;
	stand_apart(options->fd);
	if (file_write_all(options->fd, &code, sizeof(code)) < 0 || code)
		_exit(EXIT_FAILURE);
	task_of(&helper, options->child)->phase = PHASE_LAUNCH;
	while (!helper.is_alone || options->has_filter) {
		uint64_t runtime_ns = 0;
		const pid_t tid = wait_for_task(&helper, &status, &runtime_ns);

		if (tid < 0)
			break;
		if (WIFSTOPPED(status))
			take_stop(&helper, tid, status);
		else
			end_task(&helper, tid, status, runtime_ns);
	}
	_exit(EXIT_SUCCESS);
}
