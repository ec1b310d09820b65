#include "remote/link.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"

enum {
	READ_BYTES = 256 << 10
};

void link_open(struct link *link, int fd)
{
	struct stat file = { 0 };

	fstat(fd, &file);
	*link = (struct link){ fd, S_ISSOCK(file.st_mode), S_ISREG(file.st_mode),
			       .frame_limit = LINK_FRAME_LIMIT, .heard_ns = clock_now_ns() };
}

void link_close(struct link *link)
{
	file_close(link->fd);
	buffer_free(&link->in);
	buffer_free(&link->out);
	*link = (struct link){ .fd = -1 };
}

void link_put_start(struct link *link)
{
	const struct file_header header = file_header_make();

	buffer_put(&link->out, &header, sizeof(header));
}

void link_put(struct link *link, enum message_kind kind, uint64_t first, uint64_t last,
	      const struct buffer *payload)
{
	const struct buffer bytes = payload ? *payload : (struct buffer){ 0 };
	struct chunk_header header = { .kind = (uint16_t)kind,
				       .stored_bytes = (uint32_t)bytes.size,
				       .first_ns = first,
				       .last_ns = last,
				       .payload_hash = chunk_hash_payload(bytes.data, bytes.size) };

	chunk_header_seal(&header);
	buffer_put(&link->out, &header, sizeof(header));
	buffer_put(&link->out, bytes.data, bytes.size);
}

static void drop_front(struct buffer *bytes, size_t *used)
{
	if (!*used || *used < bytes->size - *used)
		return;
	memmove(bytes->data, bytes->data + *used, bytes->size -= *used);
	*used = 0;
}

static bool has_moved(struct link *link, ssize_t size)
{
	if (size < 0 && errno != EAGAIN && errno != EINTR)
		link->failure = -errno;
	return size > 0;
}

bool link_flush(struct link *link)
{
	const size_t unsent = link_unsent_bytes(link);

	while (!link->failure && link_unsent_bytes(link)) {
		const uint8_t *data = link->out.data + link->sent;
		const size_t left = link_unsent_bytes(link);
		const ssize_t size = link->is_socket ? send(link->fd, data, left, MSG_NOSIGNAL)
						     : write(link->fd, data, left);

		if (!has_moved(link, size))
			break;
		link->sent += (size_t)size;
		link->has_sent = true;
	}
	drop_front(&link->out, &link->sent);
	return link_unsent_bytes(link) < unsent;
}

bool link_fill(struct link *link)
{
	drop_front(&link->in, &link->taken);

	const ssize_t size = read(link->fd, buffer_reserve(&link->in, READ_BYTES), READ_BYTES);

	if (size == 0 && !link->is_file)
		link->failure = -EPIPE;
	if (!has_moved(link, size))
		return false;
	link->in.size += (size_t)size;
	link->heard_ns = clock_now_ns();
	return true;
}

void link_exchange(struct link *link, uint64_t timeout_ns)
{
	link_flush(link);
	poll(&(struct pollfd){ link->fd, link_unsent_bytes(link) ? POLLIN | POLLOUT : POLLIN }, 1,
	     (int)(timeout_ns / NS_PER_MS));
	link_fill(link);
}

static bool fail(struct link *link, const char *fault)
{
	link->fault = fault;
	link->failure = link->failure ? link->failure : -EPROTO;
	return false;
}

static bool take_start(struct link *link, struct cursor bytes, struct message *message)
{
	struct file_header header;

	if (memcmp(bytes.at, FILE_MAGIC, MIN(cursor_left(&bytes), sizeof(header.magic))) != 0)
		return fail(link, "it does not speak weft's protocol");
	if (cursor_left(&bytes) < sizeof(header))
		return false;
	memcpy(&header, bytes.at, sizeof(header));
	if (header.version != FORMAT_VERSION || header.header_bytes != sizeof(header))
		return fail(link, "it speaks another version of weft's protocol");
	*message = (struct message){ .whole = cursor_take(&bytes, sizeof(header)) };
	link->taken += sizeof(header);
	return link->has_started = true;
}

bool link_next(struct link *link, struct message *message)
{
	struct chunk_header *header = &message->header;
	struct cursor bytes = link_unread(link);

	if (link->fault || !cursor_left(&bytes))
		return false;
	if (!link->has_started || *bytes.at == (uint8_t)FILE_MAGIC[0])
		return take_start(link, bytes, message);
	if (cursor_left(&bytes) < sizeof(*header))
		return false;
	memcpy(header, bytes.at, sizeof(*header));
	if (header->magic == CHUNK_MAGIC && header->stored_bytes > link->frame_limit)
		return fail(link, "it sent an oversized frame");
	if (!chunk_header_is_valid(header) || header->kind == MESSAGE_START)
		return fail(link, "it sent garbage");
	message->whole = cursor_take(&bytes, sizeof(*header) + header->stored_bytes);
	if (bytes.failed)
		return false;
	message->payload = cursor_over(message->whole.at + sizeof(*header), header->stored_bytes);
	if (chunk_hash_payload(message->payload.at, header->stored_bytes) != header->payload_hash)
		return fail(link, "it sent a damaged frame");
	link->taken += cursor_left(&message->whole);
	return true;
}

bool link_find_start(struct link *link)
{
	const size_t length = strlen(FILE_MAGIC);

	link->taken += link->fault && link->taken < link->in.size;
	link->failure = link->failure == -EPROTO ? 0 : link->failure;
	link->fault = NULL;
	link->has_started = false;

	const struct cursor bytes = link_unread(link);
	const size_t left = cursor_left(&bytes);
	const uint8_t *found = left ? memmem(bytes.at, left, FILE_MAGIC, length) : NULL;

	link->taken += found ? (size_t)(found - bytes.at) : left - MIN(left, length - 1);
	return found;
}

const char *link_cause(const struct link *link)
{
	return link->fault		 ? link->fault
	       : link->failure == -EPIPE ? "it closed the connection"
					 : strerrordesc_np(-link->failure);
}
