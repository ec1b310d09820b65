/*
 * Makes syscalls that leave an output unwritten or write only part of it, and ones that ignore an
 * input. What must not show is filled with 'Z'. It prints the line that each should have, in which
 * "*" stands for anything.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "checked.h"

#define SHOWS(format, ...) printf(format "\n", ##__VA_ARGS__)

static void *stale(void)
{
	static _Alignas(16) char bytes[256];

	return memset(bytes, 'Z', sizeof(bytes));
}

static int bound(int type, struct sockaddr_in *address)
{
	const int fd = checked(socket(AF_INET, type, 0));

	*address = (struct sockaddr_in){ AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	checked(bind(fd, (void *)address, sizeof(*address)));
	checked(getsockname(fd, (void *)address, &(socklen_t){ sizeof(*address) }));
	return fd;
}

static void wait_for_child(void)
{
	int ends[2];

	checked(pipe(ends));

	const pid_t child = checked(fork());

	if (!child)
		_exit(read(ends[0], stale(), 1));
	syscall(SYS_wait4, child, stale(), WNOHANG, NULL);
	SHOWS("wait4(upid: %d*, stat_addr: %p, options: *NOHANG) = 0", child, stale());
	checked(write(ends[1], "x", 1));
	syscall(SYS_wait4, child, stale(), 0, NULL);
	SHOWS("wait4(upid: %d*[exited with 1]*", child);
}

static void ask_names(void)
{
	const struct sockaddr_un local = { AF_UNIX, "unwritten.socket" };
	struct sockaddr_in address;
	int fd = bound(SOCK_DGRAM, &address);

	getsockname(fd, stale(), &(socklen_t){ 0 });
	SHOWS("getsockname(*, usockaddr: %p, usockaddr_len: [16]) = 0", stale());
	getsockname(fd, stale(), &(socklen_t){ 2 });
	SHOWS("getsockname(*: { .family: AF_INET, ... }, usockaddr_len: [16]) = 0");
	getsockname(fd, stale(), &(socklen_t){ 6 });
	SHOWS("getsockname(*: { .family: AF_INET, .port: %d, ... }, *", ntohs(address.sin_port));
	getsockname(fd, stale(), &(socklen_t){ 100 });
	SHOWS("getsockname(*, .port: %d, .addr: 127.0.0.1 }, *", ntohs(address.sin_port));
	getsockopt(fd, SOL_SOCKET, SO_TYPE, stale(), &(socklen_t){ 100 });
	SHOWS("getsockopt(*, optval: [%d], optlen: [4]) = 0", SOCK_DGRAM);

	fd = checked(socket(AF_UNIX, SOCK_DGRAM, 0));
	checked(bind(fd, (void *)&local, sizeof(local)));
	unlink(local.sun_path);
	getsockname(fd, stale(), &(socklen_t){ 5 });
	SHOWS("getsockname(*, .path: \"unw\", ... }, usockaddr_len: [19]) = 0");

	fd = checked(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
	getsockname(fd, stale(), &(socklen_t){ 8 });
	SHOWS("getsockname(*: { .family: AF_NETLINK, .pid: 0, ... }, *");
}

static void receive_datagrams(void)
{
	struct sockaddr_in address;
	const int fd = bound(SOCK_DGRAM, &address), port = ntohs(address.sin_port);
	char name[16] = "ZZZZZZZZZZZZZZZ";
	struct msghdr message = { name, 4, &(struct iovec){ stale(), 9 }, 1 };

	for (int i = 0; i < 3; i++)
		checked(sendto(fd, "datagram", 8, 0, (void *)&address, sizeof(address)));
	recvmsg(fd, &message, 0);
	SHOWS("recvmsg(*.port: %d, ... }, *\"datagram\"*= 8", port);
	recvfrom(fd, stale(), 4, MSG_TRUNC, (void *)name, &(socklen_t){ 4 });
	SHOWS("recvfrom(*\"data\"*.port: %d, ... }*= 8", port);
	recvfrom(fd, stale(), 7, 0, NULL, (socklen_t *)name + 2);
	SHOWS("recvfrom(*\"datagra\"*addr_len: %p*= 7", name + 8);
}

static void receive_stream(void)
{
	struct sockaddr_in address;
	const int listener = bound(SOCK_STREAM, &address),
		  senders[] = { socket(AF_INET, SOCK_STREAM, 0), socket(AF_INET, SOCK_STREAM, 0) };

	checked(listen(listener, 2));
	for (int i = 0; i < 2; i++)
		checked(connect(senders[i], (void *)&address, sizeof(address)));

	const int fd = checked(accept(listener, NULL, stale()));

	SHOWS("accept(*upeer_addrlen: %p*", stale());
	checked(accept4(listener, stale(), &(socklen_t){ 2 }, 0));
	SHOWS("accept4(*: { .family: AF_INET, ... }, upeer_addrlen: [16]*");
	for (int i = 0; i < 2; i++)
		checked(write(senders[i], "thrown away", 11));
	recv(fd, stale(), 5, MSG_TRUNC);
	SHOWS("recvfrom(*ubuf: %p*= 5", stale());
	recvmsg(fd, &(struct msghdr){ NULL, 0, &(struct iovec){ stale(), 6 }, 1 }, MSG_TRUNC);
	SHOWS("recvmsg(*.iov_base: \"\", .iov_len: 6 *= 6");
}

static void wait_for_descriptors(void)
{
	const int set = checked(epoll_create1(0));
	struct pollfd one = { -1, POLLIN, POLLHUP };
	int ends[2];

	checked(pipe(ends));
	checked(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){ EPOLLIN }));
	checked(epoll_ctl(set, EPOLL_CTL_DEL, ends[0], stale()));
	SHOWS("epoll_ctl(*op: DEL, *, event: %p) = 0", stale());
	syscall(SYS_ppoll, &one, 1, &(struct timespec){ -1 }, NULL, 8);
	SHOWS("ppoll(ufds: [{ .fd: -1, .events: POLLIN }], *EINVAL*");
	syscall(SYS_select, 2, NULL, &(fd_set){ { 0xfe } }, NULL, NULL);
	SHOWS("select(n: 2, *outp: [1]*= 1");
	checked(write(ends[1], "piped", 5));
	vmsplice(ends[0], &(struct iovec){ stale(), 9 }, 1, 0);
	SHOWS("vmsplice(*.iov_base: \"piped\", .iov_len: 9 *= 5");
}

/* Nothing has the name that is mounted on, so nothing changes. */
static void use_files(void)
{
	const struct timespec times[] = { { 0x5a5a5a5a, UTIME_OMIT }, { 0x5a5a5a5a, UTIME_NOW } };
	const int fd = checked(socket(AF_UNIX, SOCK_DGRAM, 0));

	fgetxattr(fd, "system.sockprotoname", stale(), 0);
	SHOWS("fgetxattr(*value: %p) = *", stale());
	utimensat(AT_FDCWD, "/none/none", times, 0);
	SHOWS("utimensat(*, utimes: [UTIME_OMIT, UTIME_NOW])*");
	mount("source", "/none/none", stale(), MS_BIND, NULL);
	SHOWS("mount(dev_name: \"source\", dir_name: \"/none/none\", type: %p, *", stale());
	mount(stale(), "/none/none", NULL, MS_REC | MS_PRIVATE, NULL);
	SHOWS("mount(dev_name: %p, dir_name: \"/none/none\", *", stale());
	syscall(SYS_mknodat, AT_FDCWD, "/none/none", S_IFIFO | 0600, 0x5a5a);
	SHOWS("mknodat(*, mode: IFIFO|0600) = *");
	syscall(SYS_mq_open, "none", O_RDONLY, 0x5a5a, stale());
	SHOWS("mq_open(u_name: \"none\", oflag: RDONLY) = *");
	syscall(SYS_rt_sigpending, stale(), 4);
	SHOWS("rt_sigpending(uset: %p, sigsetsize: 4) = 0", stale());
}

int main(void)
{
	wait_for_child();
	ask_names();
	receive_datagrams();
	receive_stream();
	wait_for_descriptors();
	use_files();
	return 0;
}
