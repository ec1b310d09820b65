/*
 * What splice(), sendfile() and TCP_ZEROCOPY_RECEIVE take from a TCP socket, which passes none of
 * the hooks in network.h. Where the kernel allows fexit, its functions tell. Elsewhere a tracepoint
 * gives the socket, and the syscall's end gives the size.
 */
#pragma once

#include "descriptors.h"
#include "network.h"

#define TCP_ZEROCOPY_RECEIVE 35

/* The start of struct tcp_zerocopy_receive. */
struct mapped_receive {
	__u64 address;
	__u32 mapped_bytes, unused[5];
	__s32 copied_bytes;
};

/* By enum net_bypass: when bytes last went that way, and could not be counted. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, NET_BYPASSES);
	__type(key, __u32);
	__type(value, __u64);
} net_bypassed SEC(".maps");

static __always_inline void note_bypass(__u32 way)
{
	bpf_map_update_elem(&net_bypassed, &way, &(__u64){ bpf_ktime_get_ns() }, BPF_ANY);
}

/* Takes the option's value and size, in the program, after a getsockopt() that has succeeded. */
static __always_inline void count_mapped(struct transfer *transfer, __u64 value, __u64 size_at)
{
	const __u64 copied_at = __builtin_offsetof(struct mapped_receive, copied_bytes);
	__u32 size = 0, mapped = 0;
	__s32 copied = 0;

	if (bpf_probe_read_user(&size, sizeof(size), (void *)size_at) ||
	    bpf_probe_read_user(&mapped, sizeof(mapped),
				&((struct mapped_receive *)value)->mapped_bytes) ||
	    (size >= copied_at + sizeof(copied) &&
	     bpf_probe_read_user(&copied, sizeof(copied), (char *)value + copied_at))) {
		note_bypass(NET_MAPPED);
		return;
	}
	transfer->result = mapped + (copied > 0 ? copied : 0);
	transfer->is_short = 0;
	count_transfer(transfer);
}

SEC("fexit/tcp_splice_read")
int on_tcp_exit_splice(const __u64 *args)
{
	struct transfer transfer;

	if (describe_transfer(&transfer, ((struct socket *)args[0])->sk, 1, args[5], 0))
		count_transfer(&transfer);
	return 0;
}

/* The arguments are a socket, a level, an option, its value, its size, and the result. */
SEC("fexit/tcp_getsockopt")
int on_tcp_exit_option(const __u64 *args)
{
	struct transfer transfer;

	if ((__u32)args[1] == PROTOCOL_TCP && (__u32)args[2] == TCP_ZEROCOPY_RECEIVE &&
	    !(__u32)args[5] && describe_transfer(&transfer, (struct sock *)args[0], 1, 0, 0))
		count_mapped(&transfer, args[3], args[4]);
	return 0;
}

static __always_inline int is_behind(const struct sock *sock, __u32 fd)
{
	return BPF_CORE_READ(sock, sk_socket, file) == file_of(fd);
}

/* Every way of taking bytes from TCP comes here, and none says how many. So may an interrupt. */
SEC("tp_btf/tcp_rcv_space_adjust")
int on_tcp_taken(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	const struct sock *sock = (struct sock *)args[0];
	const __u64 number = REGS_SYSCALL(regs), first = REGS_SYSCALL_ARGUMENT(regs, 0),
		    second = REGS_SYSCALL_ARGUMENT(regs, 1);
	const __u32 key = task->pid;
	struct transfer transfer;

	if (IN_32_BIT_SYSCALL(task)) {
		if ((number == SYSCALL_32_SENDFILE || number == SYSCALL_32_SENDFILE64 ||
		     number == SYSCALL_32_SPLICE || number == SYSCALL_32_GETSOCKOPT) &&
		    selects(task, MODULE_NET))
			note_bypass(number == SYSCALL_32_GETSOCKOPT ? NET_MAPPED : NET_SPLICED);
		return 0;
	}
	if ((number == SYSCALL_SENDFILE || number == SYSCALL_SPLICE ||
	     number == SYSCALL_GETSOCKOPT) &&
	    is_behind(sock, number == SYSCALL_SENDFILE ? second : first) &&
	    describe_transfer(&transfer, sock, 1, 0, 0) &&
	    bpf_map_update_elem(&net_pending, &key, &transfer, BPF_ANY))
		note_bypass(number == SYSCALL_GETSOCKOPT ? NET_MAPPED : NET_SPLICED);
	return 0;
}

SEC("tp_btf/sys_exit")
int on_tcp_taken_result(const __u64 *args)
{
	const struct pt_regs *regs = (struct pt_regs *)args[0];
	const __u64 number = REGS_SYSCALL(regs);
	const __s32 result = args[1];

	if (number != SYSCALL_SENDFILE && number != SYSCALL_SPLICE && number != SYSCALL_GETSOCKOPT)
		return 0;

	const __u32 key = bpf_get_current_task_btf()->pid;
	struct transfer *pending = bpf_map_lookup_elem(&net_pending, &key);

	if (!pending)
		return 0;
	pending->result = result;
	pending->is_short = !result;
	if (number == SYSCALL_GETSOCKOPT && !result)
		count_mapped(pending, REGS_SYSCALL_ARGUMENT(regs, 3),
			     REGS_SYSCALL_ARGUMENT(regs, 4));
	else if (number != SYSCALL_GETSOCKOPT && result > -FIRST_RESTART)
		count_transfer(pending);
	bpf_map_delete_elem(&net_pending, &key);
	return 0;
}
