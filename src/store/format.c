#include "store/format.h"

#include <string.h>
#include <xxhash.h>

struct file_header file_header_make(void)
{
	struct file_header header = { .version = FORMAT_VERSION, .header_bytes = sizeof(header) };

	memcpy(header.magic, FILE_MAGIC, sizeof(header.magic));
	return header;
}

uint64_t chunk_hash_payload(const void *payload, size_t size)
{
	return XXH3_64bits(payload, size);
}

static uint32_t hash_of(const struct chunk_header *header)
{
	return (uint32_t)XXH3_64bits(header, offsetof(struct chunk_header, header_hash));
}

void chunk_header_seal(struct chunk_header *header)
{
	header->magic = CHUNK_MAGIC;
	header->header_hash = hash_of(header);
}

bool chunk_header_is_valid(const struct chunk_header *header)
{
	return header->magic == CHUNK_MAGIC && header->header_hash == hash_of(header) &&
	       header->raw_bytes <= CHUNK_RAW_LIMIT && header->stored_bytes <= 2 * CHUNK_RAW_LIMIT;
}

struct index_entry chunk_index_entry(const struct chunk_header *header, uint64_t offset)
{
	return (struct index_entry){
		.offset = offset,
		.first_ns = header->first_ns,
		.last_ns = header->last_ns,
		.tid = header->tid,
		.kind = header->kind,
		.class = header->class,
	};
}
