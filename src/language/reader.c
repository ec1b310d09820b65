#include "language/reader.h"

#include <sys/uio.h>
#include <xxhash.h>

void language_reader_begin(struct language_reader *reader, pid_t pid)
{
	reader->pid = pid;
	reader->has_failed = false;
	reader->frames.count = 0;
}

void language_reader_copy(struct language_reader *reader, uint64_t address, void *to, size_t size)
{
	reader->has_failed =
		reader->has_failed ||
		process_vm_readv(reader->pid, &(struct iovec){ to, size }, 1,
				 &(struct iovec){ (void *)address, size }, 1, 0) != (ssize_t)size;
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
}
