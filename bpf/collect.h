/* What the collector shares with its BPF programs. */
#pragma once

#include "tasks.h"

#define COLLECT_NAME_BYTES 256
#define COLLECT_WAIT_FRAMES 12

enum collect_module {
	MODULE_TRACKER,
	MODULE_CPU,
	MODULE_PROFILER,
	MODULE_SCHED,
	MODULE_NET,
	MODULE_BLOCK,
	MODULE_COUNTERS,
	MODULE_COUNT,
};

/* A process has a bit for each module whose filter it matches, and this one if it is the command's.
 */
#define SELECTED_IN_SCOPE (1 << MODULE_COUNT)

struct collect_selection {
	__u64 bits, since_ns;
};

struct collect_file {
	__u64 device, inode;
};

struct collect_settings {
	__u32 pid_namespace;
	__u32 modules;		    /* a bit for each that is on */
	__u32 needed[MODULE_COUNT]; /* the bits that a process must have */
	__u32 has_names;
	__u32 net_flows, net_scopes; /* a bit for each */
	__u32 net_reads_results; /* of UDP's receiving syscalls, for what the tracepoint lacks */
	__u32 net_sees_splices;	 /* by fexit */
	__u32 block_operations, block_device_limit, block_adds_devices, block_sample_every;
	__u64 block_shortest_ns;
};

struct collect_wait {
	struct tasks_off_cpu off_cpu;
	__u64 frames[COLLECT_WAIT_FRAMES];
};

struct collect_usage {
	__u64 base_ns, runtime_ns;     /* by the scheduler's count: when first seen, and since */
	__u64 running_ns;	       /* since when; or 0 */
	__u64 kernel_ns, in_kernel_ns; /* the second is since when, if it runs in a syscall */
	__u64 samples, kernel_samples; /* in place of those two, where syscalls are not timed */
	__u32 tid, pid;
	__u32 is_in_syscall, has_ended;
	char name[TASKS_NAME_BYTES];
};

enum net_flow {
	NET_TCP_SEND,
	NET_TCP_RECEIVE,
	NET_UDP_SEND,
	NET_UDP_RECEIVE,
	NET_FLOWS
};

enum net_scope {
	NET_HOST,
	NET_PROCESS,
	NET_PEER
};

enum net_sum {
	NET_BYTES,
	NET_CALLS,
	NET_SHORT, /* the end of a stream, or a datagram that was cut */
	NET_ERRORS,
	NET_WOULD_BLOCK,
	NET_SUMS
};

/* Ways of receiving whose bytes cannot always be counted. */
enum net_bypass {
	NET_SPLICED,
	NET_MAPPED,
	NET_BYPASSES
};

struct net_counts {
	__u64 of[NET_FLOWS][NET_SUMS];
};

/* A process's key has only the pid. That of all zeroes takes what finds no room. */
struct net_key {
	__u32 pid;
	__u16 local_port, remote_port;
	__u16 is_udp, family;
	__u32 address[4];
};

/* Sixteen buckets for each power of two, of units of 64 ns. */
#define BLOCK_UNIT_BITS 6
#define BLOCK_STEP_BITS 4
#define BLOCK_BUCKETS 464

struct block_sums {
	__u64 bytes, requests, errors, service_ns, total_ns;
	__u32 service[BLOCK_BUCKETS], total[BLOCK_BUCKETS];
};

/*
 * A level and its integral over time share a word, so that both change at once. The level is in the
 * low bits. The rest has the times at which it fell, less those at which it rose.
 */
#define BLOCK_LEVEL_BITS 20

struct block_gauge {
	__u64 level, is_above_zero;
	__u64 most; /* the recorder resets it */
};

struct block_disk {
	__u64 device; /* the major number, then 20 bits of minor; 0 for a free slot */
	__u64 requeues, lost_requests, timeline_drops, attempts;
	struct block_gauge issued, queued;
	struct block_sums of[BLOCK_OPERATIONS];
};

/* It is also the record of the timeline. */
struct block_request {
	__u64 first_ns, issued_ns, service_ns, end_ns, sector;
	__u32 tid, pid, bytes, slot;
	__u8 operation, state, status, counts;
	char name[TASKS_NAME_BYTES];
};
