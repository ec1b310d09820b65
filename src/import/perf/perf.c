#include "import/perf/perf.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "import/perf/binaries.h"
#include "import/perf/deferred.h"
#include "import/perf/stream.h"
#include "kernel/perf_ring.h"
#include "pipeline/reorder.h"
#include "source/sampler/weights.h"

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"
/* In a directory, this file has the header. The rings' records are in data.0, data.1 and so on. */
#define MAIN_FILE "data"
/* How far out of order one ring's records may be, since an interrupt can overtake a pipeline. */
#define DISORDER_NS (10 * NS_PER_MS)

enum {
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_FINISHED_ROUND = 68,
	QUEUE_LIMIT_BYTES = 1 << 30,
	TURN_BYTES = 32 << 10,
	RELEASE_BYTES = 1 << 20
};

struct input {
	struct cursor file; /* as it is mapped */
	struct perf_stream stream;
	uint64_t newest_ns;
};

struct import {
	const char *path;
	ARRAY(struct input) inputs; /* the first has the header */
	struct input *current;
	bool is_directory, lacks_inputs;
	struct perf_header header;
	struct reorder queue;
	uint64_t settled_ns;
	struct perf_binaries binaries;
	struct perf_totals totals;
	struct perf_deferred deferred;
	struct perf_events events;
};

static bool has_magic(int fd)
{
	char magic[sizeof(MAGIC)] = { 0 };

	file_read_at(fd, magic, strlen(MAGIC), 0);
	return strcmp(magic, MAGIC) == 0 || strcmp(magic, SWAPPED_MAGIC) == 0;
}

static int open_inside(int directory_fd, const char *name)
{
	return openat(directory_fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool perf_is_data(int fd)
{
	const int inner = open_inside(fd, MAIN_FILE);
	const bool is_data = has_magic(inner < 0 ? fd : inner);

	file_close(inner);
	return is_data;
}

static void take_sample(struct import *import, struct cursor body)
{
	struct perf_sample sample;
	struct perf_counts growth;

	if (!perf_events_read(&import->events, PERF_RECORD_SAMPLE, body, &sample))
		return;
	perf_totals_advance(&import->totals, &sample, &growth);
	perf_deferred_put(&import->deferred, &sample, body, &growth);
}

/* A fork and an exit name two processes before their task. An exec's task has its process's id. */
static void follow_task(struct import *import, struct perf_event_header header, struct cursor body)
{
	const bool is_exec =
		header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC);

	cursor_take(&body, is_exec ? 0 : 8);

	const uint32_t tid = (uint32_t)cursor_unsigned(&body, 4);

	if (is_exec || header.type == PERF_RECORD_EXIT)
		perf_deferred_end_stack(&import->deferred, tid);
	else if (header.type == PERF_RECORD_FORK)
		perf_totals_forget(&import->totals, tid);
}

static void pass_on(void *context, uint64_t time_ns, uint32_t cpu, struct cursor record)
{
	struct import *import = context;
	struct cursor body = record;
	const struct perf_event_header header = perf_record_header(&body);
	struct perf_sample trailer;

	(void)time_ns, (void)cpu;
	if (header.type == PERF_RECORD_SAMPLE) {
		take_sample(import, body);
		return;
	}
	if (header.type == RECORD_CALLCHAIN_DEFERRED) {
		perf_sample_read(&trailer, &import->header.session, header.type, body);
		perf_deferred_take_chain(&import->deferred, trailer.tid, body);
	}
	follow_task(import, header, body);
	perf_binaries_check(&import->binaries, record);
	perf_events_take(&import->events, record);
}

/* Nothing after a round is older than the round before it. */
static void finish_round(struct import *import)
{
	reorder_release(&import->queue, import->settled_ns, pass_on, import);
	import->settled_ns = import->current->newest_ns;
}

static void queue_record(void *context, struct cursor record)
{
	struct import *import = context;
	struct cursor body = record;
	const uint32_t type = perf_record_header(&body).type;
	struct perf_sample sample;

	if ((type == RECORD_FINISHED_ROUND && import->inputs.count == 1) ||
	    reorder_waiting_bytes(&import->queue) > QUEUE_LIMIT_BYTES)
		finish_round(import);
	if (type >= PERF_FIRST_OWN_RECORD)
		return;
	perf_sample_read(&sample, &import->header.session, type, body);
	import->current->newest_ns = MAX(import->current->newest_ns, sample.time_ns);
	reorder_add(&import->queue, sample.time_ns, 0, record.at, cursor_left(&record));
}

/* Of those that have more to read; or NULL. */
static struct input *furthest_behind(struct import *import, size_t *unread_bytes)
{
	struct input *found = NULL;

	*unread_bytes = 0;
	ARRAY_EACH(input, import->inputs) {
		*unread_bytes += cursor_left(&input->stream.data);
		if (cursor_left(&input->stream.data) &&
		    (!found || input->newest_ns < found->newest_ns))
			found = input;
	}
	return found;
}

/* The files of a directory have no rounds. Each is one ring's, so they are merged by time. */
static void read_records(struct import *import)
{
	size_t release_bytes = RELEASE_BYTES, total_bytes = 0, unread_bytes;

	for (struct input *input; (input = furthest_behind(import, &unread_bytes));) {
		const size_t left = cursor_left(&input->stream.data);

		/* Each release sorts the queue, so the queue first has to double. */
		if (import->inputs.count > 1 && input->newest_ns > DISORDER_NS &&
		    reorder_waiting_bytes(&import->queue) > release_bytes) {
			reorder_release(&import->queue, input->newest_ns - DISORDER_NS, pass_on,
					import);
			release_bytes = RELEASE_BYTES + 2 * reorder_waiting_bytes(&import->queue);
		}
		import->current = input;
		while (cursor_left(&input->stream.data) > left - MIN(left, TURN_BYTES))
			perf_stream_step(&input->stream, queue_record, import);
		total_bytes = MAX(total_bytes, unread_bytes);
		progress_show("converting", import->path, total_bytes - unread_bytes,
			      total_bytes + 1);
	}
	ARRAY_EACH(input, import->inputs)
		perf_stream_finish(&input->stream);
	reorder_release(&import->queue, UINT64_MAX, pass_on, import);
}

static void write_properties(const struct perf_events *events)
{
	const struct task *first =
		map_get(&pipeline_catalog(events->pipeline)->tasks_by_tid, events->first_pid);

	pipeline_property(events->pipeline, "start_ns", "%" PRIu64, events->first_ns);
	pipeline_property(events->pipeline, "end_ns", "%" PRIu64, events->latest_ns);
	pipeline_property(events->pipeline, "process.pid", "%" PRIu32, events->first_pid);
	if (first)
		pipeline_property(events->pipeline, "process.path", "%s", first->name);
}

static int read_header(struct import *import, struct pipeline *pipeline, struct error *error)
{
	if (!import->inputs.items)
		abort();

	struct input *first = import->inputs.items;
	struct cursor rest = first->file;
	const struct cursor magic = cursor_take(&rest, strlen(MAGIC));

	if (!magic.failed && memcmp(magic.at, SWAPPED_MAGIC, strlen(MAGIC)) == 0)
		return error_set(error, ENOTSUP,
				 "cannot read %s: it is a perf.data of a big-endian machine",
				 import->path);
	if (!perf_header_read(&import->header, first->file, pipeline))
		return error_set(error, EINVAL,
				 "cannot read %s: its header is damaged or cut short",
				 import->path);
	if (import->header.has_ring_files && !import->is_directory)
		return error_set(error, EINVAL,
				 "cannot read %s: it is only the header of what `perf record "
				 "--threads` wrote (name the whole directory)",
				 import->path);
	import->lacks_inputs |= import->header.has_ring_files && import->inputs.count == 1;
	first->stream.data = import->header.data;
	perf_header_borrow_formats(&import->header);
	return 0;
}

static void convert(struct import *import, struct pipeline *pipeline)
{
	struct perf_session *session = &import->header.session;
	struct address_spaces *spaces = address_spaces_create(&session->space_options);

	import->events = (struct perf_events){ session, pipeline, { pipeline, spaces } };
	import->deferred.events = &import->events;
	import->binaries.header = &import->header;
	import->binaries.spaces = spaces;
	read_records(import);
	perf_deferred_finish(&import->deferred);
	perf_weights_set_aside(session, pipeline);
	perf_events_finish(&import->events);
	write_properties(&import->events);
	if (import->lacks_inputs)
		notice("%s lacks some of its " MAIN_FILE ".N files; showing the rest",
		       import->path);
	if (session->is_damaged)
		notice("%s is damaged or cut short; showing what is intact", import->path);
	address_spaces_destroy(spaces);
	perf_binaries_free(&import->binaries);
	perf_totals_free(&import->totals);
	reorder_free(&import->queue);
}

static int add_input(struct import *import, int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;

	const size_t size = (size_t)status.st_size;
	const void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;

	if (bytes == MAP_FAILED)
		return -errno;
	if (!import->inputs.count || status.st_mtime > import->binaries.written.tv_sec)
		import->binaries.written = status.st_mtim;
	ARRAY_PUSH(import->inputs, (struct input){ cursor_over(bytes, size),
						   { &import->header, cursor_over(bytes, size) } });
	return 0;
}

static int add_inside(struct import *import, int directory_fd, const char *name,
		      struct error *error)
{
	const int fd = open_inside(directory_fd, name), result = add_input(import, fd);

	file_close(fd);
	return result < 0 ? error_system(error, -result, "cannot read %s/%s", import->path, name)
			  : 0;
}

static int is_ring_file(const struct dirent *entry)
{
	return text_starts_with(entry->d_name, MAIN_FILE ".") &&
	       text_is_digits(entry->d_name + strlen(MAIN_FILE "."));
}

static int add_directory(struct import *import, int fd, struct error *error)
{
	SCOPED struct dirent **entries = NULL;
	const int count = scandirat(fd, ".", &entries, is_ring_file, versionsort);
	int result = count < 0 ? file_read_error(error, errno, import->path)
			       : add_inside(import, fd, MAIN_FILE, error);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		import->lacks_inputs |= strtol(name + strlen(MAIN_FILE "."), NULL, 10) != i;
		if (result == 0)
			result = add_inside(import, fd, name, error);
		free(entries[i]);
	}
	return result;
}

int perf_import(int fd, const char *path, bool prints_tracepoints, struct pipeline *pipeline,
		struct error *error)
{
	struct import import = { path, .is_directory = !has_magic(fd) };
	int result =
		import.is_directory ? add_directory(&import, fd, error) : add_input(&import, fd);

	if (result < 0 && !import.is_directory)
		file_read_error(error, -result, path);
	if (result == 0 && (result = read_header(&import, pipeline, error)) == 0) {
		import.header.session.formats.prints = prints_tracepoints;
		convert(&import, pipeline);
	}
	perf_header_free(&import.header);
	ARRAY_EACH(input, import.inputs)
		if (cursor_left(&input->file))
			munmap((void *)input->file.at, cursor_left(&input->file));
	free(import.inputs.items);
	return result;
}
