#include "store/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "store/aliases.h"
#include "store/extent.h"
#include "store/input.h"
#include "store/names.h"

enum {
	SCAN_BYTES = 64 * 1024
};

struct store_reader {
	char *path;
	int fd;
	uint64_t size, loaded_bytes, damaged_chunks;
	bool is_cut, is_split, lacks_tasks;
	ZSTD_DCtx *decompressor;
	struct buffer stored;
	struct catalog catalog;
	ARRAY(struct index_entry) index, summaries;
	ARRAY(struct task_chunks) tasks;
};

static bool read_header(const struct store_reader *reader, uint64_t offset,
			struct chunk_header *header)
{
	return file_read_at(reader->fd, header, sizeof(*header), offset) == 0 &&
	       chunk_header_is_valid(header);
}

static bool load(struct store_reader *reader, uint64_t offset, struct chunk_header *header,
		 struct buffer *payload)
{
	payload->size = reader->stored.size = 0;
	if (!read_header(reader, offset, header))
		return false;

	uint8_t *stored = buffer_reserve(&reader->stored, header->stored_bytes);

	if (file_read_at(reader->fd, stored, header->stored_bytes, offset + sizeof(*header)) < 0 ||
	    chunk_hash_payload(stored, header->stored_bytes) != header->payload_hash ||
	    ZSTD_decompressDCtx(reader->decompressor, buffer_reserve(payload, header->raw_bytes),
				header->raw_bytes, stored,
				header->stored_bytes) != header->raw_bytes)
		return false;
	payload->size = header->raw_bytes;
	return true;
}

bool store_reader_load(struct store_reader *reader, uint64_t offset, struct chunk_header *header,
		       struct buffer *payload)
{
	const bool loaded = load(reader, offset, header, payload);

	reader->damaged_chunks += !loaded;
	reader->loaded_bytes += loaded ? sizeof(*header) + header->stored_bytes : 0;
	store_reader_show_progress(reader, reader->loaded_bytes, reader->size);
	return loaded;
}

void store_reader_show_progress(const struct store_reader *reader, uint64_t done, uint64_t total)
{
	if (!reader->is_split)
		progress_show("reading",
			      text_starts_with(reader->path, "/proc/") ? "the recording"
								       : reader->path,
			      done, total);
}

bool store_reader_peek(struct store_reader *reader, const struct index_entry *entry,
		       struct buffer *bytes)
{
	SCOPED struct buffer payload = { 0 };
	struct chunk_header header;
	const bool loaded = load(reader, entry->offset, &header, &payload);

	buffer_put(bytes, payload.data, payload.size);
	return loaded;
}

struct chunk_range store_reader_summaries(const struct store_reader *reader, uint32_t tid,
					  uint32_t class)
{
	size_t first = 0, end;

	if (!reader->summaries.count)
		return (struct chunk_range){ 0 };
	if (tid)
		ARRAY_FIND_AFTER(first, reader->summaries, tid, tid - 1);
	ARRAY_FIND_AFTER(end, reader->summaries, tid, tid);
	return chunk_range_of(
		&(struct task_chunks){ NULL, reader->summaries.items + first, end - first },
		CHUNK_SUMMARY, class);
}

struct store_reader *store_reader_split(const struct store_reader *reader)
{
	struct store_reader *split = memory_zeroed(1, sizeof(*split));

	*split = (struct store_reader){ .path = reader->path,
					.fd = reader->fd,
					.size = reader->size,
					.is_split = true,
					.decompressor = ZSTD_createDCtx(),
					.catalog = reader->catalog,
					.summaries = reader->summaries,
					.tasks = reader->tasks };
	if (!split->decompressor)
		abort();
	return split;
}

struct store_reader *store_reader_split_tasks(const struct store_reader *reader,
					      struct task_chunks *tasks, size_t count)
{
	struct store_reader *split = store_reader_split(reader);

	split->lacks_tasks = true;
	split->tasks.items = tasks;
	split->tasks.count = count;
	return split;
}

void store_reader_rejoin(struct store_reader *reader, struct store_reader *split)
{
	if (reader)
		reader->damaged_chunks += split->damaged_chunks;
	ZSTD_freeDCtx(split->decompressor);
	buffer_free(&split->stored);
	free(split);
}

uint64_t store_reader_bytes(const struct store_reader *reader)
{
	return reader->size;
}

bool store_reader_reads(const struct store_reader *reader, int fd)
{
	struct stat ours, theirs;

	return fstat(reader->fd, &ours) == 0 && fstat(fd, &theirs) == 0 &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino &&
	       (uint64_t)theirs.st_size == reader->size;
}

uint64_t store_reader_chunk_bytes(const struct store_reader *reader, uint64_t offset)
{
	struct chunk_header header;

	return read_header(reader, offset, &header) ? sizeof(header) + header.stored_bytes : 0;
}

uint32_t store_reader_chunk_count(const struct store_reader *reader, uint64_t offset)
{
	struct chunk_header header;

	return read_header(reader, offset, &header) ? header.count : 0;
}

bool store_reader_is_whole(const struct store_reader *reader)
{
	return !reader->is_cut && !reader->damaged_chunks;
}

void store_reader_count_damage(struct store_reader *reader)
{
	reader->damaged_chunks++;
}

static bool read_index(struct store_reader *reader)
{
	SCOPED struct buffer payload = { 0 };
	struct chunk_header header;
	const uint64_t end = reader->size - MIN(reader->size, sizeof(header));
	bool whole = read_header(reader, end, &header) && header.kind == CHUNK_END;

	for (uint64_t offset = whole ? header.first_ns : end; whole && offset != end;) {
		whole = load(reader, offset, &header, &payload) && header.kind == CHUNK_INDEX;

		const size_t count = payload.size / sizeof(struct index_entry);

		if (whole && count) {
			ARRAY_RESERVE(reader->index, reader->index.count + count);
			memcpy(reader->index.items + reader->index.count, payload.data,
			       count * sizeof(struct index_entry));
			reader->index.count += count;
		}
		offset += sizeof(header) + header.stored_bytes;
	}
	return whole;
}

static int by_task_then_time(const void *left, const void *right)
{
	const struct index_entry *a = left, *b = right;

	if (a->tid != b->tid)
		return COMPARE(a->tid, b->tid);
	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	if (a->class != b->class)
		return COMPARE(a->class, b->class);
	return a->first_ns != b->first_ns ? COMPARE(a->first_ns, b->first_ns)
					  : COMPARE(a->offset, b->offset);
}

/* The index of a recording with summaries is in order already. */
static void sort_index(struct store_reader *reader)
{
	size_t sorted = 1;

	while (sorted < reader->index.count && by_task_then_time(&reader->index.items[sorted - 1],
								 &reader->index.items[sorted]) <= 0)
		sorted++;
	if (sorted < reader->index.count)
		ARRAY_SORT(reader->index, by_task_then_time);
}

struct index_entry *store_reader_read_index(const struct store_reader *reader, size_t *count)
{
	struct store_reader *split = store_reader_split(reader);
	const bool is_whole = read_index(split);
	struct index_entry *entries = split->index.items;

	sort_index(split);
	*count = split->index.count;
	store_reader_rejoin(NULL, split);
	if (!is_whole)
		free(entries);
	return is_whole ? entries : NULL;
}

/* The offset of the next thing that looks like a chunk, or the file's size. */
static uint64_t find_magic(struct store_reader *reader, uint64_t offset)
{
	const uint32_t magic = CHUNK_MAGIC;

	reader->stored.size = 0;

	uint8_t *window = buffer_reserve(&reader->stored, SCAN_BYTES);

	for (; offset < reader->size; offset += SCAN_BYTES - sizeof(magic)) {
		const size_t size = MIN(SCAN_BYTES, reader->size - offset);
		const uint8_t *found = file_read_at(reader->fd, window, size, offset) == 0
					       ? memmem(window, size, &magic, sizeof(magic))
					       : NULL;

		if (found)
			return offset + (uint64_t)(found - window);
	}
	return reader->size;
}

static void rebuild_index(struct store_reader *reader, uint64_t offset)
{
	struct chunk_header header;
	bool in_damage = false, has_ended = false;

	reader->index.count = 0;
	reader->is_cut = true;
	while (offset + sizeof(header) <= reader->size) {
		if (!read_header(reader, offset, &header)) {
			reader->damaged_chunks += !in_damage && !has_ended;
			in_damage = true;
			offset = find_magic(reader, offset + 1);
			continue;
		}
		in_damage = false;
		if (offset + sizeof(header) + header.stored_bytes > reader->size)
			break;
		/* Only summaries follow the first end, and nothing is lost with those. */
		has_ended =
			header.kind == CHUNK_END ||
			(has_ended && (header.kind == CHUNK_SUMMARY || header.kind == CHUNK_INDEX));
		reader->is_cut = !has_ended;
		ARRAY_PUSH(reader->index, chunk_index_entry(&header, offset));
		offset += sizeof(header) + header.stored_bytes;
	}
}

static void read_names(struct store_reader *reader)
{
	SCOPED struct buffer payload = { 0 };
	struct chunk_header header;
	size_t kept = 0;

	ARRAY_EACH(entry, reader->index) {
		if ((entry->kind == CHUNK_CALLS && entry->class <= CALLS_OF_KERNEL) ||
		    (entry->kind == CHUNK_EVENTS && entry->class < EVENT_CLASS_LIMIT))
			reader->index.items[kept++] = *entry;
		else if (entry->kind == CHUNK_SUMMARY)
			ARRAY_PUSH(reader->summaries, *entry);
		else if (entry->kind == CHUNK_NAMES &&
			 store_reader_load(reader, entry->offset, &header, &payload) &&
			 !names_read(cursor_over(payload.data, payload.size), &reader->catalog))
			reader->damaged_chunks++;
	}
	reader->index.count = kept;
	/* The chunk that named a function may have been damaged. */
	ARRAY_EACH(function, reader->catalog.functions)
		if (!function->name)
			*function = reader->catalog.functions.items[0];
}

static int by_start(const void *left, const void *right)
{
	const struct task_chunks *a = left, *b = right;

	return a->first_ns != b->first_ns ? COMPARE(a->first_ns, b->first_ns)
					  : COMPARE(a->task->tid, b->task->tid);
}

static void group_by_task(struct store_reader *reader)
{
	struct task_chunks *group = NULL;

	/* So that the list is never a null pointer. */
	ARRAY_RESERVE(reader->tasks, 1);
	aliases_load(&reader->catalog);
	ARRAY_EACH(entry, reader->index)
		entry->tid = alias_of(&reader->catalog, entry->tid);
	sort_index(reader);
	ARRAY_SORT(reader->summaries, by_task_then_time);
	ARRAY_EACH(entry, reader->index) {
		if (!group || group->task->tid != entry->tid) {
			ARRAY_PUSH(reader->tasks,
				   (struct task_chunks){
					   .task = catalog_task(&reader->catalog, entry->tid),
					   .entries = entry,
					   .first_ns = entry->first_ns,
				   });
			group = &reader->tasks.items[reader->tasks.count - 1];
		}
		group->count++;
		group->first_ns = MIN(group->first_ns, entry->first_ns);
		group->last_ns = MAX(group->last_ns, entry->last_ns);
	}
	ARRAY_SORT(reader->tasks, by_start);
	reader->catalog.origin_ns = reader->tasks.count ? reader->tasks.items[0].first_ns : 0;
}

static int open_recording(struct store_reader *reader, struct error *error)
{
	struct file_header header;
	struct stat file;

	if (fstat(reader->fd, &file) < 0)
		return file_read_error(error, errno, reader->path);
	if (S_ISDIR(file.st_mode))
		return error_set(error, EISDIR,
				 "cannot read %s: it is a directory, not a weft recording",
				 reader->path);
	reader->size = (uint64_t)file.st_size;
	if (file_read_at(reader->fd, &header, sizeof(header), 0) < 0 ||
	    memcmp(header.magic, FILE_MAGIC, sizeof(header.magic)) != 0)
		return error_set(error, EINVAL, "cannot read %s: %s", reader->path,
				 reader->size ? "it is not a weft recording"
					      : "it is empty, not a weft recording");
	if (header.version != FORMAT_VERSION)
		return error_set(error, ENOTSUP,
				 "cannot read %s: its format is version %" PRIu32
				 ", and this weft reads version %d (upgrade weft)",
				 reader->path, header.version, FORMAT_VERSION);
	reader->decompressor = ZSTD_createDCtx();
	if (!reader->decompressor)
		return error_system(error, ENOMEM, "cannot read %s", reader->path);
	if (!read_index(reader))
		rebuild_index(reader, header.header_bytes);
	read_names(reader);
	extent_load(&reader->catalog);
	group_by_task(reader);
	return 0;
}

int store_reader_open(const char *path, struct store_reader **out, struct error *error)
{
	const int fd = store_input_open(path, error);

	return fd < 0 ? fd : store_reader_adopt(fd, path, out, error);
}

int store_reader_adopt(int fd, const char *path, struct store_reader **out, struct error *error)
{
	struct store_reader *reader = memory_zeroed(1, sizeof(*reader));

	reader->fd = fd;
	reader->path = string_copy(path);
	catalog_init(&reader->catalog);

	const int result = open_recording(reader, error);

	if (result < 0)
		store_reader_close(reader);
	else
		*out = reader;
	return result;
}

void store_reader_close(struct store_reader *reader)
{
	if (!reader)
		return;
	if (reader->is_cut)
		notice("%s is cut short: its end is missing, and the rest is shown", reader->path);
	if (reader->damaged_chunks)
		notice("%s is damaged: %" PRIu64
		       " of its chunks could not be read, and the rest is shown",
		       reader->path, reader->damaged_chunks);
	file_close(reader->fd);
	ZSTD_freeDCtx(reader->decompressor);
	buffer_free(&reader->stored);
	catalog_free(&reader->catalog);
	free(reader->index.items);
	free(reader->summaries.items);
	free(reader->tasks.items);
	free(reader->path);
	free(reader);
}

struct catalog *store_reader_catalog(struct store_reader *reader)
{
	return &reader->catalog;
}

const struct task_chunks *store_reader_tasks(const struct store_reader *reader, size_t *count)
{
	*count = reader->tasks.count;
	return reader->tasks.items;
}

const struct task_chunks *store_reader_task(const struct store_reader *reader, uint32_t tid)
{
	ARRAY_EACH(chunks, reader->tasks)
		if (chunks->task->tid == tid)
			return chunks;
	return NULL;
}

uint64_t store_reader_start_ns(const struct store_reader *reader)
{
	return reader->catalog.origin_ns;
}

void store_reader_keep_tasks(struct store_reader *reader, const struct map *tids)
{
	size_t kept = 0;

	ARRAY_EACH(chunks, reader->tasks)
		if (map_get(tids, chunks->task->tid))
			reader->tasks.items[kept++] = *chunks;
	reader->lacks_tasks |= kept < reader->tasks.count;
	reader->tasks.count = kept;
}

bool store_reader_has_all_tasks(const struct store_reader *reader)
{
	return !reader->lacks_tasks;
}
