/*
 * Makes the syscalls whose constants, structs or order of arguments are arm64's own, and prints how
 * `weft trace` must show each. "*" is anything.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOWS(...) (printf(__VA_ARGS__), putchar('\n'))

static void use_files(void)
{
	struct stat file;
	int ends[2];

	open("made", O_RDWR | O_CREAT | O_NOFOLLOW, 0640);
	SHOWS("openat(dfd: CWD, filename: \"made\", flags: RDWR|CREAT|NOFOLLOW, mode: 0640) = 3");
	ftruncate(3, 0x100000005);
	syscall(SYS_fstat, 3, &file);
	SHOWS("fstat(fd: 3<*/made>, statbuf: { .st_mode: S_IFREG|0640, .st_size: 4294967301 }) = "
	      "0");
	fstatat(3, "", &file, AT_EMPTY_PATH);
	SHOWS("newfstatat(dfd: 3<*/made>, filename: \"\", *) = 0");
	open(".", O_DIRECTORY);
	SHOWS("openat(dfd: CWD, filename: \".\", flags: RDONLY|DIRECTORY) = 4");
	open("none", O_WRONLY | O_DIRECT);
	SHOWS("openat(dfd: CWD, filename: \"none\", flags: WRONLY|DIRECT) = -1 ENOENT *");
	open("none", O_RDWR | O_TMPFILE, 0600);
	SHOWS("openat(dfd: CWD, filename: \"none\", flags: RDWR|TMPFILE, mode: 0600) = -1 ENOENT "
	      "*");
	syscall(SYS_openat2, 4, "none", &(struct open_how){ O_DIRECTORY }, sizeof(struct open_how));
	SHOWS("openat2(dfd: 4<*, how: { .flags: O_RDONLY|O_DIRECTORY, *");
	pipe2(ends, O_DIRECT);
	SHOWS("pipe2(fildes: [5, 6], flags: DIRECT) = 0");
}

static void use_epoll(void)
{
	const int epoll = epoll_create1(0);
	struct epoll_event ready[4];

	for (unsigned long i = 1; i <= 2; i++)
		epoll_ctl(epoll, EPOLL_CTL_ADD, eventfd(1, 0),
			  &(struct epoll_event){ EPOLLIN, { .u64 = i << 32 | 9 } });
	SHOWS("epoll_ctl(*, event: { .events: EPOLLIN, .data: 0x200000009 }) = 0");
	epoll_wait(epoll, ready, 4, 0);
	SHOWS("epoll_pwait(epfd: %d<*>, events: [{ .events: EPOLLIN, .data: 0x100000009 }, "
	      "{ .events: EPOLLIN, .data: 0x200000009 }], maxevents: 4*) = 2",
	      epoll);
}

static void on_signal(int number)
{
}

static void use_processes(void)
{
	const int set = semget(IPC_PRIVATE, 3, 0600);
	struct semid_ds state;
	int word = 0;

	semctl(set, 0, IPC_STAT, &state);
	SHOWS("semctl(*.mode: 0600, .sem_nsems: 3 }) = 0");
	semctl(set, 0, IPC_RMID);
	mprotect(NULL, 0, PROT_READ | PROT_BTI);
	SHOWS("mprotect(*prot: READ|BTI) = 0");
	prctl(PR_PAC_GET_ENABLED_KEYS, 0, 0, 0, 0);
	SHOWS("prctl(option: PAC_GET_ENABLED_KEYS*");
	sigaction(SIGUSR1, &(struct sigaction){ on_signal, { { 1 << (SIGINT - 1) } }, SA_RESTART },
		  NULL);
	SHOWS("rt_sigaction(sig: USR1, act: { .sa_handler: %p, .sa_mask: [INT], .sa_flags: "
	      "SA_RESTART }, *",
	      (void *)on_signal);
	kill(getpid(), SIGUSR1);
	SHOWS("--- SIGUSR1 (code: SI_USER, pid: %d *", getpid());
	SHOWS("rt_sigreturn() = 0");
	syscall(999, 1, 0, 3, 4, 5, 6);
	SHOWS("syscall_999(arg0: 0x1, arg1: 0, arg2: 0x3, arg3: 0x4, arg4: 0x5, arg5: 0x6) = -1 "
	      "ENOSYS *");
	if (!syscall(SYS_clone, CLONE_CHILD_SETTID | SIGCHLD, 0, 0, 0x1234, &word))
		_exit(!word);
	SHOWS("clone(clone_flags: CHILD_SETTID|SIGCHLD, tls: 0x1234, child_tidptr: %p) = *",
	      (void *)&word);
	wait(&word);
	SHOWS("wait4(upid: -1*stat_addr: [exited with 0]*");
}

int main(void)
{
	close_range(3, 99, 0);
	umask(022);
	use_files();
	use_epoll();
	use_processes();
	return 0;
}
