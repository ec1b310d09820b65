/* Opens a recording: its names, and where each task's chunks are. Damage is counted, not fatal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "event/catalog.h"
#include "store/chunk_range.h"

struct store_reader;

/* The path "-" is standard input. */
int store_reader_open(const char *path, struct store_reader **reader, struct error *error);
/* Takes a descriptor from store_input_open(), even if it fails. */
int store_reader_adopt(int fd, const char *path, struct store_reader **reader, struct error *error);

/* Warns if the file was cut short or any part that was read was damaged. */
void store_reader_close(struct store_reader *reader);
/* A reader for another thread. It shares the names and the index, and shows no progress. */
struct store_reader *store_reader_split(const struct store_reader *reader);
/* One that has only these of the tasks, which must outlive it. It shows no progress either. */
struct store_reader *store_reader_split_tasks(const struct store_reader *reader,
					      struct task_chunks *tasks, size_t count);
/* Frees either, and counts the damage that it met. */
void store_reader_rejoin(struct store_reader *reader, struct store_reader *split);
void store_reader_show_progress(const struct store_reader *reader, uint64_t done, uint64_t total);

struct catalog *store_reader_catalog(struct store_reader *reader);

/* The tasks that have chunks, in the order in which they first did something. */
const struct task_chunks *store_reader_tasks(const struct store_reader *reader, size_t *count);

/* Or NULL. */
const struct task_chunks *store_reader_task(const struct store_reader *reader, uint32_t tid);
/* Forgets the tasks whose ids are not keys of the map. */
void store_reader_keep_tasks(struct store_reader *reader, const struct map *tids);
bool store_reader_has_all_tasks(const struct store_reader *reader);

/* The time of the first step or event. */
uint64_t store_reader_start_ns(const struct store_reader *reader);

/* Reads, checks and unpacks a chunk. Returns false, and counts it, if it is damaged. */
bool store_reader_load(struct store_reader *reader, uint64_t offset, struct chunk_header *header,
		       struct buffer *payload);

/* The chunks of summaries of one class. Those of the whole recording have the task 0. */
struct chunk_range store_reader_summaries(const struct store_reader *reader, uint32_t tid,
					  uint32_t class);
/* Appends a chunk's payload. Damage is not counted, for a chunk that the caller can do without. */
bool store_reader_peek(struct store_reader *reader, const struct index_entry *entry,
		       struct buffer *bytes);
/* Every entry of the index, sorted, for the caller to free; or NULL if it has none. */
struct index_entry *store_reader_read_index(const struct store_reader *reader, size_t *count);

uint64_t store_reader_bytes(const struct store_reader *reader);
/* Whether the descriptor is of the file that is being read, and that has not grown. */
bool store_reader_reads(const struct store_reader *reader, int fd);
/* How much of the file a chunk takes. */
uint64_t store_reader_chunk_bytes(const struct store_reader *reader, uint64_t offset);
/* How many steps or events it holds. */
uint32_t store_reader_chunk_count(const struct store_reader *reader, uint64_t offset);
/* Counts a chunk that unpacked, but whose contents make no sense. */
void store_reader_count_damage(struct store_reader *reader);
/* Whether it has its end, and no damage has been met so far. */
bool store_reader_is_whole(const struct store_reader *reader);
