/*
 * Runs a seccomp filter on the syscalls that weft makes inside a process, to learn whether the
 * process would survive them. The runtime asks when a filter is installed, and the recorder when it
 * attaches.
 */
#pragma once

#include <asm/unistd.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline uint32_t sandbox_compute(uint32_t op, uint32_t a, uint32_t b)
{
	switch (op) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return b ? a / b : 0;
	case BPF_OR:
		return a | b;
	case BPF_AND:
		return a & b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << b % 32;
	case BPF_RSH:
		return a >> b % 32;
	default:
		return -a;
	}
}

static inline bool sandbox_compare(uint32_t op, uint32_t a, uint32_t b)
{
	return op == BPF_JEQ   ? a == b
	       : op == BPF_JGT ? a > b
	       : op == BPF_JGE ? a >= b
			       : (a & b) != 0;
}

/* `data` is a struct seccomp_data. */
static inline uint32_t sandbox_verdict(const struct sock_filter *filter, size_t length,
				       const uint32_t data[16])
{
	uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = { 0 };

	for (size_t at = 0; at < length; at++) {
		const struct sock_filter *insn = &filter[at];
		const uint32_t code = insn->code, k = insn->k,
			       operand = BPF_SRC(code) == BPF_X ? x : k;
		const uint32_t loaded = BPF_MODE(code) == BPF_ABS   ? data[k / 4 % 16]
					: BPF_MODE(code) == BPF_MEM ? memory[k % BPF_MEMWORDS]
					: BPF_MODE(code) == BPF_LEN ? sizeof(struct seccomp_data)
								    : k;

		if (BPF_CLASS(code) == BPF_RET)
			return BPF_RVAL(code) == BPF_A ? a : k;
		if (BPF_CLASS(code) == BPF_JMP)
			at += BPF_OP(code) == BPF_JA			  ? k
			      : sandbox_compare(BPF_OP(code), a, operand) ? insn->jt
									  : insn->jf;
		else if (BPF_CLASS(code) == BPF_ALU)
			a = sandbox_compute(BPF_OP(code), a, operand);
		else if (BPF_CLASS(code) == BPF_ST || BPF_CLASS(code) == BPF_STX)
			memory[k % BPF_MEMWORDS] = BPF_CLASS(code) == BPF_ST ? a : x;
		else if (BPF_CLASS(code) == BPF_LD || code == (BPF_MISC | BPF_TXA))
			a = BPF_CLASS(code) == BPF_LD ? loaded : x;
		else
			x = BPF_CLASS(code) == BPF_LDX ? loaded : a;
	}
	return SECCOMP_RET_KILL_PROCESS;
}

static inline bool sandbox_admits_weft(const struct sock_filter *filter, size_t length,
				       bool copies_memory)
{
	/* With the arguments that filters tend to look at. */
	static const struct {
		uint16_t number;
		bool may_fail;
		uint32_t args[4];
	} calls[] = {
		{ __NR_futex, false, { 0, FUTEX_WAIT } },
		{ __NR_futex, false, { 0, FUTEX_WAKE } },
		{ __NR_getpid, false },
		{ __NR_getppid, false },
		{ __NR_gettid, false },
		{ __NR_rt_sigprocmask, false },
		{ __NR_faccessat, true },
		{ __NR_close, true },
		{ __NR_flock, true },
		{ __NR_getxattr, true },
		{ __NR_madvise, true, { 0, 0, MADV_WIPEONFORK } },
		{ __NR_memfd_create, true },
		{ __NR_mmap,
		  true,
		  { 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE } },
		{ __NR_mprotect, true, { 0, 0, PROT_READ | PROT_WRITE } },
		{ __NR_mremap, true, { 0, 0, 0, MREMAP_MAYMOVE } },
		{ __NR_munmap, true },
		{ __NR_newfstatat, true },
		{ __NR_prctl, true, { PR_GET_NAME } },
		{ __NR_prctl, true, { PR_GET_TSC } },
		{ __NR_prctl, true, { PR_SET_PTRACER } },
		{ __NR_process_vm_readv, true }, /* last, since only values need it */
	};

	for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]) - !copies_memory; i++) {
		const uint32_t *args = calls[i].args;
		const uint32_t data[16] = {
			calls[i].number, RT_AUDIT_ARCH, 0, 0, args[0], 0, args[1], 0, args[2], 0,
			args[3]
		};
		const uint32_t action =
			sandbox_verdict(filter, length, data) & SECCOMP_RET_ACTION_FULL;

		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG &&
		    !(action == SECCOMP_RET_ERRNO && calls[i].may_fail))
			return false;
	}
	return true;
}
