/*
 * Moves bytes over TCP in each way that its arguments name. For each it starts a process of that
 * name, which sends itself BYTES, and sends or receives them in that way.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/tcp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checked.h"

enum {
	BYTES = 3 * 4096 + 100
};

static _Alignas(4096) char bytes[BYTES];
static const char *way;
static int ends[2];

static int is(const char *name)
{
	return strcmp(way, name) == 0;
}

static long through_ring(int operation, int fd, size_t size)
{
	struct io_uring_params setup = { 0 };
	const int ring = checked(syscall(SYS_io_uring_setup, 1, &setup));
	char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0);
	struct io_uring_sqe *entry =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	*entry = (struct io_uring_sqe){ operation, .fd = fd, .addr = (size_t)bytes, .len = size };
	*(unsigned *)(queues + setup.sq_off.tail) = 1;
	checked(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
	return ((struct io_uring_cqe *)(queues + setup.cq_off.cqes))->res;
}

static long give(int to, size_t size)
{
	struct mmsghdr message = { { NULL, 0, &(struct iovec){ bytes, size }, 1 } };
	const int file = checked(memfd_create("file", 0));

	if (is("sendfile-to"))
		return checked(write(file, bytes, size)), sendfile(to, file, &(off_t){ 0 }, size);
	if (is("splice-to"))
		return checked(write(ends[1], bytes, size)), splice(ends[0], 0, to, 0, size, 0);
	if (is("sendmmsg"))
		return checked(sendmmsg(to, &message, 1, 0)), message.msg_len;
	if (is("ring") || is("ring-zerocopy"))
		return through_ring(is("ring") ? IORING_OP_SEND : IORING_OP_SEND_ZC, to, size);
	if (is("zerocopy") || is("mapped"))
		checked(setsockopt(to, SOL_SOCKET, SO_ZEROCOPY, &(int){ 1 }, sizeof(int)));
	return send(to, bytes, size, is("zerocopy") || is("mapped") ? MSG_ZEROCOPY : 0);
}

static long take_mapped(int from)
{
	struct tcp_zerocopy_receive request = {
		(size_t)mmap(NULL, 4096, PROT_READ, MAP_SHARED, from, 0), 4096,
		.copybuf_address = (size_t)bytes, .copybuf_len = 4096
	};

	checked(getsockopt(from, IPPROTO_TCP, TCP_ZEROCOPY_RECEIVE, &request,
			   &(socklen_t){ sizeof(request) }));
	return request.length + request.copybuf_len;
}

static long take(int from)
{
	struct mmsghdr message = { { NULL, 0, &(struct iovec){ bytes, 1000 }, 1 } };

	if (is("splice-from"))
		return splice(from, NULL, ends[1], NULL, 4000, 0);
	if (is("sendfile-from"))
		return sendfile(ends[1], from, NULL, 4000);
	if (is("recvmmsg"))
		return checked(recvmmsg(from, &message, 1, 0, NULL)), message.msg_len;
	if (is("ring"))
		return through_ring(IORING_OP_RECV, from, 4000);
	return is("mapped") ? take_mapped(from) : recv(from, bytes, 1000, 0);
}

static void move_bytes(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const int listener = checked(socket(AF_INET, SOCK_STREAM, 0)),
		  sender = checked(socket(AF_INET, SOCK_STREAM, 0));

	checked(prctl(PR_SET_NAME, way));
	checked(pipe(ends));
	checked(bind(listener, (void *)&address, sizeof(address)));
	checked(getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }));
	checked(listen(listener, 1));
	checked(connect(sender, (void *)&address, sizeof(address)));

	const int receiver = checked(accept(listener, NULL, NULL));

	for (size_t sent = 0; sent < BYTES;)
		sent += checked(give(sender, BYTES - sent));
	for (size_t taken = 0; taken < BYTES;)
		taken += checked(take(receiver));
}

int main(int count, char **words)
{
	int status = 0;

	for (int i = 1; i < count && !status; i++) {
		way = words[i];
		if (!checked(fork()))
			return move_bytes(), 0;
		wait(&status);
	}
	return status != 0;
}
