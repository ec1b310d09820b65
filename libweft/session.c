/*
 * The rings in a collector's memory.
 *
 * Nothing waits for the threads that are writing when a session stops. So its addresses stay
 * mapped, with blank memory, and sessions take turns between two places.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>

#include "filter.h"
#include "library.h"

enum {
	SMALLEST_RING_SHIFT = 12,
	LARGEST_RING_SHIFT = 31,
	SMALLEST_BOARD_BYTES = 4096,
	END_ROOM_SHARE = 8,
	SIGNAL_ROOM_BYTES = 8 * RT_CELL_BYTES
};

struct thread {
	struct span_writer writer;
	uint64_t promised; /* to records that a signal handler has interrupted */
	struct rt_ring *ring;
	uint32_t epoch;
	uint8_t shift, uses_tsc;
};

__attribute__((section(SPAN_LINK_SECTION), used)) struct span_link recorder_link = { SPAN_MAGIC,
										     SPAN_VERSION };
struct session sessions[2];
static uint64_t mapped_bytes[2];
static uint32_t latest_epoch;
static __thread struct thread own __attribute__((tls_model("initial-exec")));

static void take_ring(const struct session *session, uint32_t index, uint32_t epoch,
		      struct rt_ring *ring)
{
	own = (struct thread){
		{ machine_thread_pointer(), UINT64_C(1) << session->layout.ring_shift, 0,
		  (uint64_t)session->host.board + span_ring_offset(&session->layout, index) },
		0,
		ring,
		epoch,
		(uint8_t)session->layout.ring_shift,
		session->layout.uses_tsc != 0
	};
	ring->tid = (uint32_t)SYSCALL(gettid, 0);
	ring->pid = (uint32_t)SYSCALL(getpid, 0);
	STORE(ring->tail, own.writer.head);
	SYSCALL(prctl, PR_GET_NAME, (uint64_t)ring->name);
	/* Release: the collector reads the header once it sees this. */
	STORE(ring->state, RT_RING_LIVE);
}

static __attribute__((noinline)) bool find_ring(uint32_t epoch, uint32_t tag)
{
	const struct session *session = &sessions[epoch / 2 % 2];
	struct rt_ring *rings =
		(struct rt_ring *)((char *)session->host.board + session->layout.board_bytes);

	for (uint32_t i = 0; i < session->layout.ring_count && own.epoch != epoch; i++) {
		if (LOAD(rings[i].state) != RT_RING_FREE)
			continue;

		const uint64_t mask = signals_block();

		if (own.epoch != epoch && SWAP_IF(rings[i].state, RT_RING_FREE, RT_RING_CLAIMED))
			take_ring(session, i, epoch, &rings[i]);
		signals_restore(mask);
	}
	if (own.epoch != epoch)
		ADD(session->host.board->unplaced, !(tag & SPAN_ENDS));
	return own.epoch == epoch;
}

static __attribute__((noinline)) uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* A beginning leaves room, so that a span that was kept keeps its end. */
static enum span_outcome write_span(uint32_t tag, uint64_t value, const struct span_labels *labels,
				    uint32_t epoch, struct span_lane *lane)
{
	if (!tag || (own.epoch != epoch && !find_ring(epoch, tag)))
		return SPAN_DROPPED;

	const struct cell_ring cells = { &own.writer.head, own.writer.cells, own.shift };
	const uint64_t bytes = UINT64_C(1) << own.shift, tail = LOAD(own.ring->tail);
	const uint64_t promised = machine_add(&own.promised, labels ? labels->cell_bytes : 0);

	STORE(own.writer.limit, 0);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);

	const bool has_room =
		own.writer.head + own.promised - tail <
		bytes - (tag & SPAN_ENDS ? SIGNAL_ROOM_BYTES : bytes / END_ROOM_SHARE);

	if (has_room && labels)
		cells_put_labels(cells, labels);
	if (has_room)
		cells_put_timed(cells, tag, own.uses_tsc ? machine_ticks() : monotonic_ns(), value);
	else
		cells_count_lost_span(own.ring, tag);
	STORE(own.promised, promised);
	STORE(own.writer.limit,
	      own.uses_tsc && has_room ? tail + bytes - bytes / END_ROOM_SHARE - promised : 0);
	if (lane->epoch != epoch)
		cells_open_lane(lane, (struct span_lane){ &own.writer, { 0 }, own.shift, epoch });
	return has_room ? SPAN_WRITTEN : SPAN_DROPPED;
}

/* Unsealed, the collector could shrink it, and a span would then fault. */
static bool is_sound(int fd, const struct span_layout *layout)
{
	const int seals = fcntl(fd, F_GET_SEALS);
	struct stat file;

	return seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(fd, &file) == 0 &&
	       layout->ring_shift >= SMALLEST_RING_SHIFT &&
	       layout->ring_shift <= LARGEST_RING_SHIFT &&
	       layout->board_bytes % SMALLEST_BOARD_BYTES == 0 && layout->board_bytes &&
	       layout->board_bytes <= SPAN_BOARD_BYTES &&
	       span_ring_offset(layout, layout->ring_count) <= (uint64_t)file.st_size;
}

static int64_t map_blank(const void *address, uint64_t bytes)
{
	return SYSCALL(mmap, (uint64_t)address, bytes, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0),
		       UINT64_MAX);
}

const char *session_start(int memory_fd, const struct span_layout *layout, const char *filter)
{
	const uint32_t epoch = latest_epoch + 2, turn = epoch / 2 % 2, running = LOAD(weft_epoch);
	const char *fault = is_sound(memory_fd, layout)
				    ? log_filter_check(filter)
				    : "the shared memory is not sealed, or not of the stated size";
	const uint64_t bytes = fault ? 0 : span_ring_offset(layout, layout->ring_count);
	struct session *session = &sessions[turn];

	if (fault)
		return fault;
	if (running && host_of(running)->write(0, 0, NULL, running, NULL) != SPAN_NOBODY_LISTENS)
		return "`weft record` is recording it";

	const int64_t place = bytes > mapped_bytes[turn] ? map_blank(NULL, 2 * bytes)
							 : (int64_t)session->host.board;

	if (place < 0)
		return "it has no room for the shared memory";
	*session = (struct session){
		{ write_span, (struct span_board *)place, layout->board_bytes, epoch }, *layout
	};
	mapped_bytes[turn] = bytes > mapped_bytes[turn] ? 2 * bytes : mapped_bytes[turn];
	machine_copy(session->host.filter, filter, text_length(filter, SPAN_FILTER_BYTES - 1));
	if (SYSCALL(mmap, (uint64_t)place, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		    (uint64_t)memory_fd) < 0)
		return "it cannot map the shared memory";
	/* Release: a thread that loads this epoch sees its session. */
	STORE(weft_epoch, latest_epoch = epoch);
	return NULL;
}

void session_stop(void)
{
	const uint32_t turn = latest_epoch / 2 % 2;

	(void)SWAP_IF(weft_epoch, latest_epoch, 0);
	if (mapped_bytes[turn])
		map_blank(sessions[turn].host.board, mapped_bytes[turn]);
}
