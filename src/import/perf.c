#include "import/perf.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/file.h"
#include "base/progress.h"
#include "event/reorder.h"
#include "import/perf_header.h"
#include "kernel/perf_ring.h"
#include "source/perf/events.h"

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"

enum {
	FIRST_OWN_RECORD = 64,
	RECORD_FINISHED_ROUND = 68,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_SIZED = 83,
	RECORD_TYPE_LIMIT = 128,
	QUEUE_LIMIT_BYTES = 1 << 30,
	/* How many sound records in a row show where the next one starts, after damage. */
	RECORDS_OF_PROOF = 4
};

struct import {
	struct perf_header header;
	struct perf_events events;
	struct reorder queue;
	uint64_t newest_ns, settled_ns;
	ZSTD_DStream *unpacker;
	struct buffer unpacked;
};

bool perf_is_data(const char *path)
{
	struct stat file;
	const int fd = stat(path, &file) == 0 && S_ISREG(file.st_mode)
			       ? open(path, O_RDONLY | O_CLOEXEC)
			       : -1;
	char magic[sizeof(MAGIC)] = { 0 };

	file_read_at(fd, magic, strlen(MAGIC), 0);
	file_close(fd);
	return strcmp(magic, MAGIC) == 0 || strcmp(magic, SWAPPED_MAGIC) == 0;
}

static void pass_on(void *events, uint64_t time_ns, uint32_t cpu, struct cursor record)
{
	(void)time_ns, (void)cpu;
	perf_events_take(events, record);
}

/* Nothing after a round is older than the round before it. */
static void finish_round(struct import *import)
{
	reorder_release(&import->queue, import->settled_ns, pass_on, &import->events);
	import->settled_ns = import->newest_ns;
}

static void queue_record(struct import *import, struct cursor record)
{
	struct cursor body = record;
	const uint32_t type = perf_record_header(&body).type;
	struct perf_sample sample;

	if (type == RECORD_FINISHED_ROUND ||
	    reorder_waiting_bytes(&import->queue) > QUEUE_LIMIT_BYTES)
		finish_round(import);
	if (type >= FIRST_OWN_RECORD)
		return;
	perf_sample_read(&sample, &import->header.session, type, body);
	import->newest_ns = MAX(import->newest_ns, sample.time_ns);
	reorder_add(&import->queue, sample.time_ns, 0, record.at, cursor_left(&record));
}

/* Leaves the cursor alone if no whole and sound record starts there. */
static bool take_record(struct cursor *data, struct cursor *record)
{
	struct cursor peek = *data;
	const struct perf_event_header header = perf_record_header(&peek);

	if (peek.failed || !header.type || header.type >= RECORD_TYPE_LIMIT ||
	    header.size < sizeof(header) || header.size > cursor_left(data) ||
	    (header.type < FIRST_OWN_RECORD && header.size % 4))
		return false;
	*record = cursor_take(data, header.size);
	return true;
}

/* The compressed records make one stream, and a record may lie across two of them. */
static void unpack(struct import *import, struct cursor packed)
{
	enum {
		STEP_BYTES = 1 << 20
	};
	ZSTD_inBuffer in = { packed.at, cursor_left(&packed) };
	struct buffer *unpacked = &import->unpacked;

	if (!import->unpacker && !(import->unpacker = ZSTD_createDStream()))
		abort();
	for (bool is_full = true; in.pos < in.size || is_full;) {
		ZSTD_outBuffer out = { buffer_reserve(unpacked, STEP_BYTES), STEP_BYTES };
		const bool has_failed =
			ZSTD_isError(ZSTD_decompressStream(import->unpacker, &out, &in));
		struct cursor rest = cursor_over(unpacked->data, unpacked->size + out.pos), record;

		while (take_record(&rest, &record))
			queue_record(import, record);
		unpacked->size = cursor_left(&rest);
		memmove(unpacked->data, rest.at, unpacked->size);
		is_full = out.pos == out.size;
		if (has_failed || unpacked->size > UINT16_MAX) {
			import->header.session.is_damaged = true;
			unpacked->size = 0;
			return;
		}
	}
}

static void skip_damage(struct cursor *data)
{
	for (size_t sound = 0; sound < RECORDS_OF_PROOF && !cursor_take(data, 1).failed;) {
		struct cursor ahead = *data, record;

		for (sound = 0; sound < RECORDS_OF_PROOF && take_record(&ahead, &record);)
			sound++;
	}
}

static void read_records(struct import *import, const char *path)
{
	struct cursor data = import->header.data, record;
	const size_t size = cursor_left(&data);

	while (cursor_left(&data)) {
		if (!take_record(&data, &record)) {
			import->header.session.is_damaged = true;
			skip_damage(&data);
			continue;
		}

		struct cursor body = record;
		const uint32_t type = perf_record_header(&body).type;

		if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED_SIZED)
			unpack(import, type == RECORD_COMPRESSED
					       ? body
					       : cursor_take(&body, cursor_unsigned(&body, 8)));
		perf_header_take(&import->header, type, body, &data);
		queue_record(import, record);
		progress_show("converting", path, size - cursor_left(&data), size + 1);
	}
	reorder_release(&import->queue, UINT64_MAX, pass_on, &import->events);
}

static void write_properties(const struct perf_events *events)
{
	const struct task *first =
		map_get(&store_writer_catalog(events->writer)->tasks_by_tid, events->first_pid);

	store_writer_property(events->writer, "start_ns", "%" PRIu64, events->first_ns);
	store_writer_property(events->writer, "end_ns", "%" PRIu64, events->latest_ns);
	store_writer_property(events->writer, "process.pid", "%" PRIu32, events->first_pid);
	if (first)
		store_writer_property(events->writer, "process.path", "%s", first->name);
}

static int import_mapped(struct cursor file, const char *path, bool prints_tracepoints,
			 struct store_writer *writer, struct error *error)
{
	struct import import = { 0 };

	if (memcmp(file.at, MAGIC, strlen(MAGIC)) != 0)
		return error_set(error, ENOTSUP,
				 "cannot read %s: it is a perf.data of a big-endian machine", path);
	if (!perf_header_read(&import.header, file, writer)) {
		perf_header_free(&import.header);
		return error_set(error, EINVAL,
				 "cannot read %s: its header is damaged or cut short", path);
	}
	perf_header_borrow_formats(&import.header);
	import.header.session.formats.prints = prints_tracepoints;
	import.events =
		(struct perf_events){ &import.header.session,
				      writer,
				      { writer,
					address_spaces_create(&import.header.session.space_options)
				      } };
	read_records(&import, path);
	perf_events_finish(&import.events);
	write_properties(&import.events);
	if (import.header.session.is_damaged || import.unpacked.size)
		notice("%s is damaged or cut short; showing what is intact", path);
	address_spaces_destroy(import.events.stacks.spaces);
	perf_header_free(&import.header);
	reorder_free(&import.queue);
	ZSTD_freeDStream(import.unpacker);
	buffer_free(&import.unpacked);
	return 0;
}

int perf_import(const char *path, bool prints_tracepoints, struct store_writer *writer,
		struct error *error)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat file = { 0 };
	void *bytes = fd < 0 || fstat(fd, &file) < 0
			      ? MAP_FAILED
			      : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	const int result = bytes == MAP_FAILED
				   ? error_system(error, errno, "cannot read %s", path)
				   : import_mapped(cursor_over(bytes, (size_t)file.st_size), path,
						   prints_tracepoints, writer, error);

	if (bytes != MAP_FAILED)
		munmap(bytes, (size_t)file.st_size);
	file_close(fd);
	return result;
}
