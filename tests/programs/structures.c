/*
 * Makes syscalls that take structs, and prints how `weft trace` must show each. "*" is anything.
 * What the kernel writes is printed through libc's own types.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define SHOWS(...) (printf(__VA_ARGS__), putchar('\n'))

static void ask_about_self(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { { 1 << CAP_KILL }, { 0, 1 << (CAP_BPF - 32) } };
	struct sysinfo system;
	struct rusage usage;
	struct tms ticks;
	cpu_set_t cpus;
	const int cpu = sched_getcpu();
	long now;

	syscall(SYS_sysinfo, &system);
	SHOWS("sysinfo(info: { .uptime: %ld, .totalram: %lu, .freeram: %lu, *, .procs: %d, "
	      ".mem_unit: %u }) = 0",
	      system.uptime, system.totalram, system.freeram, system.procs, system.mem_unit);
	syscall(SYS_getrusage, RUSAGE_SELF, &usage);
	SHOWS("getrusage(who: SELF, ru: { *, .ru_utime.tv_usec: %ld, *, .ru_stime.tv_usec: %ld, "
	      ".ru_maxrss: %ld }) = 0",
	      usage.ru_utime.tv_usec, usage.ru_stime.tv_usec, usage.ru_maxrss);
	times(&ticks);
	SHOWS("times(tbuf: { .tms_utime: %ld, .tms_stime: %ld, .tms_cutime: 0, *", ticks.tms_utime,
	      ticks.tms_stime);
#ifdef SYS_time
	syscall(SYS_time, &now);
	SHOWS("time(tloc: [%ld]) = %ld", now, now);
#endif
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	CPU_SET(1000, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	SHOWS("sched_setaffinity(len: 128, user_mask_ptr: [%d 1000]) = 0", cpu);
	/* Only the bytes that the kernel says it wrote may show. */
	memset(&cpus, 0xff, sizeof(cpus));
	syscall(SYS_sched_getaffinity, 0, sizeof(cpus), &cpus);
	SHOWS("sched_getaffinity(len: 128, user_mask_ptr: [%d]) = *", cpu);
	syscall(SYS_capset, &header, sets);
	SHOWS("capset(header: { .version: 0x20080522, .pid: 0 }, data: { .effective: [CAP_KILL], "
	      ".permitted: [CAP_BPF], .inheritable: [] }) = -1 EPERM *");
	prctl(PR_SET_VMA, 0, 0, 4096, "arena");
	SHOWS("prctl(option: SET_VMA, arg2: 0, arg4: 4096, arg5: \"arena\") = *");
}

static void do_nothing(int number)
{
	(void)number;
}

static void use_signals(void)
{
	static char memory[1 << 16];
	struct timespec left;
	sigset_t set;
	siginfo_t info;
	int timer;

	sigaltstack(&(stack_t){ memory, 0, sizeof(memory) }, NULL);
	SHOWS("sigaltstack(uss: { .ss_sp: %p, .ss_flags: 0, .ss_size: 65536 }) = 0",
	      (void *)memory);
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	sigqueue(getpid(), SIGUSR1, (union sigval){ 0x2a });
	sigwaitinfo(&set, &info);
	SHOWS("rt_sigtimedwait*uinfo: { .si_signo: SIGUSR1, .si_code: SI_QUEUE, .si_pid: %d, "
	      ".si_uid: %d, .si_int: 0x2a }*",
	      getpid(), getuid());
	pselect(0, NULL, NULL, NULL, &(struct timespec){ 0 }, &set);
	SHOWS("pselect6*, sig: { .sigmask: [USR1], .sigsetsize: 8 }) = 0 (Timeout)");
	syscall(SYS_timer_create, CLOCK_MONOTONIC,
		&(struct sigevent){ { 7 }, SIGUSR2, SIGEV_SIGNAL }, &timer);
	SHOWS("timer_create(*{ .sigev_value: 0x7, .sigev_signo: SIGUSR2, .sigev_notify: "
	      "SIGEV_SIGNAL }, *");
	signal(SIGALRM, do_nothing);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 20000 }, { 0, 20000 } }, NULL);
	syscall(SYS_nanosleep, &(struct timespec){ 100 }, &left);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	SHOWS("nanosleep(*rmtp: { .tv_sec: %ld, .tv_nsec: %ld }*", left.tv_sec, left.tv_nsec);
	syscall(SYS_nanosleep, &(struct timespec){ 0, 1 }, &left);
	SHOWS("nanosleep(rqtp: { .tv_sec: 0, .tv_nsec: 1 }, rmtp: %p) = 0", (void *)&left);
}

static void wait_for_children(void)
{
	struct rusage usage;
	siginfo_t info;
	int ends[2], written;

	pipe(ends);

	const pid_t child =
		(pid_t)syscall(SYS_clone, CLONE_PARENT_SETTID | SIGCHLD, 0, &written, 0, 0);

	if (!child)
		_exit((int)read(ends[0], &written, 1) + 6);
	SHOWS("clone(clone_flags: PARENT_SETTID|SIGCHLD, parent_tidptr: [%d]) = %d*", child, child);
	syscall(SYS_wait4, child, NULL, WNOHANG, &usage);
	SHOWS("wait4(upid: %d*, ru: %p) = 0", child, (void *)&usage);
	syscall(SYS_waitid, P_PID, child, &info, WEXITED | WNOHANG, &usage);
	SHOWS("waitid(*infop: { .si_signo: 0 }, *, ru: %p) = 0", (void *)&usage);
	write(ends[1], "x", 1);
	syscall(SYS_waitid, P_PID, child, &info, WEXITED, &usage);
	SHOWS("waitid(*{ .si_signo: SIGCHLD, .si_code: CLD_EXITED, .si_pid: %d, *, .si_status: 7 "
	      "}*.ru_maxrss: %ld }*",
	      child, usage.ru_maxrss);
}

static void send_messages(void)
{
	union {
		struct cmsghdr head;
		char bytes[CMSG_SPACE(2 * sizeof(int))];
	} control = { { CMSG_LEN(2 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	char first[8] = "unread!", second[2];
	struct mmsghdr sent[5] = { { { NULL, 0, &(struct iovec){ "one", 3 }, 1, &control,
				       sizeof(control) } } },
		       received[3] = { { { NULL, 0, &(struct iovec){ first, 8 }, 1, &control,
					   sizeof(control) } },
				       { { NULL, 0, &(struct iovec){ second, 2 }, 1 } } };
	int ends[2], passed[2] = { 1, 2 };

	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	syscall(SYS_recvmsg, ends[1], &(struct msghdr){ first, 8 }, MSG_DONTWAIT);
	SHOWS("recvmsg(*, msg: { .msg_namelen: 8 }, flags: DONTWAIT) = -1 EAGAIN *");
	memcpy(CMSG_DATA(&control.head), passed, sizeof(passed));
	for (int i = 1; i < 5; i++)
		sent[i].msg_hdr = (struct msghdr){ NULL, 0, sent[0].msg_hdr.msg_iov, 1 };
	syscall(SYS_sendmmsg, ends[0], sent, 5, 0);
	SHOWS("sendmmsg(*[{ .msg_hdr: { .msg_iov: [{ .iov_base: \"one\", .iov_len: 3 }], "
	      ".msg_control: "
	      "[{ .cmsg_len: %zu, .cmsg_level: SOL_SOCKET, .cmsg_type: SCM_RIGHTS, .cmsg_data: [1, "
	      "2] }], "
	      ".msg_controllen: %zu }, .msg_len: 3 }, *, ...], vlen: 5) = 5",
	      control.head.cmsg_len, sizeof(control));
	syscall(SYS_recvmmsg, ends[1], received, 2, 0, NULL);
	memcpy(passed, CMSG_DATA(&control.head), sizeof(passed));
	SHOWS("recvmmsg(*\"one\", .iov_len: 8 }], *.cmsg_data: [%d, %d] }]*\"on\", .iov_len: 2 }], "
	      ".msg_controllen: 0, .msg_flags: MSG_TRUNC }, .msg_len: 2 }], vlen: 2) = 2",
	      passed[0], passed[1]);
	syscall(SYS_getsockopt, ends[0], SOL_SOCKET, SO_PEERCRED, &(struct ucred){ 0 },
		&(int){ 12 });
	SHOWS("getsockopt(*optval: { .pid: %d, .uid: %d, .gid: %d }, optlen: [12]) = 0", getpid(),
	      getuid(), getgid());
}

static void set_options(void)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct ifreq request = { .ifr_name = "lo" };
	struct tcp_info state;

	syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 5 }, 8);
	SHOWS("setsockopt(*optname: LINGER, optval: { .l_onoff: 1, .l_linger: 5 }, optlen: 8) = 0");
	syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 2, 3 },
		sizeof(struct timeval));
	SHOWS("setsockopt(*optname: RCVTIMEO, optval: { .tv_sec: 2, .tv_usec: 3 }, *");
	syscall(SYS_getsockopt, fd, SOL_TCP, TCP_INFO, &state, &(int){ sizeof(state) });
	SHOWS("getsockopt(*{ .tcpi_state: TCP_CLOSE, .tcpi_snd_mss: %u, *, .tcpi_snd_cwnd: %u, *",
	      state.tcpi_snd_mss, state.tcpi_snd_cwnd);
	syscall(SYS_getpeername, fd, &request, &(int){ 40 });
	SHOWS("getpeername(*usockaddr: %p, usockaddr_len: [40]) = -1 ENOTCONN *", (void *)&request);
	ioctl(fd, SIOCGIFMTU, &request);
	SHOWS("ioctl(*SIOCGIFMTU, arg: { .ifr_name: \"lo\", .ifr_ifru: %d }) = 0", request.ifr_mtu);
	/* The kernel's struct termios starts as libc's does. */
	ioctl(fd, TCSETS,
	      &(struct termios){ ICRNL, OPOST | ONLCR, B9600 | CS8 | CREAD, ISIG | ECHO });
	SHOWS("ioctl(*TCSETS, arg: { .c_iflag: ICRNL, .c_oflag: OPOST|ONLCR, .c_cflag: "
	      "B9600|CS8|CREAD, "
	      ".c_lflag: ISIG|ECHO }) = -1 *");
}

static void use_memory(void)
{
	char *pages =
		mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned char resident[8] = { 9, 9, 9 };
	int *last = (int *)(pages + 2 * 4096) - 1;

	munmap(pages + 2 * 4096, 4096);
	*last = 0;
	mincore(pages, 4097, resident);
	SHOWS("mincore(*len: 4097, vec: [%d, 1]) = 0", resident[0]);
	ioctl(0, FIONBIO, last);
	SHOWS("ioctl(*FIONBIO, arg: [0]) = 0");
#ifdef SYS_utimes
	syscall(SYS_utimes, "none", (struct timeval[]){ { 1, 2 }, { 3, 4 } });
	SHOWS("utimes(*[{ .tv_sec: 1, .tv_usec: 2 }, { .tv_sec: 3, .tv_usec: 4 }]) = -1 ENOENT *");
#endif
}

#ifdef SYS_semop
static void use_wide_calls(void)
{
	const int id = shmget(IPC_PRIVATE, 12345, 0640);
	struct shmid_ds segment;

	shmctl(id, IPC_STAT, &segment);
	shmctl(id, IPC_RMID, NULL);
	SHOWS("shmctl(*.mode: 0640, .shm_segsz: 12345, .shm_cpid: %d, .shm_nattch: 0 }) = 0",
	      getpid());
	syscall(SYS_semop, -1, &(struct sembuf){ 2, -1, SEM_UNDO }, 1);
	SHOWS("semop(*[{ .sem_num: 2, .sem_op: -1, .sem_flg: SEM_UNDO }], nsops: 1) = -1 *");
	syscall(SYS_setgroups, 2, (gid_t[]){ 5, 6, 7 });
	SHOWS("setgroups(gidsetsize: 2, grouplist: [5, 6]) = *");
}
#endif

int main(void)
{
	ask_about_self();
	use_signals();
	wait_for_children();
	send_messages();
	set_options();
	use_memory();
#ifdef SYS_semop
	use_wide_calls();
#endif
}
