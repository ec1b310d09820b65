/* The bytes of a recording. docs/format.md is the specification. All numbers are little-endian. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FILE_MAGIC "\x89weft\r\n\x1a"
#define CHUNK_MAGIC 0x4b434657U /* "WFCK" */

enum {
	FORMAT_VERSION = 1,
	CHUNK_RAW_LIMIT = 16 << 20,
};

struct file_header {
	char magic[8];
	uint32_t version;
	uint32_t header_bytes;
};

enum chunk_kind {
	CHUNK_NAMES = 1,
	CHUNK_CALLS,
	CHUNK_EVENTS,
	CHUNK_INDEX,
	CHUNK_END, /* has no payload; first_ns holds the offset of the first index chunk */
	CHUNK_SUMMARY,
};

struct chunk_header {
	uint32_t magic;
	uint16_t kind;
	uint16_t class; /* of the events; or an enum call_class */
	uint32_t tid;
	uint32_t stored_bytes, raw_bytes;
	uint32_t count; /* of steps or events */
	uint64_t first_ns, last_ns;
	uint64_t payload_hash;
	uint32_t reserved;
	uint32_t header_hash;
};

struct index_entry {
	uint64_t offset;
	uint64_t first_ns, last_ns;
	uint32_t tid;
	uint16_t kind, class;
};

_Static_assert(sizeof(struct chunk_header) == 56 && sizeof(struct index_entry) == 32, "no padding");

enum name_record {
	RECORD_PROPERTY = 1,
	RECORD_MODULE,
	RECORD_FUNCTION,
	RECORD_SCHEMA,
	RECORD_TASK,
	RECORD_PATCH_TALLY,
	RECORD_PATCH_SKIP,
	RECORD_TASK_CHANGE,
};

enum call_class {
	CALLS_OF_PROGRAM,
	CALLS_OF_KERNEL
};

enum call_op {
	OP_RETURN,
	OP_LEAVE,
	OP_RESUME, /* this and the next three are followed by a function */
	OP_INHERIT,
	OP_FOUND,
	OP_UNSEEN,
	OP_VALUES,    /* a string of values, for the next operation; it takes no time delta */
	OP_ENTER = 8, /* plus the function */
};

struct file_header file_header_make(void);
uint64_t chunk_hash_payload(const void *payload, size_t size);
void chunk_header_seal(struct chunk_header *header);
bool chunk_header_is_valid(const struct chunk_header *header);
struct index_entry chunk_index_entry(const struct chunk_header *header, uint64_t offset);
