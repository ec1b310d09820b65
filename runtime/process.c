/*
 * Follows the program through clone, fork, exec and seccomp, and through changes to its own code,
 * from just before their syscall instructions.
 */
#include <asm/stat.h>
#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/stat.h>

#include "runtime.h"
#include "sandbox.h"

/* Of the syscall that `frame` is about to make. */
#define ARGUMENT(index) machine_syscall_argument(frame, index)

static void before_clone(uint64_t flags, uint64_t thread_pointer)
{
	if (flags & CLONE_NEWPID)
		rt_state.settings.foreign = 1;
	if ((flags & CLONE_VM) && (flags & CLONE_SETTLS)) {
		thread_forget(thread_pointer);
		return;
	}

	struct rt_thread *thread = thread_current();
	const enum sharing shared = flags & CLONE_VFORK ? SHARING_VFORK : SHARING_ALWAYS;

	if (thread)
		thread_will_fork(thread, flags & CLONE_VM ? shared : SHARING_NONE);
}

/* Being traced at exec would cost such a program its privileges. */
static bool gains_privileges(const struct stat *file, uint64_t path)
{
	return (file->st_mode & (S_ISUID | S_ISGID)) ||
	       SYSCALL(getxattr, path, (uint64_t) "security.capability") > 0;
}

static void copy_path(struct rt_ring *ring, const char *path)
{
	for (size_t i = 0; i < sizeof(ring->data) && (ring->data[i] = (uint8_t)path[i]); i++)
		continue;
}

/* Returns whether the exec was made here, and failed. */
static bool run_exec(struct rt_frame *frame, uint64_t directory, uint64_t path, uint64_t flags)
{
	const uint64_t args[6] = { ARGUMENT(0), ARGUMENT(1), ARGUMENT(2), ARGUMENT(3),
				   ARGUMENT(4) };
	struct stat file = { 0 };

	/* A search along PATH mostly fails, and needs no word with the recorder. */
	if (SYSCALL(newfstatat, directory, path, (uint64_t)&file, flags & AT_EMPTY_PATH) < 0)
		return false;

	struct rt_thread *thread = thread_current();

	if (!thread)
		return false;
	copy_path(thread->ring, path ? (const char *)path : "");
	if (gains_privileges(&file, path)) {
		recorder_ask(thread, RT_REQUEST_EXEC_PRIVILEGED);
		return false;
	}
	/* Yama lets the recorder trace only its descendants, which a daemon has ceased to be. */
	if (!rt_state.settings.foreign && SYSCALL(getppid, 0) != rt_state.settings.recorder_pid)
		SYSCALL(prctl, PR_SET_PTRACER, rt_state.settings.recorder_pid);
	if (!recorder_ask(thread, RT_REQUEST_EXEC))
		return false;
	frame->result = (uint64_t)machine_syscall(0, machine_syscall_number(frame), args);
	recorder_ask(thread, RT_REQUEST_EXEC_FAILED);
	return true;
}

/* Programs probe for features with bad pointers. faccessat() tells whether one can be read. */
static bool is_readable(const void *address)
{
	return address && SYSCALL(faccessat, (uint64_t)AT_FDCWD, (uint64_t)address, 0) != -EFAULT;
}

static void before_clone3(const struct clone_args *args, uint64_t size)
{
	if (size >= CLONE_ARGS_SIZE_VER0 && size <= RT_PAGE_BYTES && is_readable(args))
		before_clone(args->flags, args->tls);
}

static void fall_silent(enum rt_request reason)
{
	const struct rt_thread *thread = thread_current();

	if (thread)
		recorder_ask(thread, reason);
	rt_state.settings.is_sandboxed = 1;
	for (size_t i = 0; i < RT_THREAD_COUNT; i++)
		if (rt_threads[i].limit)
			rt_threads[i].limit = 0;
}

static void before_seccomp(bool is_strict, const struct sock_fprog *program)
{
	if (is_strict ||
	    (is_readable(program) && program->len && is_readable(program->filter) &&
	     !sandbox_admits_weft(program->filter, program->len, rt_state.settings.copies_memory)))
		fall_silent(RT_REQUEST_SANDBOXED);
}

static void before_code_change(uint64_t start, uint64_t size)
{
	const uint64_t end = start + size;

	for (uint32_t i = 0; i < rt_state.region_count && i < RT_REGION_COUNT; i++) {
		const struct rt_region *region = &rt_state.regions[i];

		if (!region->undo_count || start >= region->module_end ||
		    end <= region->module_base)
			continue;

		const struct rt_thread *thread = thread_current();

		if (thread)
			recorder_ask_about(thread, RT_REQUEST_CODE_CHANGES, start, end);
		return;
	}
}

/* These are the program's own doing, so they are recorded. */
static int64_t lock_as_program(uint64_t number, uint64_t first, uint64_t second, uint64_t third)
{
	return machine_syscall(0, number, (const uint64_t[6]){ first, second, third });
}

static bool ask_for_mappings(const struct rt_thread *thread, uint64_t from)
{
	return recorder_ask_about(thread, RT_REQUEST_OWN_MAPPINGS, from, 0);
}

/*
 * MCL_CURRENT would pin the rings, and fail if they take the process past its limit. So the
 * program's mappings are locked one by one. As in the kernel's mlockall, one that cannot be filled
 * is no error.
 */
static bool run_mlockall(struct rt_frame *frame)
{
	const uint32_t flags = (uint32_t)ARGUMENT(0);
	const struct rt_thread *thread = thread_current();

	if (!thread || !(flags & MCL_CURRENT) ||
	    (flags & ~(uint32_t)(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)))
		return false;

	const struct rt_mappings *found = (const void *)thread->ring->data;
	const uint64_t mask = signals_block();
	bool is_listed = ask_for_mappings(thread, 0) &&
			 (flags & MCL_FUTURE ? lock_as_program(__NR_mlockall,
							       flags & ~(uint32_t)MCL_CURRENT, 0, 0)
					     : lock_as_program(__NR_munlockall, 0, 0, 0)) == 0;

	while (is_listed && found->count) {
		for (uint64_t i = 0; i < found->count; i++)
			lock_as_program(flags & MCL_ONFAULT ? __NR_mlock2 : __NR_mlock,
					found->ranges[i].start,
					found->ranges[i].end - found->ranges[i].start,
					MLOCK_ONFAULT);
		is_listed = ask_for_mappings(thread, found->ranges[found->count - 1].end);
	}
	signals_restore(mask);
	if (is_listed)
		frame->result = 0;
	return is_listed;
}

bool process_before_syscall(struct rt_frame *frame)
{
	bool done = false;

	switch (recorder_listens() ? (uint32_t)machine_syscall_number(frame) : UINT32_MAX) {
	case __NR_prctl:
		if ((uint32_t)ARGUMENT(0) == PR_SET_SECCOMP)
			before_seccomp(ARGUMENT(1) == SECCOMP_MODE_STRICT,
				       (const struct sock_fprog *)ARGUMENT(2));
		if ((uint32_t)ARGUMENT(0) == PR_SET_TSC && (uint32_t)ARGUMENT(1) == PR_TSC_SIGSEGV)
			fall_silent(RT_REQUEST_CLOCKLESS);
		break;
	case __NR_seccomp:
		/* Strict mode takes no flags, and libseccomp probes with one. */
		if ((uint32_t)ARGUMENT(0) == SECCOMP_SET_MODE_FILTER ||
		    ((uint32_t)ARGUMENT(0) == SECCOMP_SET_MODE_STRICT && !ARGUMENT(1)))
			before_seccomp((uint32_t)ARGUMENT(0) == SECCOMP_SET_MODE_STRICT,
				       (const struct sock_fprog *)ARGUMENT(2));
		break;
	case __NR_madvise:
		if ((uint32_t)ARGUMENT(2) == MADV_DONTNEED ||
		    (uint32_t)ARGUMENT(2) == MADV_DONTNEED_LOCKED)
			before_code_change(ARGUMENT(0), ARGUMENT(1));
		break;
	case __NR_mprotect:
	case __NR_pkey_mprotect:
		if (ARGUMENT(2) & PROT_WRITE)
			before_code_change(ARGUMENT(0), ARGUMENT(1));
		break;
	case __NR_mlockall:
		done = run_mlockall(frame);
		break;
#ifdef __NR_fork
	case __NR_fork:
		before_clone(0, 0);
		break;
	case __NR_vfork:
		before_clone(CLONE_VM | CLONE_VFORK, 0);
		break;
#endif
	case __NR_clone:
		before_clone(ARGUMENT(0), ARGUMENT(MACHINE_CLONE_TLS_ARGUMENT));
		break;
	case __NR_clone3:
		before_clone3((const struct clone_args *)ARGUMENT(0), ARGUMENT(1));
		break;
	case __NR_unshare:
		rt_state.settings.foreign |= !!(ARGUMENT(0) & CLONE_NEWPID);
		break;
	case __NR_setns:
		rt_state.settings.foreign = 1;
		break;
	case __NR_execve:
		done = run_exec(frame, (uint64_t)AT_FDCWD, ARGUMENT(0), 0);
		break;
	case __NR_execveat:
		done = run_exec(frame, ARGUMENT(0), ARGUMENT(1), ARGUMENT(4));
		break;
	default:
		break;
	}
	return done;
}
