/* Makes syscalls with known arguments, and prints how `weft trace` must show each. "*" is anything.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOWS(...) (printf(__VA_ARGS__), putchar('\n'))

static char here[1024];

static unsigned long inode_of(int fd)
{
	struct stat file;

	fstat(fd, &file);
	return file.st_ino;
}

static void use_files(void)
{
	struct stat file;
	char text[64], path[4096];

	mkdir("d", 0750);
	SHOWS("mkdir(pathname: \"d\", mode: 0750) = 0");
	open("d/../d/f", O_RDWR | O_CREAT | O_CLOEXEC, 0640);
	SHOWS("openat(dfd: CWD, filename: \"d/../d/f\", flags: RDWR|CREAT|CLOEXEC, mode: 0640) = "
	      "3");
	write(3, "0123456789abcdefghijklmnopqrstuvwxyz", 36);
	SHOWS("write(fd: 3<%s/d/f>, buf: \"0123456789abcdefghijklmnopqrstuv\"..., count: 36) = 36",
	      here);
	dup2(3, 20);
	pread(20, text, 3, 34);
	SHOWS("pread64(fd: 20<%s/d/f>, buf: \"yz\", count: 3, pos: 34) = 2", here);
	rename("d", "e");
	syscall(SYS_fstat, 20, &file);
	SHOWS("fstat(fd: 20<%s/e/f>, statbuf: { .st_mode: S_IFREG|0640, .st_size: 36 }) = 0", here);
	fcntl(20, F_SETFL, O_APPEND | O_WRONLY);
	SHOWS("fcntl(fd: 20<%s/e/f>, cmd: SETFL, arg: WRONLY|APPEND) = 0", here);
	fcntl(20, F_SETLK, &(struct flock){ F_WRLCK, SEEK_SET, 2, 5 });
	SHOWS("fcntl(*, cmd: SETLK, arg: { .l_type: F_WRLCK, .l_whence: SEEK_SET, .l_start: 2, "
	      ".l_len: 5 }) = 0");
	writev(20, (struct iovec[]){ { "a\n", 2 }, { "\0\"", 2 } }, 2);
	SHOWS("writev(*, vec: [{ .iov_base: \"a\\n\", .iov_len: 2 }, { .iov_base: \"\\x00\\\"\", "
	      ".iov_len: 2 }], vlen: 2) = 4");
	unlink("e/f");
	close(20);
	SHOWS("close(fd: 20<%s/e/f (deleted)>) = 0", here);
	close(20);
	SHOWS("close(fd: 20) = -1 EBADF (Bad file descriptor)");
	close(3);
	symlink("\x1b[31m\xff\n", "e/l");
	readlink("e/l", text, sizeof(text));
	SHOWS("readlink(path: \"e/l\", buf: \"\\x1b[31m\\xff\\n\", bufsiz: 64) = 7");
	memset(path, '/', sizeof(path));
	memcpy(path + sizeof(path) - 4, "etc", 4);
	access(path, R_OK | X_OK);
	SHOWS("access(filename: \"%s\", mode: R|X) = 0", path);
	syscall(SYS_access, 16, F_OK);
	SHOWS("access(filename: 0x10, mode: F) = -1 EFAULT (Bad address)");
}

static void use_other_descriptors(void)
{
	int ends[2], waiting;

	pipe2(ends, O_CLOEXEC);
	SHOWS("pipe2(fildes: [3, 4], flags: CLOEXEC) = 0");
	write(4, "hello", 5);
	ioctl(3, FIONREAD, &waiting);
	SHOWS("ioctl(fd: 3<pipe:[%lu]>, cmd: FIONREAD, arg: [5]) = 0", inode_of(3));
	poll(&(struct pollfd){ 3, POLLIN | POLLPRI }, 1, 7);
	SHOWS("poll(ufds: [{ .fd: 3, .events: POLLIN|POLLPRI, .revents: POLLIN }], nfds: 1, "
	      "timeout_msecs: 7) = 1");
	syscall(SYS_select, 5, &(fd_set){ { 1 << 4 } }, 0, 0, &(struct timeval){ 0, 2000 });
	SHOWS("select(n: 5, inp: [4], tvp: { .tv_sec: 0, .tv_usec: 2000 }) = 0 (Timeout)");
	epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(1, 0),
		  &(struct epoll_event){ EPOLLIN | EPOLLET, { .u64 = 9 } });
	SHOWS("epoll_ctl(epfd: ?<anon_inode:[eventpoll]>, op: ADD, fd: ?<anon_inode:[eventfd]>, "
	      "event: { .events: EPOLLIN|EPOLLET, .data: 0x9 }) = 0");
	ftruncate(memfd_create("m", 0), 1);
	SHOWS("ftruncate(fd: 7</memfd:m (deleted)>, length: 1) = 0");
	fsync(open("/proc/self/ns/uts", O_RDONLY));
	SHOWS("fsync(fd: 8<uts:[%lu]>) = *", inode_of(8));
	fchdir(open("/", O_PATH));
	SHOWS("fchdir(fd: 9</>) = 0");
	close_range(3, 9, 0);
}

static void use_sockets(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	char text[8];

	socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_UDP);
	SHOWS("socket(family: INET, type: DGRAM|CLOEXEC, protocol: UDP) = 3");
	setsockopt(3, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	SHOWS("setsockopt(fd: 3<socket:[%lu]>, level: SOCKET, optname: REUSEADDR, optval: [1], "
	      "optlen: 4) = 0",
	      inode_of(3));
	bind(3, (struct sockaddr *)&address, size);
	getsockname(3, (struct sockaddr *)&address, &size);
	SHOWS("getsockname(*, usockaddr: { .family: AF_INET, .port: %d, .addr: 127.0.0.1 }, "
	      "usockaddr_len: [16]) = 0",
	      ntohs(address.sin_port));
	sendmsg(3, &(struct msghdr){ &address, size, &(struct iovec){ "ping", 4 }, 1 },
		MSG_NOSIGNAL);
	SHOWS("sendmsg(*, msg: { .msg_name: { .family: AF_INET, * }, .msg_iov: [{ .iov_base: "
	      "\"ping\", .iov_len: 4 }], .msg_controllen: 0 }, flags: NOSIGNAL) = 4");
	recvmsg(3,
		&(struct msghdr){ .msg_iov = (struct iovec[]){ { text, 3 }, { text + 3, 5 } }, 2 },
		0);
	SHOWS("recvmsg(*, msg: { .msg_iov: [{ .iov_base: \"pin\", .iov_len: 3 }, { .iov_base: "
	      "\"g\", .iov_len: 5 }], * }) = 4");
	connect(-1,
		(struct sockaddr *)&(struct sockaddr_in6){ AF_INET6, htons(80), 0,
							   IN6ADDR_LOOPBACK_INIT },
		28);
	SHOWS("connect(fd: -1, uservaddr: { .family: AF_INET6, .port: 80, .addr: ::1 }, addrlen: "
	      "28) = -1 EBADF *");
	connect(-1, (struct sockaddr *)&(struct sockaddr_un){ AF_UNIX, "\0ab" }, 5);
	SHOWS("connect(fd: -1, uservaddr: { .family: AF_UNIX, .path: @\"ab\" }, addrlen: 5) = *");
}

static void on_signal(int number)
{
}

static void use_processes(void)
{
	long result;
	int word = 0;

	SHOWS("mmap(len: 8192, prot: READ|WRITE, flags: PRIVATE|ANONYMOUS) = %p",
	      mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){ 1, 2 });
	SHOWS("futex(uaddr: %p, op: WAIT|PRIVATE_FLAG, val: 1, utime: { .tv_sec: 1, .tv_nsec: 2 }) "
	      "= -1 EAGAIN *",
	      (void *)&word);
	prctl(PR_SET_NAME, "renamed");
	SHOWS("prctl(option: SET_NAME, arg2: \"renamed\") = 0");
	sigaction(SIGUSR1, &(struct sigaction){ on_signal, { { 1 << (SIGINT - 1) } }, SA_RESTART },
		  NULL);
	SHOWS("rt_sigaction(sig: USR1, act: { .sa_handler: %p, .sa_mask: [INT], .sa_flags: "
	      "SA_RESTORER|SA_RESTART }, sigsetsize: 8) = 0",
	      (void *)on_signal);
	sigset_t both = { { 1 << (SIGUSR2 - 1) } };

	sigprocmask(SIG_UNBLOCK, &both, &both);
	SHOWS("rt_sigprocmask(how: UNBLOCK, nset: [USR2], oset: [*], sigsetsize: 8) = 0");
	kill(getpid(), SIGUSR1);
	SHOWS("kill(pid: %d (renamed), sig: USR1) = 0", getpid());
	SHOWS("--- SIGUSR1 (code: SI_USER, pid: %d (renamed), uid: %d) ---", getpid(), getuid());
	syscall(999, 1, 0, 3, 4, 5, 6);
	SHOWS("syscall_999(arg0: 0x1, arg1: 0, arg2: 0x3, arg3: 0x4, arg4: 0x5, arg5: 0x6) = -1 "
	      "ENOSYS *");
	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(60), "b"(027)
			 : "memory", "r8", "r9", "r10", "r11");
	SHOWS("umask(mask: 027) = %#lo", result);
	if (!syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0))
		execl("/bin/sh", "sh", "-c", "exit 7", "a \"b\"", NULL);
	SHOWS("execve(filename: \"/bin/sh\", argv: [\"sh\", \"-c\", \"exit 7\", \"a \\\"b\\\"\"], "
	      "envp: *) = 0");
	SHOWS("clone(clone_flags: VFORK|SIGCHLD) = *");
	SHOWS("exit_group(error_code: 7) = ?");
	SHOWS("+++ exited with 7 +++");
	SHOWS("wait4(upid: -1*) = %d (sh)*", wait(&word));
}

int main(void)
{
	close_range(3, 99, 0);
	getcwd(here, sizeof(here));
	umask(022);
	use_files();
	use_other_descriptors();
	use_sockets();
	use_processes();
	return 0;
}
