/*
 * The finisher waits in ppoll, because that can be given the time that is left, and because any
 * signal's handler ends it, as it ends a transfer that is partly done.
 *
 * A short count that the stop did not cause needs no telling apart: the end of the file, the error
 * or the deadline that caused it ends the job too.
 */
#include "kernel/cut_transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <linux/seccomp.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"

enum {
	LONGEST_TRANSFER_BYTES = 0x7ffff000, /* the kernel's limit for one call */
	MINOR_PTMX = 2,
	MINOR_ZERO = 5,
	MINOR_RANDOM = 8,
	MINOR_URANDOM = 9
};

static const struct transfer {
	uint16_t number;
	bool is_write;
	enum {
		SHAPE_OTHER,
		SHAPE_BUFFER,
		SHAPE_VECTOR,
		SHAPE_MESSAGE,
		SHAPE_BATCH, /* of messages */
		SHAPE_FILE
	} shape;
	uint32_t flags_arg; /* or 0 */
} transfers[] = {
	{ SYS_read, false, SHAPE_BUFFER },	  { SYS_readv, false, SHAPE_VECTOR },
	{ SYS_preadv2, false, SHAPE_VECTOR },	  { SYS_recvfrom, false, SHAPE_BUFFER, 3 },
	{ SYS_recvmsg, false, SHAPE_MESSAGE, 2 }, { SYS_recvmmsg, false, SHAPE_BATCH, 3 },
	{ SYS_accept, false, SHAPE_OTHER },	  { SYS_accept4, false, SHAPE_OTHER },
	{ SYS_write, true, SHAPE_BUFFER },	  { SYS_writev, true, SHAPE_VECTOR },
	{ SYS_pwritev2, true, SHAPE_VECTOR },	  { SYS_sendto, true, SHAPE_BUFFER, 3 },
	{ SYS_sendmsg, true, SHAPE_MESSAGE, 2 },  { SYS_sendmmsg, true, SHAPE_BATCH, 3 },
	{ SYS_sendfile, true, SHAPE_FILE },	  { SYS_connect, true, SHAPE_OTHER },
};

struct channel {
	enum {
		CHANNEL_OTHER,
		CHANNEL_STREAM,	  /* a socket */
		CHANNEL_PACKETS,  /* any other socket */
		CHANNEL_PIPE,	  /* or a terminal, to write to */
		CHANNEL_TERMINAL, /* to read from, with a least count */
		CHANNEL_ENDLESS,  /* such as /dev/zero */
	} kind;
	bool is_local;
	bool has_failed; /* is known only if its error was taken */
	uint64_t low_water_bytes, timeout_ns;
};

static int socket_option(int fd, int name)
{
	int value = 0;

	getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

static struct channel describe_socket(int fd, bool is_write)
{
	struct timeval timeout = { 0 };

	getsockopt(fd, SOL_SOCKET, is_write ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout,
		   &(socklen_t){ sizeof(timeout) });
	return (struct channel){
		.kind = socket_option(fd, SO_TYPE) == SOCK_STREAM ? CHANNEL_STREAM
								  : CHANNEL_PACKETS,
		.is_local = socket_option(fd, SO_DOMAIN) == AF_UNIX,
		.low_water_bytes = (uint64_t)socket_option(fd, SO_RCVLOWAT),
		.timeout_ns = MIN((uint64_t)timeout.tv_sec, UINT32_MAX) * NS_PER_S +
			      (uint64_t)timeout.tv_usec * NS_PER_US,
	};
}

static struct channel describe_terminal(int fd)
{
	struct termios modes;

	if (tcgetattr(fd, &modes) < 0 || (modes.c_lflag & ICANON))
		return (struct channel){ CHANNEL_OTHER };
	return (struct channel){ .kind = CHANNEL_TERMINAL,
				 .low_water_bytes = modes.c_cc[VMIN],
				 .timeout_ns = modes.c_cc[VTIME] * NS_PER_S / 10 };
}

/* Returns a copy of the descriptor, if it is one that blocks. */
static int borrow_blocking(pid_t pid, int number, uint64_t inode)
{
	const int process = pidfd_open(pid, 0);
	const int fd = process < 0 ? -1 : pidfd_getfd(process, number, 0);
	struct stat file;

	file_close(process);
	if (fd >= 0 && fstat(fd, &file) == 0 && file.st_ino == inode &&
	    !(fcntl(fd, F_GETFL) & O_NONBLOCK))
		return fd;
	file_close(fd);
	return -1;
}

/* An ordinary file is not touched, since one on a dead mount would block. */
static struct channel describe(const struct cut_thread *thread, int number, bool is_write,
			       bool takes_error)
{
	SCOPED char *path = string_format("/proc/%d/fd/%d", thread->tid, number);
	struct statx file = { 0 };
	struct channel channel = { CHANNEL_OTHER };

	statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file);

	const bool is_device = S_ISCHR(file.stx_mode);
	const uint32_t minor = file.stx_rdev_minor;

	/* The master of a pseudo-terminal shows modes that are its slave's. */
	if (is_device && file.stx_rdev_major == TTYAUX_MAJOR && minor == MINOR_PTMX && !is_write)
		return channel;
	if (is_device && file.stx_rdev_major == MEM_MAJOR && !is_write &&
	    (minor == MINOR_ZERO || minor == MINOR_RANDOM || minor == MINOR_URANDOM))
		return (struct channel){ CHANNEL_ENDLESS };

	const int fd = S_ISSOCK(file.stx_mode) || is_device || (is_write && S_ISFIFO(file.stx_mode))
			       ? borrow_blocking(thread->pid, number, file.stx_ino)
			       : -1;

	if (fd >= 0 && S_ISSOCK(file.stx_mode))
		channel = describe_socket(fd, is_write);
	else if (fd >= 0 && !is_write)
		channel = describe_terminal(fd);
	else if (fd >= 0 && (!is_device || isatty(fd)))
		channel.kind = CHANNEL_PIPE;
	if (fd >= 0 && takes_error) {
		const int error = socket_option(fd, SO_ERROR);

		channel.has_failed = error && error != ERESTARTSYS && error != EINTR;
	}
	file_close(fd);
	return channel;
}

/* Points the job at the first byte that is not done. Returns the size of the whole, or 0. */
static uint64_t skip_done_parts(struct finisher_job *job, const struct remote *remote,
				uint64_t address, uint64_t count)
{
	struct iovec parts[IOV_MAX];
	uint64_t total = 0;

	if (count > IOV_MAX || remote_read(remote, address, parts, count * sizeof(*parts)) < 0)
		return 0;
	for (size_t i = 0; i < count; total += parts[i++].iov_len) {
		if (job->done < total || job->done - total >= parts[i].iov_len)
			continue;
		job->args[1] = (uintptr_t)parts[i].iov_base + (job->done - total);
		job->args[2] = parts[i].iov_len - (job->done - total);
		job->next_part = address + (i + 1) * sizeof(*parts);
		job->parts_left = (int32_t)(count - i - 1);
	}
	return total;
}

static uint64_t skip_done(struct finisher_job *job, const struct transfer *transfer,
			  const struct channel *channel, const struct remote *remote)
{
	const uint64_t size = job->args[2];
	struct msghdr message;

	switch (transfer->shape) {
	case SHAPE_BUFFER:
		job->args[1] += job->done;
		job->args[2] -= job->done;
		/* Only the program's own call takes or gives an address. */
		return !job->done && transfer->flags_arg && job->args[4] ? 0 : size;
	case SHAPE_VECTOR:
		if ((job->number == SYS_preadv2 || job->number == SYS_pwritev2) &&
		    (uint32_t)job->args[5])
			return 0;
		return skip_done_parts(job, remote, job->args[1], size);
	case SHAPE_MESSAGE:
		/* A plain read would throw away any descriptors that come with the rest. */
		if (!job->done ||
		    remote_read(remote, job->args[1], &message, sizeof(message)) < 0 ||
		    (!transfer->is_write && channel->is_local && message.msg_control))
			return 0;
		return skip_done_parts(job, remote, (uintptr_t)message.msg_iov, message.msg_iovlen);
	default:
		return 0;
	}
}

/* Makes the job move the rest of the bytes with plain calls, if the call would wait for more. */
static bool plan_rest(struct finisher_job *job, const struct transfer *transfer,
		      const struct channel *channel, const struct remote *remote, uint32_t flags)
{
	const uint64_t total = skip_done(job, transfer, channel, remote);
	const bool is_write = transfer->is_write;

	job->goal = is_write || (flags & MSG_WAITALL) || channel->kind == CHANNEL_ENDLESS
			    ? total
			    : MIN(total, channel->low_water_bytes);
	if (total > LONGEST_TRANSFER_BYTES || job->goal <= MAX(job->done, 1) ||
	    (flags & (MSG_OOB | MSG_PEEK | MSG_ERRQUEUE | MSG_ZEROCOPY)))
		return false;
	/* A terminal would wait for its least count all over again, unless the buffer is smaller.
	 */
	if (channel->kind == CHANNEL_TERMINAL) {
		if (transfer->shape != SHAPE_BUFFER)
			return false;
		job->args[2] = job->goal - job->done;
	}
	if (channel->kind != CHANNEL_STREAM) {
		job->number = is_write ? SYS_write : SYS_read;
		return true;
	}
	/* A local socket gives each part of a write the whole timeout. */
	job->repeats = !(is_write && channel->is_local);
	job->number = is_write ? SYS_sendto : SYS_recvfrom;
	job->args[3] = (flags & ~(uint32_t)(MSG_WAITALL | MSG_FASTOPEN)) |
		       (job->repeats ? MSG_DONTWAIT : 0) |
		       (is_write && job->done ? MSG_NOSIGNAL : 0);
	job->args[4] = job->args[5] = 0;
	return true;
}

/* Whether a batch that is partly done has messages left that the call would wait for. */
static bool wants_more_messages(const struct finisher_job *job, const struct transfer *transfer,
				uint32_t flags)
{
	const uint32_t count = (uint32_t)job->args[2];

	return transfer->shape == SHAPE_BATCH && job->done &&
	       job->done < (transfer->is_write ? MIN(count, IOV_MAX) : count) &&
	       !(flags & (MSG_DONTWAIT | MSG_WAITFORONE));
}

static const struct transfer *transfer_of(uint64_t number)
{
	for (size_t i = 0; i < COUNT_OF(transfers); i++)
		if (transfers[i].number == number)
			return &transfers[i];
	return NULL;
}

/* From a pipe to a socket. Once it has moved anything, it does not wait for the pipe. */
static bool plan_splice(struct finisher_job *job, const struct cut_thread *thread)
{
	job->args[4] -= job->done;
	job->args[5] |= SPLICE_F_NONBLOCK;
	return job->done && job->args[4] &&
	       describe(thread, (int)job->args[2], true, false).kind == CHANNEL_STREAM;
}

bool cut_transfer_plan(struct finisher_job *job, const struct cut_thread *thread,
		       uint64_t *timeout_ns)
{
	const struct transfer *transfer = transfer_of(job->number);

	if (job->number == SYS_splice)
		return plan_splice(job, thread);
	if (!transfer || (job->done && transfer->shape == SHAPE_OTHER))
		return false;

	const uint32_t flags = transfer->flags_arg ? (uint32_t)job->args[transfer->flags_arg] : 0;
	const bool is_batch = wants_more_messages(job, transfer, flags);
	/* recvmmsg may leave the interruption in the socket, to fail the next call with. */
	const struct channel channel = describe(thread, (int)job->args[0], transfer->is_write,
						is_batch && !transfer->is_write);

	if (channel.kind == CHANNEL_OTHER || (flags & MSG_DONTWAIT) ||
	    (job->done ? channel.kind == CHANNEL_PACKETS && !is_batch
		       : !channel.timeout_ns || channel.kind == CHANNEL_TERMINAL))
		return false;
	*timeout_ns = channel.timeout_ns;
	job->expired = job->number == SYS_connect && !channel.is_local ? -EINPROGRESS : -EAGAIN;
	/* With no timeout, a terminal is ready only once it has its whole least count. */
	if (channel.kind != CHANNEL_ENDLESS &&
	    (channel.kind != CHANNEL_TERMINAL || channel.timeout_ns))
		job->poll =
			(struct pollfd){ (int)job->args[0], transfer->is_write ? POLLOUT : POLLIN };
	/* A socket keeps its error for the next call, if this one has a count to return. */
	if (job->done && channel.kind == CHANNEL_STREAM)
		job->ending_events = POLLERR;

	if (is_batch) {
		job->args[1] += job->done * sizeof(struct mmsghdr);
		job->args[2] -= job->done;
		/* A stream's last message may be partly done, and recvmmsg's time may be up. */
		return channel.kind == CHANNEL_PACKETS && !channel.has_failed &&
		       (transfer->is_write || !job->args[4]);
	}

	struct finisher_job rest = *job;

	if (channel.kind != CHANNEL_PACKETS &&
	    plan_rest(&rest, transfer, &channel, thread->remote, flags)) {
		*job = rest;
		return true;
	}
	if (job->done && transfer->shape == SHAPE_FILE && channel.kind == CHANNEL_STREAM) {
		job->args[3] = MIN(job->args[3], LONGEST_TRANSFER_BYTES) - job->done;
		return job->args[3];
	}
	/* Nothing has been taken, so the call can simply be made again. */
	if (job->done && (flags & MSG_PEEK) && job->done < rest.goal)
		thread->registers->result = (uint64_t)-ERESTARTNOHAND;
	return !job->done;
}

static bool takes_descriptors(const struct finisher_job *call, pid_t tid)
{
	const struct remote remote = { .pid = tid, .memory_fd = remote_open_memory(tid) };
	struct msghdr message = { 0 };

	remote_read(&remote, call->args[1], &message, sizeof(message));
	file_close(remote.memory_fd);
	return message.msg_control;
}

/* Until it is stopped, its filter cannot be read. In one container, both have the container's. */
static bool may_forbid_finisher(pid_t tid)
{
	struct proc_task task, self;

	return proc_task_read(tid, &task) == 0 && task.seccomp_mode != SECCOMP_MODE_DISABLED &&
	       (task.seccomp_mode == SECCOMP_MODE_STRICT || proc_task_read(getpid(), &self) < 0 ||
		self.seccomp_filters != task.seccomp_filters);
}

static const char *fragile_count(const struct finisher_job *call, const struct transfer *transfer,
				 const struct channel *channel, pid_t tid, bool can_return)
{
	const uint32_t flags = transfer->flags_arg ? (uint32_t)call->args[transfer->flags_arg] : 0;
	const bool is_stream = channel->kind == CHANNEL_STREAM,
		   is_batch = transfer->shape == SHAPE_BATCH && !(flags & MSG_WAITFORONE),
		   waits_for_more = transfer->shape != SHAPE_OTHER &&
				    channel->kind != CHANNEL_PACKETS &&
				    (transfer->is_write || (flags & MSG_WAITALL) ||
				     channel->low_water_bytes > 1);

	if (is_batch && (is_stream || (!transfer->is_write && call->args[4])))
		return transfer->is_write ? "sendmmsg" : "recvmmsg";
	if ((is_batch || waits_for_more) && may_forbid_finisher(tid))
		return "a transfer under a seccomp filter";
	if ((is_batch || waits_for_more) && !can_return)
		return "a transfer in code with no register to spare";
	if (!waits_for_more)
		return NULL;
	if (is_stream && (flags & MSG_ZEROCOPY))
		return "a send with MSG_ZEROCOPY";
	if (call->number == SYS_recvmsg && channel->is_local && takes_descriptors(call, tid))
		return "recvmsg with a control buffer";
	if (call->number == SYS_pwritev2 && (uint32_t)call->args[5])
		return "pwritev2 with flags";
	return channel->kind == CHANNEL_TERMINAL && transfer->shape != SHAPE_BUFFER
		       ? "readv on a terminal"
		       : NULL;
}

static const char *fragile_time(const struct finisher_job *call, const struct channel *channel,
				pid_t tid, bool can_return)
{
	if (!channel->timeout_ns)
		return NULL;
	if (!can_return)
		return TIMED_CALL_WITH_NO_REGISTER;
	if (channel->kind == CHANNEL_TERMINAL && !channel->low_water_bytes)
		return "a terminal's read with VTIME";
	if (call->number == SYS_connect && channel->is_local)
		return "connect with a timeout";
	return may_forbid_finisher(tid) ? "a timed call under a seccomp filter" : NULL;
}

struct fragility cut_transfer_fragility(const struct finisher_job *call,
					const struct cut_thread *thread, bool can_return)
{
	const struct transfer *transfer = transfer_of(call->number);

	if (call->number == SYS_splice &&
	    (describe(thread, (int)call->args[0], false, false).timeout_ns ||
	     describe(thread, (int)call->args[2], true, false).timeout_ns))
		return (struct fragility){ "splice with a timeout", true };
	if (!transfer)
		return (struct fragility){ 0 };

	const struct channel channel =
		describe(thread, (int)call->args[0], transfer->is_write, false);
	const char *counted =
		channel.kind == CHANNEL_OTHER
			? NULL
			: fragile_count(call, transfer, &channel, thread->tid, can_return);

	return counted ? (struct fragility){ counted }
		       : (struct fragility){ fragile_time(call, &channel, thread->tid, can_return),
					     true };
}
