#include "kernel/lifeline.h"

#include <signal.h>

#include "base/file.h"
#include "kernel/proc.h"

enum {
	SEARCH_BYTES = 8192
};

/* clang-format off */
static const uint8_t code[] = {
	0x0f, 0x05,				/* syscall */
	0xb8, SYS_rt_sigprocmask, 0, 0, 0,	/* mov $rt_sigprocmask, %eax */
	0xbf, SIG_SETMASK, 0, 0, 0,		/* mov $SIG_SETMASK, %edi */
	0x48, 0x89, 0xe6,			/* mov %rsp, %rsi */
	0x31, 0xd2,				/* xor %edx, %edx */
	0x41, 0xba, 8, 0, 0, 0,			/* mov $8, %r10d */
	0x0f, 0x05,				/* syscall */
	0x58, 0x58, 0x59, 0x5a, 0x5e, 0x5f,	/* pop the mask; rax, rcx, rdx, rsi, rdi */
	0x41, 0x58, 0x41, 0x59, 0x41, 0x5a,	/* pop r8, r9, r10 */
	0x41, 0x5b, 0x41, 0x5c, 0x9d,		/* pop r11, r12, the flags */
	0xc2, RED_ZONE_BYTES, 0,		/* ret $128 */
};
/* clang-format on */

static const uint8_t zeroes[LIFELINE_BYTES];

static uint64_t find_in(const struct remote *remote, const struct mapping *mapping)
{
	uint8_t bytes[SEARCH_BYTES];

	for (uint64_t at = mapping->start; at < mapping->end; at += sizeof(bytes)) {
		const size_t size = MIN(sizeof(bytes), mapping->end - at);
		const uint8_t *hit = remote_read(remote, at, bytes, size) == 0
					     ? memmem(bytes, size, code, 2)
					     : NULL;

		if (hit)
			return at + (uint64_t)(hit - bytes);
	}
	return 0;
}

static void place(struct lifeline *lifeline, const struct remote *remote)
{
	struct proc_maps maps = { 0 };
	uint8_t end[LIFELINE_BYTES];

	proc_maps_read(&maps, remote->pid);

	const struct mapping *vdso = proc_maps_named(&maps, "[vdso]");

	/* A recorder that was killed may have left its own there. */
	lifeline->is_planted =
		vdso && remote_read(remote, vdso->end - sizeof(end), end, sizeof(end)) == 0 &&
		(memcmp(end, zeroes, sizeof(end)) == 0 ||
		 memcmp(end + sizeof(end) - sizeof(code), code, sizeof(code)) == 0) &&
		file_write_at(remote->memory_fd, code, sizeof(code), vdso->end - sizeof(code)) == 0;
	if (lifeline->is_planted)
		lifeline->address = vdso->end - sizeof(code);
	ARRAY_EACH(mapping, maps.mappings)
		if (!lifeline->address && mapping->is_private_code)
			lifeline->address = find_in(remote, mapping);
	proc_maps_free(&maps);
}

int lifeline_prepare(struct lifeline *lifeline, const struct remote *remote, uint64_t signal_mask,
		     struct registers *registers)
{
	const struct registers *r = registers;
	const bool restarts = registers_show_restart(r);
	const uint64_t number =
		(int64_t)r->result == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : r->syscall;
	const uint64_t saved[] = { signal_mask,
				   restarts ? number : r->result,
				   r->rcx,
				   r->rdx,
				   r->rsi,
				   r->rdi,
				   r->r8,
				   r->r9,
				   r->r10,
				   r->r11,
				   r->r12,
				   r->eflags,
				   restarts ? r->pc - SYSCALL_BYTES : r->pc };
	const uint64_t block = r->stack_pointer - RED_ZONE_BYTES - sizeof(saved);

	if (!lifeline->address)
		place(lifeline, remote);
	if (lifeline->is_planted && remote_write(remote, block, saved, sizeof(saved)) == 0)
		registers->stack_pointer = block;
	registers->pc = lifeline->address;
	return lifeline->address ? 0 : -ENOEXEC;
}

void lifeline_remove(struct lifeline *lifeline, const struct remote *remote)
{
	if (lifeline->is_planted)
		file_write_at(remote->memory_fd, zeroes, sizeof(code), lifeline->address);
	*lifeline = (struct lifeline){ 0 };
}
