#include "source/calls/control/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "event/step.h"
#include "source/calls/read/arena_file.h"

#define NAME_FORMAT "weft-control-%u-"

enum {
	PROTOCOL_VERSION = 1,
	MESSAGE_LIMIT_BYTES = 32 << 10,
	PATIENCE_MS = 30000
};

int control_request_add_rules(const struct control_request *request, struct function_rules *rules,
			      struct error *error)
{
	struct cursor texts = cursor_over(request->rules.data, request->rules.size);
	const size_t before = rules->rules.count;
	int result = 0;

	for (const char *text; result == 0 && cursor_left(&texts);) {
		text = cursor_terminated(&texts);
		result = !texts.failed && text[0] && strchr("FNHCT", text[0])
				 ? function_rules_add(rules, text[0], text + 1, request->is_glob,
						      error)
				 : error_set(error, EINVAL, "the request is garbled");
	}
	for (size_t i = before; result == 0 && i < rules->rules.count; i++) {
		const struct pattern_rule *rule = &rules->rules.items[i];

		if ((rule->marks.rules & ~(uint32_t)RULES_FOR_CALLS) ||
		    pattern_rule_is_for_kernel(rule))
			result = error_set(error, EINVAL,
					   "cannot use -%c '%s' on a running recording: %s",
					   rule->option, rule->typed,
					   rule->marks.rules & (RULE_COLOR | RULE_BACKTRACE)
						   ? "give it to `weft replay`"
						   : "values, conditions, readings and @kernel are "
						     "set at its start");
	}
	return result;
}

static struct control_peer peer_of(pid_t recorder)
{
	struct control_peer peer = { { AF_UNIX } };
	const int length = snprintf(peer.address.sun_path + 1, sizeof(peer.address.sun_path) - 1,
				    NAME_FORMAT "%d", proc_own_pid_namespace(), recorder);

	peer.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	return peer;
}

/* With a name of no length, the kernel makes one up. */
static int open_socket(const struct control_peer *own)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(fd, (const struct sockaddr *)&own->address, own->size) == 0)
		return fd;

	const int code = errno;

	file_close(fd);
	return -code;
}

int control_listen(void)
{
	const struct control_peer own = peer_of(getpid());

	return open_socket(&own);
}

/* There is room for the credentials alone, so the kernel drops any descriptor that was sent. */
static bool receive(int fd, struct buffer *message, struct control_peer *peer, struct ucred *sender)
{
	_Alignas(struct cmsghdr) uint8_t room[CMSG_SPACE(sizeof(*sender))];
	struct iovec part = { buffer_reserve(message, MESSAGE_LIMIT_BYTES), MESSAGE_LIMIT_BYTES };
	struct msghdr header = {
		&peer->address, sizeof(peer->address), &part, 1, room, sizeof(room)
	};
	const ssize_t size = recvmsg(fd, &header, MSG_CMSG_CLOEXEC);
	const struct cmsghdr *first = size < 0 ? NULL : CMSG_FIRSTHDR(&header);

	if (!first || first->cmsg_type != SCM_CREDENTIALS)
		return false;
	memcpy(sender, CMSG_DATA(first), sizeof(*sender));
	message->size = (size_t)size;
	peer->size = header.msg_namelen;
	return true;
}

bool control_receive(int fd, struct control_request *request, struct control_peer *peer)
{
	SCOPED struct buffer message = { 0 };
	struct ucred sender;

	if (!receive(fd, &message, peer, &sender))
		return false;
	if (sender.uid && sender.uid != geteuid()) {
		control_answer(fd, peer, -EPERM, "only the owner of a recording may change it");
		return false;
	}

	struct cursor bytes = cursor_over(message.data, message.size);
	const bool is_known = cursor_varint(&bytes) == PROTOCOL_VERSION;

	*request = (struct control_request){ cursor_varint(&bytes) &
					     (RULE_TRACE_ON | RULE_TRACE_OFF) };
	request->depth = cursor_varint(&bytes) & STEP_DEPTH_LIMIT;
	request->has_shortest = cursor_byte(&bytes);
	request->is_glob = cursor_byte(&bytes);
	request->shortest_ns = cursor_varint(&bytes);
	if (!is_known || bytes.failed) {
		control_answer(fd, peer, -EPROTO, "the recorder is of another version of weft");
		return false;
	}
	buffer_put(&request->rules, bytes.at, cursor_left(&bytes));
	return true;
}

void control_answer(int fd, const struct control_peer *peer, int result, const char *text)
{
	SCOPED struct buffer message = { 0 };

	buffer_put_varint(&message, (uint64_t)-result);
	buffer_put_text(&message, text);
	sendto(fd, message.data, MIN(message.size, MESSAGE_LIMIT_BYTES), MSG_NOSIGNAL,
	       (const struct sockaddr *)&peer->address, peer->size);
}

/* With an inode, whether it maps that arena. Otherwise the inode of its own; or 0. */
static uint64_t mapped_arena(pid_t pid, uint64_t inode, int *failure)
{
	struct proc_maps maps = { 0 };
	uint64_t found = 0;

	*failure = proc_maps_read(&maps, proc_living_thread(pid));
	ARRAY_EACH(mapping, maps.mappings)
		if (strcmp(mapping->path, ARENA_PATH) == 0 && (!inode || mapping->inode == inode))
			found = mapping->inode;
	proc_maps_free(&maps);
	return found;
}

/* A recorder maps the arena of each process that it traces. */
static int find_recorder(pid_t pid, pid_t *recorder, struct error *error)
{
	SCOPED char *prefix = string_format(" @" NAME_FORMAT, proc_own_pid_namespace());
	SCOPED struct buffer sockets = { 0 };
	int failure, ignored;
	const uint64_t arena = mapped_arena(pid, 0, &failure);

	*recorder = 0;
	file_load(&sockets, "/proc/net/unix");
	for (const char *at = buffer_string(&sockets); (at = strstr(at, prefix)); at++) {
		const pid_t candidate = (pid_t)text_number_after(at, prefix);

		if (candidate == pid ||
		    (!*recorder && arena && mapped_arena(candidate, arena, &ignored)))
			*recorder = candidate;
	}
	if (*recorder)
		return 0;
	if (failure == -ENOENT || failure == -ESRCH)
		return error_set(error, ESRCH, "there is no process %d", pid);
	return failure < 0
		       ? error_set(error, EPERM,
				   "cannot look at process %d: only the owner of a recording may "
				   "change it",
				   pid)
		       : error_set(error, ESRCH,
				   "no recording of yours traces the calls of process %d (start "
				   "one with `weft record -p %d`)",
				   pid, pid);
}

static int take_answer(int fd, pid_t recorder, struct error *error)
{
	SCOPED struct buffer message = { 0 };
	struct control_peer peer;
	struct ucred sender;

	if (poll(&(struct pollfd){ fd, POLLIN }, 1, PATIENCE_MS) <= 0 ||
	    !receive(fd, &message, &peer, &sender) || sender.pid != recorder)
		return error_set(error, ETIMEDOUT,
				 "the recorder (process %d) did not answer; it may be stopped, and "
				 "then makes the change when it goes on",
				 recorder);

	struct cursor bytes = cursor_over(buffer_string(&message), message.size);
	const int code = (int)(cursor_varint(&bytes) & INT16_MAX);
	char *text = (char *)message.data + message.size - cursor_left(&bytes);

	if (code)
		return error_set(error, code, "%s", text);
	for (const char *line; (line = strsep(&text, "\n")) && line[0];)
		notice("%s", line);
	return 0;
}

int control_ask(pid_t pid, const struct control_request *request, struct error *error)
{
	SCOPED struct buffer message = { 0 };
	pid_t recorder;
	int result = find_recorder(pid, &recorder, error);

	buffer_put_varint(&message, PROTOCOL_VERSION);
	buffer_put_varint(&message, request->switch_rule);
	buffer_put_varint(&message, request->depth);
	buffer_put_byte(&message, request->has_shortest);
	buffer_put_byte(&message, request->is_glob);
	buffer_put_varint(&message, request->shortest_ns);
	buffer_put(&message, request->rules.data, request->rules.size);
	if (result < 0 || message.size > MESSAGE_LIMIT_BYTES)
		return result < 0 ? result
				  : error_set(error, E2BIG, "the filters are longer than 32 KB");

	const struct control_peer peer = peer_of(recorder);
	const int fd = open_socket(&(struct control_peer){ { AF_UNIX }, sizeof(sa_family_t) });

	if (fd < 0 || connect(fd, (const struct sockaddr *)&peer.address, peer.size) < 0 ||
	    send(fd, message.data, message.size, MSG_NOSIGNAL) < 0)
		result = error_system(error, fd < 0 ? -fd : errno,
				      "cannot reach the recorder (process %d)", recorder);
	else
		result = take_answer(fd, recorder, error);
	file_close(fd);
	return result;
}
