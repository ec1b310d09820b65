/* The BPF programs that walk frames. Those of a language are loaded when it is first met. */
#pragma once

#include "source/bpf_programs.h"
#include "source/languages/walks.h"

/* What the task source wants walks for. */
struct walk_wishes {
	int followed_fd; /* its map of tasks */
	int records_fd;	 /* its ring, if it wants goroutines; or 0 */
	bool of_waits, of_sends;
	uint8_t syscalls[TASKS_SYSCALL_LIMIT / 8];
};

/* All zeroes has none. */
struct walkers {
	struct walk_wishes wishes;
	struct bpf_programs programs[LANGUAGE_COUNT];
	int results[LANGUAGE_COUNT];	   /* of loading; or 1, once they are loaded */
	const struct bpf_programs *latest; /* or NULL */
	ARRAY(int) sample_walkers;	   /* maps, each of which gets the program for samples */
};

/* Returns a negative errno if they cannot be loaded. The first to load start the walks. */
int walkers_load(struct walkers *walkers, const struct language *language, struct walks *walks);
/* Takes the map of bpf/sample_walker.h, in another object. */
void walkers_serve(struct walkers *walkers, int sample_walker_fd);
/* The runtime's walker must be loaded. */
void walkers_add_process(const struct walkers *walkers, uint32_t pid,
			 const struct language_runtime *runtime, uint64_t bias);
/* How many records of that kind they have all lost. */
uint64_t walkers_lost(const struct walkers *walkers, size_t kind);
void walkers_detach(struct walkers *walkers);
void walkers_free(struct walkers *walkers);
