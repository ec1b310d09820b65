/* What TCP's and UDP's send and receive calls return, summed by host, process and peer. */
#pragma once

#include "selection.h"

#define SOCK_DGRAM 2
#define PROTOCOL_UDP 17
#define PROTOCOL_MPTCP 262
#define MSG_TRUNC 0x20
#define WOULD_BLOCK 11
#define FIRST_RESTART 512

enum {
	USER_MESSAGE_FLAGS_OFFSET = 48
};

struct msghdr {
	void *msg_name;
	unsigned int msg_flags;
} KERNEL_TYPE;

/* A struct sockaddr_in, or the start of a struct sockaddr_in6. */
struct address {
	__u16 family, port;
	__u32 words[5];
};

struct transfer {
	struct net_key key;
	__u32 flow, is_short;
	__s32 result;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct net_counts);
} net_host SEC(".maps");

struct net_table {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct net_key);
	__type(value, struct net_counts);
} net_processes SEC(".maps"), net_peers SEC(".maps");

/* By task: a transfer whose sender or size shows only when the syscall returns. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct transfer);
} net_pending SEC(".maps");

ROUTINE int add_transfer(struct net_counts *counts, const struct transfer *transfer)
{
	if (!counts || !transfer)
		return 0;

	__u64 *sums = counts->of[transfer->flow % NET_FLOWS];
	const __s32 result = transfer->result;

	if (result == -WOULD_BLOCK) {
		__sync_fetch_and_add(&sums[NET_WOULD_BLOCK], 1);
	} else if (result < 0) {
		__sync_fetch_and_add(&sums[NET_ERRORS], 1);
	} else if (result || transfer->key.is_udp) {
		__sync_fetch_and_add(&sums[NET_BYTES], result);
		__sync_fetch_and_add(&sums[NET_CALLS], 1);
	}
	if (transfer->is_short)
		__sync_fetch_and_add(&sums[NET_SHORT], 1);
	return 0;
}

static __always_inline struct net_counts *counts_in(void *table, const struct net_key *key)
{
	struct net_counts *counts = bpf_map_lookup_elem(table, key);

	if (counts)
		return counts;
	/* The process may be gone before the table is read. */
	if (!bpf_map_update_elem(table, key, &(struct net_counts){ 0 }, BPF_NOEXIST))
		tell_life(bpf_get_current_task_btf()->group_leader, TASKS_NAME, key->pid,
			  bpf_ktime_get_ns());
	counts = bpf_map_lookup_elem(table, key);
	return counts ? counts : bpf_map_lookup_elem(table, &(struct net_key){ 0 });
}

ROUTINE int count_transfer(const struct transfer *transfer)
{
	if (!transfer)
		return 0;

	struct net_key key = { transfer->key.pid };

	if (config.net_scopes >> NET_HOST & 1)
		add_transfer(bpf_map_lookup_elem(&net_host, &(__u32){ 0 }), transfer);
	if (config.net_scopes >> NET_PROCESS & 1)
		add_transfer(counts_in(&net_processes, &key), transfer);
	key = transfer->key;
	if (config.net_scopes >> NET_PEER & 1)
		add_transfer(counts_in(&net_peers, &key), transfer);
	return 0;
}

static __always_inline int describe_transfer(struct transfer *transfer, const struct sock *sock,
					     __u32 receives, __s32 result, __u32 flags)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const __u16 family = sock->__sk_common.skc_family, type = sock->sk_type,
		    protocol = sock->sk_protocol;
	const int is_udp = type == SOCK_DGRAM && protocol == PROTOCOL_UDP;

	*transfer = (struct transfer){
		{ .is_udp = is_udp }, 2 * is_udp + receives, !is_udp && receives && !result, result
	};
	if ((family != AF_INET && family != AF_INET6) ||
	    !(is_udp ||
	      (type == SOCK_STREAM && (protocol == PROTOCOL_TCP || protocol == PROTOCOL_MPTCP))) ||
	    (receives && (flags & (MSG_PEEK | MSG_ERRQUEUE))) || result <= -FIRST_RESTART ||
	    !(config.net_flows >> transfer->flow & 1) || !selects(task, MODULE_NET))
		return 0;
	if (config.net_scopes == 1 << NET_HOST)
		return 1;
	transfer->key.pid = id_of(task->group_leader);
	transfer->key.family = family;
	transfer->key.local_port = sock->__sk_common.skc_num;
	transfer->key.remote_port = sock->__sk_common.skc_dport;
	transfer->key.address[0] = sock->__sk_common.skc_daddr;
	if (family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(transfer->key.address, sizeof(transfer->key.address),
			      &sock->__sk_common.skc_v6_daddr);
	return 1;
}

static __always_inline void set_peer(struct net_key *key, const struct address *address)
{
	if (address->family != AF_INET && address->family != AF_INET6)
		return;
	key->family = address->family;
	key->remote_port = address->port;
	for (int i = 0; i < 4; i++)
		key->address[i] = address->family == AF_INET6 ? address->words[i + 1]
				  : i			      ? 0
							      : address->words[0];
}

/* The tracepoints have no message, so an address is taken from the syscall's own arguments. */
static __always_inline void set_peer_from_syscall(struct net_key *key, const struct pt_regs *regs)
{
	const __u64 number = REGS_SYSCALL(regs);
	struct address address = { 0 };
	__u64 pointer = number == SYSCALL_SENDTO || number == SYSCALL_RECVFROM
				? REGS_SYSCALL_ARGUMENT(regs, 4)
				: 0;

	if (number == SYSCALL_SENDMSG || number == SYSCALL_RECVMSG)
		bpf_probe_read_user(&pointer, sizeof(pointer),
				    (void *)REGS_SYSCALL_ARGUMENT(regs, 1));
	if (!pointer)
		return;
	if (bpf_probe_read_user(&address, sizeof(address), (void *)pointer))
		bpf_probe_read_user(&address, 2 * sizeof(__u32), (void *)pointer);
	set_peer(key, &address);
}

SEC("tp_btf/sock_send_length")
int on_net_send(const __u64 *args)
{
	struct transfer transfer;

	if (!describe_transfer(&transfer, (struct sock *)args[0], 0, args[1], args[2]))
		return 0;
	if (transfer.key.is_udp && (config.net_scopes >> NET_PEER & 1))
		set_peer_from_syscall(&transfer.key, (struct pt_regs *)bpf_task_pt_regs(
							     bpf_get_current_task_btf()));
	count_transfer(&transfer);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int on_net_receive(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const __u64 number = REGS_SYSCALL((struct pt_regs *)bpf_task_pt_regs(task));
	const __u32 key = task->pid;
	struct transfer transfer;

	if (!describe_transfer(&transfer, (struct sock *)args[0], 1, args[1], args[2]))
		return 0;
	if (!config.net_reads_results || !transfer.key.is_udp || transfer.result < 0 ||
	    (number != SYSCALL_RECVFROM && number != SYSCALL_RECVMSG) ||
	    bpf_map_update_elem(&net_pending, &key, &transfer, BPF_NOEXIST))
		count_transfer(&transfer);
	return 0;
}

SEC("tp_btf/sys_exit")
int on_net_result(const __u64 *args)
{
	const struct pt_regs *regs = (struct pt_regs *)args[0];
	const __u64 number = REGS_SYSCALL(regs);
	const __u32 key = bpf_get_current_task_btf()->pid;
	struct transfer *pending = number == SYSCALL_RECVFROM || number == SYSCALL_RECVMSG
					   ? bpf_map_lookup_elem(&net_pending, &key)
					   : NULL;
	__u32 flags = 0;

	if (!pending)
		return 0;
	if (number == SYSCALL_RECVMSG)
		bpf_probe_read_user(&flags, sizeof(flags),
				    (char *)REGS_SYSCALL_ARGUMENT(regs, 1) +
					    USER_MESSAGE_FLAGS_OFFSET);
	pending->is_short = number == SYSCALL_RECVMSG
				    ? (flags & MSG_TRUNC) != 0
				    : (__u64)pending->result > REGS_SYSCALL_ARGUMENT(regs, 2);
	set_peer_from_syscall(&pending->key, regs);
	count_transfer(pending);
	bpf_map_delete_elem(&net_pending, &key);
	return 0;
}

/* The arguments are a socket, a message and a size. For receiving, flags come before the result. */
static __always_inline int count_message(const __u64 *args, __u32 receives)
{
	const struct msghdr *message = (struct msghdr *)args[1];
	struct address address = { 0 };
	struct transfer transfer;

	if (!describe_transfer(&transfer, ((struct socket *)args[0])->sk, receives,
			       args[3 + receives], receives ? args[3] : 0))
		return 0;
	if (transfer.key.is_udp && transfer.result >= 0) {
		transfer.is_short = receives && (message->msg_flags & MSG_TRUNC);
		bpf_probe_read_kernel(&address, sizeof(address), BPF_CORE_READ(message, msg_name));
		set_peer(&transfer.key, &address);
	}
	count_transfer(&transfer);
	return 0;
}

SEC("fexit/inet_sendmsg")
int on_inet_send(const __u64 *args)
{
	return count_message(args, 0);
}

SEC("fexit/inet6_sendmsg")
int on_inet6_send(const __u64 *args)
{
	return count_message(args, 0);
}

SEC("fexit/inet_recvmsg")
int on_inet_receive(const __u64 *args)
{
	return count_message(args, 1);
}

SEC("fexit/inet6_recvmsg")
int on_inet6_receive(const __u64 *args)
{
	return count_message(args, 1);
}

/* sendfile() and splice() took this way before Linux 6.5. */
SEC("fexit/inet_sendpage")
int on_inet_send_page(const __u64 *args)
{
	struct transfer transfer;

	if (describe_transfer(&transfer, ((struct socket *)args[0])->sk, 0, args[5], 0))
		count_transfer(&transfer);
	return 0;
}
