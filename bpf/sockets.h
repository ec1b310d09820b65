/*
 * What is known of each stream socket between its transfers: when data came, and who uses it. A
 * socket has the slot that its address picks. It may lose that to another, and then only some times
 * are unknown.
 */
#pragma once

#include "file_path.h"
#include "socket_sides.h"
#include "targets.h"

#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_SYN_RECV 3
#define TCP_LISTEN 10

struct socket_slot {
	__u64 sock;
	__u64 opened_ns;	 /* of connect(), or of its arrival in the accept queue; or 0 */
	__u64 first_ns, last_ns; /* when the oldest unread data came, and the newest */
	__u32 sequence;		 /* in TCP, of the first byte that came at first_ns */
	__u32 tid;		 /* of the followed task that used it last; or 0 */
	__u32 turn_bytes, sends; /* since the direction last changed; and that direction */
	__u64 apart[2];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct socket_slot);
} socket_slots SEC(".maps");

/* The verifier allows no arithmetic on a pointer, but forgets the type of one that was copied. */
static __always_inline __u64 pointer_bits(const void *pointer)
{
	__u64 bits = 0;

	bpf_probe_read_kernel(&bits, sizeof(bits), &pointer);
	return bits;
}

/* It may be another socket's. */
static __always_inline struct socket_slot *slot_at(__u64 address)
{
	const __u32 index = (address * 0x9e3779b97f4a7c15 >> 40) & (config.socket_slots - 1);

	return bpf_map_lookup_elem(&socket_slots, &index);
}

static __always_inline int is_internet(__u16 family)
{
	return family == AF_INET || family == AF_INET6;
}

static __always_inline __u32 read_sequence(const struct sock *sock)
{
	return BPF_CORE_READ((struct tcp_sock *)sock, copied_seq);
}

/* A Unix socket tells of its data after a reader may have taken it. */
static __always_inline int note_arrival(const struct sock *sock)
{
	const __u16 family = sock->__sk_common.skc_family;
	const int is_tcp = is_internet(family) && sock->sk_protocol == PROTOCOL_TCP;
	const __u64 address = pointer_bits(sock);

	if (sock->sk_type != SOCK_STREAM || sock->__sk_common.skc_state == TCP_LISTEN ||
	    !(is_tcp || (family == AF_UNIX && sock->sk_receive_queue.qlen)))
		return 0;

	struct socket_slot *slot = slot_at(address);

	if (!slot || (slot->sock != address && !is_accepted(sock, 1)))
		return 0;
	if (slot->sock != address)
		*slot = (struct socket_slot){ address };

	const __u32 sequence = is_tcp ? read_sequence(sock) : 0;

	slot->last_ns = bpf_ktime_get_ns();
	if (!slot->first_ns ||
	    (is_tcp ? slot->sequence != sequence : sock->sk_receive_queue.qlen == 1)) {
		slot->first_ns = slot->last_ns;
		slot->sequence = sequence;
	}
	return 0;
}

SEC("tp_btf/sk_data_ready")
int on_socket_data(const __u64 *args)
{
	return note_arrival((struct sock *)args[0]);
}

/* Before Linux 6.3. A segment's control block starts with its first sequence number and its end. */
SEC("tp_btf/tcp_probe")
int on_old_socket_data(const __u64 *args)
{
	__u32 sequences[2] = { 0 };

	bpf_core_read(sequences, sizeof(sequences), &((struct sk_buff *)args[1])->cb);
	return sequences[0] == sequences[1] ? 0 : note_arrival((struct sock *)args[0]);
}

SEC("tp_btf/inet_sock_set_state")
int on_connection_state(const __u64 *args)
{
	const __u32 before = args[1], after = args[2];
	const __u64 address = pointer_bits((struct sock *)args[0]);
	struct socket_slot *slot =
		after == TCP_SYN_SENT || after == TCP_ESTABLISHED ? slot_at(address) : NULL;

	if (!slot)
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();
	const __u32 tid = after == TCP_SYN_SENT ? id_of(bpf_get_current_task_btf()) : 0;

	if (before == TCP_SYN_RECV)
		*slot = (struct socket_slot){ address, now_ns, .last_ns = now_ns };
	else if (after == TCP_SYN_SENT && state_of(tid))
		*slot = (struct socket_slot){ address, now_ns, .tid = tid };
	else if (slot->sock == address && after == TCP_SYN_SENT)
		slot->sock = 0;
	else if (slot->sock == address)
		slot->last_ns = now_ns;
	return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int on_connection_retransmit(const __u64 *args)
{
	const struct sock *sock = (struct sock *)args[0];
	const __u64 address = pointer_bits(sock);
	const struct socket_slot *slot = slot_at(address);

	if (!slot || slot->sock != address || !slot->tid || !state_of(slot->tid))
		return 0;

	struct tasks_cause record = { .cause = CAUSE_RETRANSMIT };

	begin(&record.head, TASKS_CAUSE, slot->tid, bpf_ktime_get_ns());
	note_peer(&record.file, &sock->__sk_common);
	submit(&record, sizeof(record), TASKS_CAUSE);
	return 0;
}
