/* Hands a different secret to each syscall that takes or gives data. Prints its random bytes. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/keyctl.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#define SECRET(name) "hush-" name, sizeof("hush-" name) - 1
#define VECTOR(name) (&(struct iovec){ SECRET(name) })

static char room[256];
static struct iovec into = { room, sizeof(room) };

/* What is read was put there by the test, so no write can be taken for it. */
static void read_files(void)
{
	read(open("read", O_RDONLY), room, sizeof(room));
	pread(open("pread", O_RDONLY), room, sizeof(room), 0);
	readv(open("readv", O_RDONLY), &into, 1);
	syscall(SYS_preadv, open("preadv", O_RDONLY), &into, 1, 0, 0);
	syscall(SYS_preadv2, open("preadv2", O_RDONLY), &into, 1, 0, 0, 0);
}

static void write_files(void)
{
	const int fd = open("kept-path", O_RDWR | O_CREAT, 0600);
	int ends[2];

	write(fd, SECRET("write"));
	pwrite(fd, SECRET("pwrite"), 0);
	writev(fd, VECTOR("writev"), 1);
	syscall(SYS_pwritev, fd, VECTOR("pwritev"), 1, 0, 0);
	syscall(SYS_pwritev2, fd, VECTOR("pwritev2"), 1, 0, 0, 0);
	pipe(ends);
	vmsplice(ends[1], VECTOR("vmsplice"), 1, 0);
	setxattr("kept-path", "user.kept", SECRET("setxattr"), 0);
	fsetxattr(fd, "user.kept", SECRET("fsetxattr"), 0);
	getxattr("kept-path", "user.kept", room, sizeof(room));
	fgetxattr(fd, "user.kept", room, sizeof(room));
	ioctl(fd, TIOCSTI, "hush-ioctl");
	unlink("kept-path");
}

static void use_sockets(void)
{
	struct msghdr in = { .msg_iov = &into, .msg_iovlen = 1 };
	struct mmsghdr many = { { .msg_iov = VECTOR("sendmmsg"), .msg_iovlen = 1 } };
	const int tcp = socket(AF_INET, SOCK_STREAM, 0), on = 1;
	socklen_t size = sizeof(room);
	int ends[2];

	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	send(ends[0], SECRET("sendto"), 0);
	recv(ends[1], room, sizeof(room), 0);
	sendmsg(ends[0], &(struct msghdr){ .msg_iov = VECTOR("sendmsg"), .msg_iovlen = 1 }, 0);
	recvmsg(ends[1], &in, 0);
	sendmsg(-1, &(struct msghdr){ .msg_control = "hush-control", .msg_controllen = 12 }, 0);
	sendmmsg(ends[0], &many, 1, 0);
	many.msg_hdr = in;
	recvmmsg(ends[1], &many, 1, 0, NULL);

	setsockopt(tcp, SOL_TCP, TCP_NODELAY, &on, sizeof(on));
	setsockopt(tcp, SOL_TCP, TCP_FASTOPEN_KEY, SECRET("setsockopt!"));
	getsockopt(tcp, SOL_TCP, TCP_FASTOPEN_KEY, room, &size);
	setsockopt(tcp, SOL_ALG, 1, "hush", 4);
	connect(-1, &(struct sockaddr_in){ AF_INET, htons(4321), { htonl(0x7f000009) } }, 16);
	connect(-1, (const void *)"..hush-no-address", 17);
}

static void use_the_rest(void)
{
	const struct {
		long type;
		char text[16];
	} message = { 1, "hush-msgsnd" };
	unsigned char drawn[16];
	long word;

	syscall(SYS_mq_timedsend, -1, SECRET("mq_timedsend"), 0, NULL);
	msgsnd(-1, &message, sizeof(message.text), 0);
	syscall(SYS_add_key, "none", "kept-key", SECRET("add_key"), KEY_SPEC_THREAD_KEYRING);
	syscall(SYS_request_key, "none", "kept-key", "hush-request_key", 0);
	syscall(SYS_keyctl, KEYCTL_UPDATE, 0, SECRET("keyctl"));
	syscall(SYS_mount, "none", "no-such-folder", "cifs", 0, "password=hush-mount");
	syscall(SYS_fsconfig, -1, 1, "password", "hush-fsconfig", 0);
	process_vm_writev(getpid(), VECTOR("process_vm"), 1, &into, 1, 0);
	memcpy(&word, "hush-ptr", sizeof(word));
	syscall(SYS_ptrace, PTRACE_POKEDATA, -1, room, word);
	syscall(SYS_getrandom, drawn, sizeof(drawn), 0);
	for (size_t i = 0; i < sizeof(drawn); i++)
		printf("%02x", drawn[i]);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return !getenv("TOKEN");
	read_files();
	write_files();
	use_sockets();
	use_the_rest();
	execve(argv[0], (char *[]){ argv[0], "kept-argument", NULL },
	       (char *[]){ "TOKEN=hush-execve", NULL });
	return 1;
}
