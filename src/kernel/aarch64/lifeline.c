/*
 * Only the kernel can set every register and pc at once, so the code ends with rt_sigreturn, and
 * what it restores is a signal frame.
 */
#include "kernel/lifeline.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "kernel/proc.h"

enum {
	STACK_ALIGNMENT = 16,
	GOROUTINE = 28,
	/* This and the header are those of NT_ARM_SVE. */
	SVE_IS_LIVE = 1,
	STREAMING_VECTORS = 0x40b /* NT_ARM_SSVE */
};

struct sve_header {
	uint32_t bytes, most_bytes;
	uint16_t vector_bytes, most_vector_bytes, flags, reserved;
};

struct signal_frame {
	siginfo_t info;
	ucontext_t context;
};

static const uint32_t code[] = {
	SYSCALL_INSN,
	0xd2800008 | SYS_rt_sigreturn << 5, /* mov x8, rt_sigreturn */
	SYSCALL_INSN,
};

static bool read_set(pid_t tid, uintptr_t set, void *data, size_t size)
{
	return ptrace(PTRACE_GETREGSET, tid, set, &(struct iovec){ data, size }) == 0;
}

static bool save_set(struct lifeline *lifeline, pid_t tid, uintptr_t set)
{
	struct sve_header header;

	if (!read_set(tid, set, &header, sizeof(header)) || !(header.flags & SVE_IS_LIVE))
		return false;

	uint8_t *data = memory_zeroed(header.bytes, 1);

	if (read_set(tid, set, data, header.bytes))
		buffer_put(&lifeline->vectors, data, header.bytes);
	lifeline->vector_set = set;
	free(data);
	return true;
}

/* A syscall ends streaming mode, and discards the predicates and all but 128 bits of each vector.
 */
static void save_vectors(struct lifeline *lifeline, pid_t tid)
{
	lifeline->vectors.size = 0;
	if (!save_set(lifeline, tid, NT_ARM_SVE))
		save_set(lifeline, tid, STREAMING_VECTORS);
}

/* Returns how much of the room the records take, with the empty one that ends them. */
static size_t put_records(uint8_t *room, size_t room_bytes, pid_t tid, const struct buffer *vectors)
{
	struct fpsimd_context plain = { .head = { FPSIMD_MAGIC, sizeof(plain) } };
	struct user_fpsimd_struct found = { 0 };
	size_t size = sizeof(plain);

	read_set(tid, NT_PRFPREG, &found, sizeof(found));
	plain.fpsr = found.fpsr;
	plain.fpcr = found.fpcr;
	memcpy(plain.vregs, found.vregs, sizeof(plain.vregs));
	memcpy(room, &plain, sizeof(plain));
	/* Vectors of up to 512 bits fit. The frame lays them out as ptrace does. */
	if (vectors->size && size + vectors->size + STACK_ALIGNMENT <= room_bytes) {
		const struct sve_header *header = (const void *)vectors->data;
		const struct sve_context wide = { .head = { SVE_MAGIC, header->bytes },
						  .vl = header->vector_bytes };

		memcpy(room + size, vectors->data, vectors->size);
		memcpy(room + size, &wide, sizeof(wide));
		size += vectors->size;
	}
	return size + STACK_ALIGNMENT;
}

/* A goroutine's stack has no room for the frame. The far end of the first thread's stack has. */
static uint64_t find_room(const struct remote *remote, const struct registers *registers,
			  size_t size)
{
	/* The kernel wants a whole frame to fit before the end of user space, a power of two. */
	const uint64_t end = UINT64_C(2) << (63 - __builtin_clzll(registers->stack_pointer | 1));
	const uint64_t below = MIN(registers->stack_pointer - LIFELINE_SPARED_BYTES - size,
				   end - sizeof(struct signal_frame)) &
			       -(uint64_t)STACK_ALIGNMENT;
	uint64_t bounds[2];

	if (remote_read(remote, registers->x[GOROUTINE], bounds, sizeof(bounds)) < 0 ||
	    registers->stack_pointer < bounds[0] || registers->stack_pointer > bounds[1] ||
	    below >= bounds[0])
		return below;

	struct proc_maps maps = { 0 };

	proc_maps_read(&maps, remote->pid);

	const struct mapping *stack = proc_maps_named(&maps, "[stack]");
	const uint64_t start = stack ? stack->start : 0;

	proc_maps_free(&maps);
	return start;
}

static uint64_t write_frame(const struct lifeline *lifeline, const struct remote *remote, pid_t tid,
			    uint64_t signal_mask, struct registers own)
{
	/* With flags that make no sense, the kernel leaves the signal stack as it is. */
	struct signal_frame frame = { .context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE };
	mcontext_t *machine = &frame.context.uc_mcontext;

	/* rt_sigreturn ends what restart_syscall would go on with, so the call starts afresh. */
	if (registers_show_restart(&own))
		own.result = (uint64_t)-ERESTARTSYS;
	own = registers_to_resume(&own);
	memcpy(&frame.context.uc_sigmask, &signal_mask, sizeof(signal_mask));
	memcpy(machine->regs, &own, sizeof(machine->regs));
	machine->sp = own.stack_pointer;
	machine->pc = own.pc;
	machine->pstate = own.state;

	const size_t size = offsetof(struct signal_frame, context.uc_mcontext.__reserved) +
			    put_records(machine->__reserved, sizeof(machine->__reserved), tid,
					&lifeline->vectors);
	const uint64_t address = find_room(remote, &own, size);

	return remote_write(remote, address, &frame, size) == 0 ? address : 0;
}

int lifeline_prepare(struct lifeline *lifeline, const struct remote *remote, pid_t tid,
		     uint64_t signal_mask, struct registers *registers)
{
	if (!lifeline->address)
		lifeline_place(lifeline, remote, code, sizeof(code));
	save_vectors(lifeline, tid);

	const uint64_t frame = lifeline->planted_bytes
				       ? write_frame(lifeline, remote, tid, signal_mask, *registers)
				       : 0;

	if (frame)
		registers->stack_pointer = frame;
	registers->pc = lifeline->address;
	return lifeline->address ? 0 : -ENOEXEC;
}

void lifeline_finish(const struct lifeline *lifeline, pid_t tid)
{
	if (lifeline->vectors.size)
		ptrace(PTRACE_SETREGSET, tid, lifeline->vector_set,
		       &(struct iovec){ lifeline->vectors.data, lifeline->vectors.size });
}
