/*
 * Takes a uftrace.data from `uftrace record --host`. A message is a magic number, a type and a
 * size, all big-endian, and then bytes for the end of one of the directory's files.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "remote/intake.h"

enum {
	MAGIC = 0xface,
	HEADER_BYTES = 8,
	INFO_HEADER_BYTES = 40,
	FRAME_LIMIT = 256 << 20,
	/* uftrace sends nothing while its program is quiet. */
	SILENCE_LIMIT_S = 24 * 60 * 60
};

enum {
	SEND_NAME = 101,
	SEND_TASK_DATA,
	SEND_KERNEL_DATA,
	SEND_PERF_DATA,
	SEND_INFO,
	SEND_FILE,
	SEND_END
};

struct state {
	char *name;
	int directory_fd, fd;
	uint64_t left_bytes; /* of the message whose file is open */
	bool is_whole;
};

static char *take_text(struct cursor *bytes, uint64_t size)
{
	const struct cursor text = cursor_take(bytes, size);

	return string_format("%.*s", (int)cursor_left(&text), text.at ? (const char *)text.at : "");
}

static int admit(struct intake *intake, struct cursor name, struct error *error)
{
	struct state *state = intake->state;
	SCOPED char *wanted = take_text(&name, cursor_left(&name));

	state->directory_fd =
		inbox_create(&intake->depot->inbox, wanted, true, &state->name, error);
	if (state->directory_fd < 0)
		return state->directory_fd;
	intake->is_admitted = true;
	notice("receiving %s from %s, which is uftrace", state->name, intake->peer);
	return 0;
}

/* The header of `info` travels big-endian, and is stored in the order that it names. */
static void put_info_header(struct buffer *out, struct cursor *bytes)
{
	enum {
		ORDER_OFFSET = 14,
		LITTLE = 1
	};
	static const size_t numbers[][2] = { { 8, 4 }, { 12, 2 }, { 16, 8 }, { 24, 8 }, { 32, 2 } };
	const struct cursor header = cursor_take(bytes, INFO_HEADER_BYTES);

	buffer_put(out, header.at, cursor_left(&header));
	for (size_t i = 0; out->size && header.at[ORDER_OFFSET] == LITTLE && i < COUNT_OF(numbers);
	     i++)
		for (size_t k = 0; k < numbers[i][1]; k++)
			out->data[numbers[i][0] + k] =
				header.at[numbers[i][0] + numbers[i][1] - 1 - k];
}

static char *take_file_name(uint64_t type, struct cursor *bytes, struct buffer *start)
{
	if (type == SEND_INFO) {
		put_info_header(start, bytes);
		return string_copy("info");
	}

	const uint64_t number = cursor_ordered(bytes, 4, true);

	if (type == SEND_FILE)
		return take_text(bytes, number);
	return string_format("%s%" PRIu64 ".dat",
			     type == SEND_KERNEL_DATA ? "kernel-cpu"
			     : type == SEND_PERF_DATA ? "perf-cpu"
						      : "",
			     number);
}

/* `bytes` is the start of a message of `size` bytes. */
static int open_file(struct intake *intake, uint64_t type, uint64_t size, struct cursor bytes,
		     struct error *error)
{
	struct state *state = intake->state;
	SCOPED struct buffer start = { 0 };
	SCOPED char *name = take_file_name(type, &bytes, &start);
	const uint64_t left_bytes =
		size - MIN(size, (uint64_t)(bytes.at - link_unread(&intake->link).at));
	int result = 0;

	if (bytes.failed || !inbox_name_is_plain(name))
		result = error_set(error, EPROTO, "it sent a file with the name '%.100s'", name);
	else if ((state->fd = file_create_private(state->directory_fd, name,
						  O_APPEND | O_NOFOLLOW)) < 0)
		result = error_system(error, -state->fd, "cannot write %s/%s", state->name, name);
	else if ((result = file_write_all(state->fd, start.data, start.size)) < 0)
		error_system(error, -result, "cannot write %s/%s", state->name, name);
	if (result < 0 || !left_bytes)
		file_close(state->fd);
	else
		state->left_bytes = left_bytes;
	intake->link.taken += result < 0 ? 0 : size - left_bytes;
	return result;
}

/* Each of these two returns 1 if it took anything. */
static int begin_message(struct intake *intake, struct error *error)
{
	struct state *state = intake->state;
	struct cursor bytes = link_unread(&intake->link);
	const uint64_t magic = cursor_ordered(&bytes, 2, true),
		       type = cursor_ordered(&bytes, 2, true),
		       size = cursor_ordered(&bytes, 4, true);

	if (bytes.failed)
		return 0;
	if (magic != MAGIC || type < SEND_NAME || type > SEND_END ||
	    (type == SEND_NAME) == intake->is_admitted)
		return error_set(error, EPROTO, "it does not speak the protocol of uftrace 0.13");
	if (intake->depot->token.size)
		return error_set(error, EACCES, "a token is needed, and uftrace cannot give one");
	if (size > (type == SEND_NAME ? PATH_MAX : FRAME_LIMIT))
		return error_set(error, EPROTO, "it sent an oversized frame");

	const struct cursor start = cursor_take(&bytes, MIN(size, PATH_MAX));

	if (bytes.failed)
		return 0;
	intake->link.taken += HEADER_BYTES + (type == SEND_NAME ? size : 0);
	intake->is_over = state->is_whole = type == SEND_END;
	state->fd = -1;

	const int result = type == SEND_NAME  ? admit(intake, start, error)
			   : type == SEND_END ? 0
					      : open_file(intake, type, size, start, error);

	return result < 0 ? result : 1;
}

static int continue_message(struct intake *intake, struct error *error)
{
	struct state *state = intake->state;
	const struct cursor bytes = link_unread(&intake->link);
	const size_t size = MIN(cursor_left(&bytes), state->left_bytes);
	const int result = file_write_all(state->fd, bytes.at, size);

	if (result < 0)
		return error_system(error, -result, "cannot write to %s", state->name);
	intake->link.taken += size;
	if (!(state->left_bytes -= size))
		close(state->fd);
	return size > 0;
}

static int take(struct intake *intake, struct error *error)
{
	const struct state *state = intake->state;
	int result = 1;

	while (result > 0 && !intake->is_over)
		result = (state->left_bytes ? continue_message : begin_message)(intake, error);
	return MIN(result, 0);
}

/* uftrace sends `info` last, and nothing opens the directory without one. */
static void supply_info(const struct state *state)
{
	static const uint8_t header[INFO_HEADER_BYTES] = {
		'F', 't', 'r', 'a', 'c', 'e', '!', 0, 4, 0, 0, 0, INFO_HEADER_BYTES, 0, 1, 2
	};
	const int fd = file_create_private(state->directory_fd, "info", O_EXCL);

	if (fd >= 0)
		file_write_all(fd, header, sizeof(header));
	file_close(fd);
}

static void end(struct intake *intake, const char *cause)
{
	struct state *state = intake->state;

	if (state->left_bytes)
		close(state->fd);
	if (state->is_whole) {
		notice("stored %s", state->name);
		inbox_deliver(&intake->depot->inbox, state->name);
	} else if (intake->is_admitted) {
		supply_info(state);
		notice("dropped %s: %s; %s is cut short", intake->peer, cause, state->name);
	} else {
		notice("dropped %s: %s", intake->peer, cause);
	}
	if (intake->is_admitted)
		close(state->directory_fd);
	free(state->name);
}

const struct protocol uftrace_protocol = { sizeof(struct state), SILENCE_LIMIT_S, take, end };
