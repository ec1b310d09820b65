/*
 * No record tells that a server has closed a socket. So a connection that has been silent for a
 * while is looked up in /proc, at intervals that grow with its silence.
 */
#include "source/requests/connections.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/duration.h"
#include "decode/socket_address.h"

#define TEND_NS (25 * NS_PER_MS)
#define FIRST_LOOK_NS (50 * NS_PER_MS)
#define IDLE_NS NS_PER_S

struct connection {
	struct conversation conversation;
	struct connection_facts facts;
	struct request_events *events;
	uint64_t inode;
	uint64_t used_ns, seen_ns; /* its last transfer; and the last time that it was open */
	uint32_t tid;		   /* of that transfer */
	int32_t fd;
	bool is_closed; /* at the last look; its last records may not have been taken then */
};

static void write_exchange(void *context, const struct exchange *exchange)
{
	const struct connection *connection = context;

	request_events_write(connection->events, &connection->facts, exchange);
}

static struct value describe_peer(const struct tasks_transfer *record)
{
	const char *name = (const char *)(record + 1);
	struct buffer text = { 0 };

	if (record->family != AF_UNIX)
		socket_peer_text(
			&text, "",
			cursor_over(&record->family, 2 * sizeof(__u16) + sizeof(record->address)));
	else if (record->is_served)
		buffer_printf(&text, record->peer_pid ? "pid %" PRIu32 : "unix", record->peer_pid);
	else if (record->name_bytes)
		buffer_printf(&text, "unix:%s%.*s", name[0] ? "" : "@",
			      record->name_bytes - !name[0], name + !name[0]);
	return (struct value){ text.size, (const char *)text.data };
}

static struct connection *add(struct connections *connections, const struct tasks_transfer *record)
{
	struct connection *connection =
		map_ensure(&connections->by_inode, record->inode, sizeof(*connection));

	connection->conversation =
		(struct conversation){ write_exchange, connection,
				       record->family == AF_UNIX ? "UNIX" : "TCP" };
	connection->facts = (struct connection_facts){ describe_peer(record), record->connection,
						       record->is_served };
	connection->events = &connections->events;
	connection->inode = record->inode;
	return connection;
}

static void free_rest(struct connection *connection)
{
	free((void *)connection->facts.peer.text);
	free(connection);
}

static void end(struct connections *connections, struct connection *connection)
{
	conversation_end(&connection->conversation, EXCHANGE_CLOSED, connection->seen_ns);
	free_rest(map_remove(&connections->by_inode, connection->inode));
}

static struct transfer transfer_of(const struct tasks_transfer *record, size_t size)
{
	struct cursor bytes = cursor_over(record + 1, size - sizeof(*record));
	const uint64_t time_ns = record->head.start_ns;
	const bool is_reply = record->sends == record->is_served;
	/* An upstream's request begins when its connection does. */
	const uint64_t since_ns = !record->sends ? record->arrived_ns
				  : is_reply	 ? 0
						 : record->opened_ns;

	cursor_take(&bytes, record->name_bytes);
	return (struct transfer){
		{ time_ns, since_ns ? MIN(since_ns, time_ns) : time_ns, record->head.tid },
		record->opened_ns,
		{ bytes,
		  record->has_tail ? cursor_over(record->tail, sizeof(record->tail))
		  : cursor_left(&bytes) == (size_t)record->result ? bytes
								  : (struct cursor){ 0 },
		  (uint64_t)record->result },
		is_reply
	};
}

void connections_take(struct connections *connections, const struct tasks_transfer *record,
		      size_t size)
{
	struct connection *connection = map_get(&connections->by_inode, record->inode);

	if (!connection && record->result <= 0)
		return;
	connection = connection ? connection : add(connections, record);
	connection->used_ns = connection->seen_ns = record->head.start_ns;
	connection->tid = record->head.tid;
	connection->fd = record->fd;
	connection->is_closed = false;
	if (record->result > 0) {
		const struct transfer transfer = transfer_of(record, size);

		conversation_take(&connection->conversation, &transfer);
	} else if (record->result < 0 || !record->is_served ||
		   !conversation_is_waiting(&connection->conversation)) {
		/* A client that has only finished sending still gets its reply. */
		end(connections, connection);
	}
}

/* The thread may have ended, and left the socket to the others. */
static bool is_closed(const struct connections *connections, const struct connection *connection)
{
	const struct task *task =
		catalog_task(pipeline_catalog(connections->events.sink->pipeline), connection->tid);
	char path[64], link[32] = { 0 }, wanted[sizeof(link)];

	snprintf(wanted, sizeof(wanted), "socket:[%" PRIu64 "]", connection->inode);
	for (uint32_t id = connection->tid;; id = task->pid) {
		snprintf(path, sizeof(path),
			 connection->fd < 0 ? "/proc/%" PRIu32 "/exe" : "/proc/%" PRIu32 "/fd/%d",
			 id, connection->fd);
		if (readlink(path, link, sizeof(link) - 1) >= 0)
			return connection->fd >= 0 && strcmp(link, wanted) != 0;
		if (errno != ENOENT || id == task->pid)
			return errno == ENOENT;
	}
}

/* Returns whether it has ended. */
static bool tend(struct connections *connections, struct connection *connection, uint64_t now_ns)
{
	const uint64_t silent_ns = now_ns - MIN(connection->used_ns, now_ns);

	if (silent_ns < FIRST_LOOK_NS)
		return false;
	if (connection->is_closed)
		return true;
	conversation_tend(&connection->conversation, now_ns);

	const bool is_waiting = conversation_is_waiting(&connection->conversation);

	if (is_waiting && connection->facts.is_served)
		connections->late_ns = now_ns;
	if (conversation_is_blank(&connection->conversation))
		return silent_ns > IDLE_NS;
	if (now_ns >= connection->seen_ns +
			      (is_waiting ? silent_ns / 16 : MAX(silent_ns / 2, IDLE_NS)) &&
	    !(connection->is_closed = is_closed(connections, connection)))
		connection->seen_ns = now_ns;
	return false;
}

void connections_tend(struct connections *connections, uint64_t now_ns)
{
	SCOPED ARRAY(struct connection *) ended = { 0 };

	if (now_ns < connections->tended_ns + TEND_NS)
		return;
	connections->tended_ns = now_ns;
	MAP_EACH(struct connection, connection, connections->by_inode)
		if (tend(connections, connection, now_ns))
			ARRAY_PUSH(ended, connection);
	ARRAY_EACH(connection, ended)
		end(connections, *connection);
}

static void forget(void *connection)
{
	conversation_free(&((struct connection *)connection)->conversation);
	free_rest(connection);
}

void connections_forget(struct connections *connections)
{
	map_free(&connections->by_inode, forget);
}

void connections_finish(struct connections *connections, uint64_t now_ns)
{
	MAP_EACH(struct connection, connection, connections->by_inode) {
		const bool has_ended =
			conversation_is_waiting(&connection->conversation) &&
			(connection->is_closed || is_closed(connections, connection));

		conversation_end(&connection->conversation,
				 has_ended ? EXCHANGE_CLOSED : EXCHANGE_UNFINISHED,
				 has_ended ? connection->seen_ns : now_ns);
		free_rest(connection);
	}
	map_free(&connections->by_inode, NULL);
}

void connections_free(struct connections *connections)
{
	connections_forget(connections);
	request_events_free(&connections->events);
}
