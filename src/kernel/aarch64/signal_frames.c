#include "kernel/aarch64/signal_frames.h"

#include <signal.h>
#include <stddef.h>
#include <sys/auxv.h>

#include "base/memory.h"
#include "base/page.h"
#include "kernel/lifeline.h"
#include "kernel/seccomp.h"

/* A frame has x0 to x30, sp and pc in the same order. */
static bool lies_below(const struct remote *remote, uint64_t top, const struct registers *registers)
{
	const size_t size = getauxval(AT_MINSIGSTKSZ) + page_bytes();
	uint8_t *stack = memory_zeroed(size, 1);

	/* The stack may end sooner. */
	for (uint64_t end = top, start; end > top - size; end = start) {
		start = MAX(page_start(end - 1), top - size);
		if (remote_read(remote, start, stack + size - (top - start), end - start) < 0)
			break;
	}

	const bool is_there = memmem(stack, size, registers, offsetof(struct registers, state));

	free(stack);
	return is_there;
}

/* Only the thread itself can tell. */
static bool read_signal_stack(const struct remote *remote, pid_t tid,
			      const struct registers *registers, stack_t *stack)
{
	const uint64_t answer = registers->stack_pointer - LIFELINE_SPARED_BYTES;

	return remote->syscall &&
	       seccomp_allows(tid, false, SYS_sigaltstack, (uint64_t[6]){ 0, answer }) &&
	       REMOTE_SYSCALL(remote, sigaltstack, 0, answer) == 0 &&
	       remote_read(remote, answer, stack, sizeof(*stack)) == 0;
}

bool signal_frames_may_hold(const struct remote *remote, pid_t tid,
			    const struct registers *registers)
{
	stack_t stack;

	return lies_below(remote, registers->stack_pointer, registers) ||
	       !read_signal_stack(remote, tid, registers, &stack) ||
	       (!(stack.ss_flags & SS_DISABLE) &&
		lies_below(remote, (uintptr_t)stack.ss_sp + stack.ss_size, registers));
}
