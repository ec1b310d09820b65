/* Tells a server's end of a connection from a client's. */
#pragma once

#include "ring.h"

/* The verifier knows the type of a tracepoint's socket, but not of one found by its descriptor. */
#define FIELD(is_typed, pointer, field)                                                            \
	((is_typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

/* An accepted socket has a copy of its listener's backlog, or shares its listener's name. */
static __always_inline int is_accepted(const struct sock *sock, int is_typed)
{
	if (FIELD(is_typed, sock, __sk_common.skc_family) != AF_UNIX)
		return FIELD(is_typed, sock, sk_max_ack_backlog) != 0;

	const struct unix_sock *local = (struct unix_sock *)sock;
	const struct unix_address *name = BPF_CORE_READ(local, addr);

	if (!name)
		return 0;

	const struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(local, peer);

	return BPF_CORE_READ(name, refcnt.refs.counter) > 1 || !BPF_CORE_READ(peer, addr);
}
