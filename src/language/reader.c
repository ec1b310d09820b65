#include "language/reader.h"

#include <sys/uio.h>
#include <xxhash.h>

enum {
	BLOCK_BYTES = 512,
	BLOCK_COUNT = 61
};

struct reader_cache {
	uint64_t numbers[BLOCK_COUNT]; /* or 0 */
	uint8_t blocks[BLOCK_COUNT][BLOCK_BYTES];
};

void language_reader_begin(struct language_reader *reader, pid_t pid)
{
	if (!reader->cache)
		reader->cache = memory_zeroed(1, sizeof(*reader->cache));
	reader->pid = pid;
	reader->has_failed = false;
	reader->frames.count = 0;
	language_reader_refresh(reader);
}

void language_reader_refresh(const struct language_reader *reader)
{
	memset(reader->cache->numbers, 0, sizeof(reader->cache->numbers));
}

struct language_reader language_reader_trial(const struct language_reader *reader)
{
	return (struct language_reader){ reader->pid, reader->cache };
}

static bool read_anew(pid_t pid, uint64_t address, void *to, size_t size)
{
	return process_vm_readv(pid, &(struct iovec){ to, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static bool read_cached(const struct language_reader *reader, uint64_t address, void *to,
			size_t size)
{
	const uint64_t number = address / BLOCK_BYTES, within = address % BLOCK_BYTES;
	struct reader_cache *cache = reader->cache;

	if (!cache || !number || size > BLOCK_BYTES - within)
		return read_anew(reader->pid, address, to, size);

	uint64_t *held = &cache->numbers[number % BLOCK_COUNT];
	uint8_t *block = cache->blocks[number % BLOCK_COUNT];

	if (*held != number)
		*held = read_anew(reader->pid, address - within, block, BLOCK_BYTES) ? number : 0;
	memcpy(to, block + within, size);
	return *held;
}

void language_reader_copy(struct language_reader *reader, uint64_t address, void *to, size_t size)
{
	reader->has_failed = reader->has_failed || !read_cached(reader, address, to, size);
	if (reader->has_failed)
		memset(to, 0, size);
}

uint64_t language_reader_number(struct language_reader *reader, uint64_t address, size_t size)
{
	uint64_t number = 0;

	language_reader_copy(reader, address, &number, MIN(size, sizeof(number)));
	return number;
}

uint64_t language_reader_word(struct language_reader *reader, uint64_t address)
{
	return language_reader_number(reader, address, sizeof(uint64_t));
}

struct cursor language_reader_bytes(struct language_reader *reader, struct buffer *buffer,
				    uint64_t address, uint64_t size, size_t limit)
{
	buffer->size = 0;
	reader->has_failed |= size > limit;
	if (!reader->has_failed)
		language_reader_copy(reader, address, buffer_reserve(buffer, size), size);
	buffer->size = reader->has_failed ? 0 : size;
	return cursor_over(buffer->data, buffer->size);
}

uint64_t language_reader_key(const struct language_reader *reader, const uint64_t *words,
			     size_t count)
{
	return XXH3_64bits_withSeed(words, count * sizeof(*words), (uint64_t)reader->pid);
}

const struct language_code *language_reader_keep(struct language_reader *reader, uint64_t key,
						 struct language_code code)
{
	if (reader->has_failed)
		language_code_free(&code);
	else
		map_put(&reader->codes, key, memory_copy(&code, sizeof(code)));
	return reader->has_failed ? NULL : map_get(&reader->codes, key);
}

static void free_code(void *code)
{
	language_code_free(code);
	free(code);
}

void language_reader_free(struct language_reader *reader)
{
	map_free(&reader->codes, free_code);
	map_free(&reader->notes, free);
	free(reader->frames.items);
	free(reader->cache);
}
