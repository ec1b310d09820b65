/*
 * usage: transfers CHANNEL CALL
 * Blocks in a read or a write that is partly done, and prints its result. A child holds the other
 * end and obeys standard input: 'm' moves one more byte, 'a' moves all the rest, and 'c' closes.
 * The bytes count upwards, and whoever gets them checks that.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "raw_syscall.h"
#include "sockets.h"

enum {
	WRITE_BYTES = 1000000,
	READ_BYTES = 100,
	FIRST_BYTES = 10,
	LOW_WATER_BYTES = 30
};

static char pattern[WRITE_BYTES], got[WRITE_BYTES];
static volatile sig_atomic_t signal_count;

static void on_signal(int number)
{
	signal_count++;
}

static void open_channel(const char *kind, int ends[2])
{
	struct termios raw = { 0 };

	cfmakeraw(&raw);
	raw.c_cc[VMIN] = LOW_WATER_BYTES;
	if (strcmp(kind, "tcp") == 0)
		tcp_pair(ends);
	else if (strcmp(kind, "pipe") == 0)
		checked(pipe(ends));
	else if (strcmp(kind, "pty") == 0)
		checked(openpty(&ends[0], &ends[1], NULL, &raw, NULL));
	else
		checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

static int serve(int fd, int reads)
{
	long done = reads ? 0 : FIRST_BYTES;
	int command;

	while ((command = getchar()) == 'm')
		done += checked(write(fd, pattern + done, 1));
	if (command == 'a' && !reads)
		checked(write(fd, pattern + done, READ_BYTES - done));
	for (long size = 1; command == 'a' && reads && done < WRITE_BYTES && size > 0; done += size)
		size = read(fd, got + done, WRITE_BYTES - done);
	return reads && command == 'a' && memcmp(got, pattern, WRITE_BYTES) != 0;
}

static void forbid_ppoll(void)
{
	struct sock_filter filter[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
					BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ppoll, 0, 1),
					BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
					BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

	checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }));
}

static int filled_pipe(void)
{
	int ends[2];

	checked(pipe(ends));
	checked(fcntl(ends[1], F_SETPIPE_SZ, WRITE_BYTES));
	checked(write(ends[1], pattern, WRITE_BYTES));
	return ends[0];
}

static long transfer(const char *call, int fd, char *bytes, long size)
{
	struct iovec parts[] = { { bytes, 5 },
				 { bytes + 5, size / 2 - 5 },
				 { NULL, 0 },
				 { bytes + size / 2, size / 2 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 4 };
	struct mmsghdr batch = { message };
	struct msghdr with_control = { .msg_iov = parts,
				       .msg_iovlen = 4,
				       .msg_control = (char[64]){ 0 },
				       .msg_controllen = 64 };
	const int file = memfd_create("pattern", 0), low_water = LOW_WATER_BYTES;

	checked(write(file, pattern, WRITE_BYTES));
	if (strstr(call, "low") && !isatty(fd))
		checked(setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &low_water, sizeof(low_water)));
	if (strstr(call, "sandboxed"))
		forbid_ppoll();
	checked(write(STDOUT_FILENO, "ready\n", 6));
	if (strcmp(call, "writev") == 0)
		return RAW(writev, fd, (long)parts, 4);
	if (strcmp(call, "sendmsg") == 0)
		return RAW(sendmsg, fd, (long)&message);
	if (strcmp(call, "sendfile") == 0)
		return RAW(sendfile, fd, file, (long)&(long){ 0 }, size);
	if (strcmp(call, "splice") == 0)
		return RAW(splice, filled_pipe(), 0, fd, 0, size);
	if (strcmp(call, "send_zerocopy") == 0)
		return RAW(sendto, fd, (long)bytes, size, MSG_ZEROCOPY);
	if (strcmp(call, "sendmmsg") == 0)
		return RAW(sendmmsg, fd, (long)&batch, 1) == 1 ? (long)batch.msg_len : -1;
	if (strcmp(call, "recvmsg_control") == 0)
		return RAW(recvmsg, fd, (long)&with_control, MSG_WAITALL);
	if (strcmp(call, "recv") == 0)
		return RAW(recvfrom, fd, (long)bytes, size, MSG_WAITALL);
	if (strcmp(call, "recvmsg") == 0)
		return RAW(recvmsg, fd, (long)&message, MSG_WAITALL);
	if (strcmp(call, "recv_peek") == 0)
		return RAW(recvfrom, fd, (long)bytes, size, MSG_WAITALL | MSG_PEEK);
	if (strcmp(call, "read_low") == 0)
		return RAW(read, fd, (long)bytes, size);
	if (strcmp(call, "readv_low") == 0)
		return RAW(readv, fd, (long)parts, 4);
	return RAW(write, fd, (long)bytes, size);
}

int main(int argc, char **argv)
{
	const int reads = strncmp(argv[2], "re", 2) == 0;
	int ends[2], status;

	for (size_t i = 0; i < WRITE_BYTES; i++)
		pattern[i] = (char)(i % 251);
	open_channel(argv[1], ends);
	if (reads) {
		checked(write(ends[0], pattern, FIRST_BYTES));
		for (int bytes = 0; bytes < FIRST_BYTES;)
			checked(ioctl(ends[1], FIONREAD, &bytes));
	}
	if (checked(fork()) == 0)
		return close(ends[1]) || serve(ends[0], !reads);
	close(ends[0]);
	signal(SIGUSR1, on_signal);
	signal(SIGPIPE, on_signal);

	const long result = reads ? transfer(argv[2], ends[1], got, READ_BYTES)
				  : transfer(argv[2], ends[1], pattern, WRITE_BYTES);

	printf("%ld %d\n", result, signal_count);
	fflush(stdout);
	checked(wait(&status));
	return status || (reads && memcmp(got, pattern, result) != 0);
}
