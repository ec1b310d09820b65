/* Which program a task ran at a time, and by what name. An exec starts a new program. */
#pragma once

#include "store/reader.h"

struct program_run {
	uint32_t pid;
	uint64_t since_ns;
	const char *name;
};

struct programs {
	const struct catalog *catalog;
	/* By pid, then time. The first is for all that ran before any exec, and has no name. */
	ARRAY(struct program_run) list;
	struct map births; /* the struct task_chunks of each process that did anything first */
};

void programs_init(struct programs *programs, struct store_reader *reader);
/* Its index in the list. A process runs its parent's program until its own exec. */
size_t programs_find(const struct programs *programs, const struct task *task, uint64_t time_ns);
void programs_free(struct programs *programs);

/* The names of one task, as time goes on. All zeroes is ready. */
struct task_naming {
	const char *name;
	uint64_t until_ns;
	size_t next; /* the first of the catalog's changes that has not been passed */
};

const char *task_name_at(struct task_naming *naming, const struct catalog *catalog,
			 const struct task *task, uint64_t time_ns);
