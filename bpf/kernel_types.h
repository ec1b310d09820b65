/* The few kernel fields that the programs read. CO-RE finds them in the running kernel. */
#pragma once

#include <linux/types.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define PF_EXITING 4
#define PF_KTHREAD 0x200000

#ifdef __aarch64__
#include "aarch64/frames.h"
#include "aarch64/machine.h"
#else
#include "x86_64/frames.h"
#include "x86_64/machine.h"
#endif

struct proc_ns_operations {
	const char *name;
} KERNEL_TYPE;

struct ns_common {
	const struct proc_ns_operations *ops;
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_TYPE;

struct qstr {
	__u32 len;
	const unsigned char *name;
} KERNEL_TYPE;

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
} KERNEL_TYPE;

struct super_block {
	unsigned long s_magic;
	__u32 s_dev;
} KERNEL_TYPE;

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	void *i_private;
} KERNEL_TYPE;

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
} KERNEL_TYPE;

struct vfsmount {
	struct dentry *mnt_root;
} KERNEL_TYPE;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
} KERNEL_TYPE;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} KERNEL_TYPE;

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
} KERNEL_TYPE;

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
} KERNEL_TYPE;

struct files_struct {
	struct fdtable *fdt;
} KERNEL_TYPE;

struct fs_struct {
	struct path root;
} KERNEL_TYPE;

struct mm_struct {
	unsigned long start_code, start_brk, start_stack, arg_start, arg_end;
} KERNEL_TYPE;

typedef struct {
	__u32 val;
} KERNEL_TYPE kuid_t;

struct cred {
	kuid_t uid, euid;
} KERNEL_TYPE;

struct sched_entity {
	__u64 sum_exec_runtime;
} KERNEL_TYPE;

typedef struct {
	int counter;
} KERNEL_TYPE atomic_t;

struct signal_struct {
	atomic_t live;
	struct task_struct *group_exec_task;
} KERNEL_TYPE;

struct cfs_bandwidth {
	__u64 throttled_time;
} KERNEL_TYPE;

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
} KERNEL_TYPE;

enum cgroup_subsys_id {
	memory_cgrp_id
};

struct css_set {
	void *subsys[1];
} KERNEL_TYPE;

typedef struct {
	long counter;
} KERNEL_TYPE atomic_long_t;

struct page_counter {
	atomic_long_t usage;
	unsigned long high;
} KERNEL_TYPE;

struct mem_cgroup {
	struct page_counter memory;
} KERNEL_TYPE;

struct task_struct {
	struct thread_info thread_info;
	void *stack;
	unsigned int flags;
	int pid, exit_code, prio;
	unsigned long nvcsw, nivcsw;
	struct task_struct *real_parent, *parent, *group_leader;
	struct pid *thread_pid;
	const struct cred *real_cred;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct sched_entity se;
	struct task_group *sched_task_group;
	struct css_set *cgroups;
	void *reclaim_state;
	unsigned int in_iowait : 1;
	int nr_dirtied, nr_dirtied_pause;
	unsigned long dirty_paused_when;
	char comm[16];
	struct thread_struct thread;
} KERNEL_TYPE;

struct linux_binprm {
	const char *filename, *interp;
	struct file *file;
} KERNEL_TYPE;

struct list_head {
	struct list_head *next;
} KERNEL_TYPE;

struct eventpoll {
	struct list_head rdllist;
} KERNEL_TYPE;

struct epoll_filefd {
	struct file *file;
} KERNEL_TYPE;

struct epitem {
	struct list_head rdllink;
	struct epoll_filefd ffd;
} KERNEL_TYPE;

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define PROTOCOL_TCP 6
#define MSG_PEEK 2
#define MSG_ERRQUEUE 0x2000

struct in6_addr {
	__u32 words[4];
};

struct sock_common {
	__u32 skc_daddr;
	__u16 skc_dport, skc_num, skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr;
} KERNEL_TYPE;

struct sk_buff {
	char cb[48];
} KERNEL_TYPE;

struct sk_buff_head {
	__u32 qlen;
} KERNEL_TYPE;

struct sock {
	struct sock_common __sk_common;
	struct socket *sk_socket;
	struct sk_buff_head sk_receive_queue;
	struct pid *sk_peer_pid;
	__u32 sk_max_ack_backlog;
	__u16 sk_type, sk_protocol;
} KERNEL_TYPE;

struct tcp_sock {
	__u32 copied_seq;
} KERNEL_TYPE;

typedef struct refcount_struct {
	atomic_t refs;
} KERNEL_TYPE refcount_t;

struct sockaddr_un {
	__u16 sun_family;
} KERNEL_TYPE;

struct unix_address {
	refcount_t refcnt;
	int len;
	struct sockaddr_un name[];
} KERNEL_TYPE;

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
} KERNEL_TYPE;

struct socket {
	struct file *file;
	struct sock *sk;
} KERNEL_TYPE;

struct socket_alloc {
	struct socket socket;
	struct inode vfs_inode;
} KERNEL_TYPE;

struct hw_perf_event {
	__u64 interrupts; /* all ones while it is throttled */
} KERNEL_TYPE;

struct perf_event {
	struct hw_perf_event hw;
	struct perf_event *parent;
	__u64 bpf_cookie;
} KERNEL_TYPE;

struct bpf_perf_event_data_kern {
	struct perf_event *event;
} KERNEL_TYPE;
