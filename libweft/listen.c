/* The socket, and the thread that serves one collector at a time on it. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "library.h"

enum {
	USER_LIMIT = 16,
	BACKLOG = 16,
	RETRY_MS = 100
};

/* The lock keeps a fork from coming between a descriptor's opening and its being noted here. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, control = PTHREAD_MUTEX_INITIALIZER;
static struct listener {
	int fd, peer_fd;
	pid_t pid, peer_pid;
	bool is_recording;
	uint64_t heard_ms;
	pthread_t thread;
	struct sockaddr_un address;
	struct stat file;
} listener = { -1, -1 };
static uint32_t users[USER_LIMIT];

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void say(int fd, enum span_message_kind kind, const char *text)
{
	struct span_message message = { SPAN_MAGIC, SPAN_VERSION, (uint16_t)kind };

	snprintf(message.text, sizeof(message.text), "%s", text);
	send(fd, &message, offsetof(struct span_message, text) + strlen(message.text) + 1,
	     MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void hang_up(void)
{
	if (listener.is_recording)
		session_stop();
	if (listener.peer_fd >= 0)
		close(listener.peer_fd);
	listener.peer_fd = -1;
	listener.is_recording = false;
}

static bool admits(uid_t uid)
{
	for (size_t i = 0; i < USER_LIMIT; i++)
		if (LOAD(users[i]) == uid)
			return true;
	return uid == 0 || uid == geteuid();
}

/* Returns false if there was nobody to accept, or no descriptor for it. */
static bool greet(void)
{
	const int fd = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer = { .uid = (uid_t)-1 };
	char reason[128];

	if (fd < 0)
		return false;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (admits(peer.uid) && listener.peer_fd < 0) {
		listener.peer_fd = fd;
		listener.peer_pid = peer.pid;
		listener.heard_ms = now_ms();
		say(fd, SPAN_HELLO, "");
		return true;
	}
	if (admits(peer.uid))
		snprintf(reason, sizeof(reason), "another collector, process %d, is connected",
			 listener.peer_pid);
	else
		snprintf(reason, sizeof(reason), "it does not admit user %u (see weft_admit)",
			 peer.uid);
	say(fd, SPAN_REFUSE, reason);
	close(fd);
	return true;
}

static void start(const struct span_message *message, int memory_fd)
{
	char mismatch[128];

	snprintf(mismatch, sizeof(mismatch),
		 "its libweft speaks version %d of the protocol, not %d", SPAN_VERSION,
		 message->version);

	const char *reason = message->version == SPAN_VERSION
				     ? session_start(memory_fd, &message->layout, message->text)
				     : mismatch;

	listener.is_recording = !reason;
	say(listener.peer_fd, reason ? SPAN_REFUSE : SPAN_READY, reason ? reason : "");
	if (reason)
		hang_up();
}

static void hear(void)
{
	struct span_message message = { 0 };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} rights = { 0 };
	struct msghdr envelope = { .msg_iov = &(struct iovec){ &message, sizeof(message) - 1 },
				   .msg_iovlen = 1,
				   .msg_control = &rights,
				   .msg_controllen = CMSG_LEN(sizeof(int)) };
	int memory_fd = -1;

	if (recvmsg(listener.peer_fd, &envelope, MSG_CMSG_CLOEXEC) < 0 && errno == EAGAIN)
		return;
	if (rights.header.cmsg_type == SCM_RIGHTS &&
	    rights.header.cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(&memory_fd, CMSG_DATA(&rights.header), sizeof(memory_fd));
	listener.heard_ms = now_ms();
	if (message.magic == SPAN_MAGIC && message.kind == SPAN_START && !listener.is_recording)
		start(&message, memory_fd);
	else if (message.magic != SPAN_MAGIC || message.kind != SPAN_ALIVE)
		hang_up();
	if (memory_fd >= 0)
		close(memory_fd);
}

/* A collector that has gone is noticed before the next is greeted. */
static void *serve(void *unused)
{
	for (bool goes_on = true; goes_on;) {
		struct pollfd fds[] = { { listener.peer_fd, POLLIN }, { listener.fd, POLLIN } };
		bool is_served = true;

		poll(fds, 2, listener.peer_fd < 0 ? -1 : SPAN_PATIENCE_MS / 10);
		goes_on = !(fds[1].revents & (POLLHUP | POLLERR | POLLNVAL));
		pthread_mutex_lock(&lock);
		if (fds[0].revents)
			hear();
		else if (fds[1].revents && goes_on)
			is_served = greet();
		if (!goes_on || now_ms() - listener.heard_ms > SPAN_PATIENCE_MS)
			hang_up();
		pthread_mutex_unlock(&lock);
		if (!is_served)
			poll(NULL, 0, RETRY_MS);
	}
	return unused;
}

/* Only a socket that nobody listens on is replaced. */
static int clear_the_way(void)
{
	struct stat file;

	if (lstat(listener.address.sun_path, &file) < 0)
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return -EEXIST;

	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const bool is_stale =
		fd >= 0 &&
		connect(fd, (struct sockaddr *)&listener.address, sizeof(listener.address)) < 0 &&
		errno == ECONNREFUSED;

	if (fd >= 0)
		close(fd);
	return !is_stale ? -EADDRINUSE : unlink(listener.address.sun_path) < 0 ? -errno : 0;
}

/* The thread takes none of the program's signals. */
static int start_thread(void)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	const int result = -pthread_create(&listener.thread, NULL, serve, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (result == 0)
		pthread_setname_np(listener.thread, "weft-listener");
	return result;
}

/* Anyone may connect, and then be told why they are not admitted. */
static int open_socket(const char *path)
{
	listener = (struct listener){ -1, -1, getpid(), .address.sun_family = AF_UNIX };
	if (!path || !path[0] || strlen(path) >= sizeof(listener.address.sun_path))
		return path && path[0] ? -ENAMETOOLONG : -EINVAL;
	memcpy(listener.address.sun_path, path, strlen(path));

	int result = clear_the_way();

	if (result < 0)
		return result;
	listener.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	result = listener.fd < 0 ||
				 bind(listener.fd, (struct sockaddr *)&listener.address,
				      sizeof(listener.address)) < 0 ||
				 chmod(path, 0666) < 0 || stat(path, &listener.file) < 0 ||
				 listen(listener.fd, BACKLOG) < 0
			 ? -errno
			 : start_thread();
	if (result < 0 && listener.fd >= 0) {
		close(listener.fd);
		listener.fd = -1;
	}
	return result;
}

static void before_fork(void)
{
	pthread_mutex_lock(&lock);
}

static void in_parent(void)
{
	pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
	hang_up();
	if (listener.fd >= 0)
		close(listener.fd);
	listener.fd = -1;
	pthread_mutex_init(&lock, NULL);
	pthread_mutex_init(&control, NULL);
}

int weft_listen(const char *path)
{
	static bool follows_forks;
	const int saved = errno;

	pthread_mutex_lock(&control);
	follows_forks = follows_forks || pthread_atfork(before_fork, in_parent, in_child) == 0;
	pthread_mutex_lock(&lock);

	const int result = listener.fd >= 0 ? -EALREADY : open_socket(path);

	pthread_mutex_unlock(&lock);
	pthread_mutex_unlock(&control);
	errno = saved;
	return result;
}

int weft_admit(uint32_t uid)
{
	for (size_t i = 0; i < USER_LIMIT; i++)
		if (LOAD(users[i]) == uid || SWAP_IF(users[i], 0, uid))
			return 0;
	return -ENOSPC;
}

/* The file stays if another has taken its place. */
void weft_stop_listening(void)
{
	const int saved = errno;
	struct stat file;

	pthread_mutex_lock(&control);
	if (listener.fd >= 0 && listener.pid == getpid() && shutdown(listener.fd, SHUT_RDWR) == 0) {
		pthread_join(listener.thread, NULL);
		if (stat(listener.address.sun_path, &file) == 0 &&
		    file.st_ino == listener.file.st_ino && file.st_dev == listener.file.st_dev)
			unlink(listener.address.sun_path);
		pthread_mutex_lock(&lock);
		close(listener.fd);
		listener.fd = -1;
		pthread_mutex_unlock(&lock);
	}
	pthread_mutex_unlock(&control);
	errno = saved;
}

/* Before the program's own constructors. It calls nothing unless it is asked to listen. */
__attribute__((constructor(101))) static void load(void)
{
	static const char key[] = "WEFT_SOCKET=";

	STORE(recorder_link.epoch, &weft_epoch);
	STORE(weft_epoch, LOAD(recorder_link.host.epoch));
	for (char **entry = environ; entry && *entry; entry++) {
		size_t same = 0;

		while (key[same] && (*entry)[same] == key[same])
			same++;

		const char *path = key[same] ? NULL : secure_getenv("WEFT_SOCKET");
		const int result = path && path[0] ? weft_listen(path) : 0;

		if (result < 0)
			fprintf(stderr, "libweft: cannot listen on WEFT_SOCKET (%s): %s\n", path,
				strerror(-result));
	}
}

__attribute__((destructor(101))) static void unload(void)
{
	if (listener.pid)
		weft_stop_listening();
}
