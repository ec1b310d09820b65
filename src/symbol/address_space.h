/* What each process has mapped, as time goes on, and what an address in it means. */
#pragma once

#include "symbol/jit_code.h"

struct address_spaces;

/* The options must last, and may be filled in until the first address is looked up. */
struct address_spaces *address_spaces_create(const struct symbol_options *options);
void address_spaces_destroy(struct address_spaces *spaces);

/* Takes the file for this mapping and later ones. Call it before address_spaces_map(). */
void address_spaces_take(struct address_spaces *spaces, const struct mapping *mapping,
			 struct early_file early);
/* The same, with the file as it is now. */
void address_spaces_open(struct address_spaces *spaces, uint32_t pid, const struct mapping *mapping,
			 uint64_t age_ns);

void address_spaces_map(struct address_spaces *spaces, uint32_t pid, const struct mapping *mapping);
/* Forgets all of its mappings, as an exec does. */
void address_spaces_clear(struct address_spaces *spaces, uint32_t pid);
/* A new thread has the pid of its parent. */
void address_spaces_fork(struct address_spaces *spaces, uint32_t parent_pid, uint32_t pid);
void address_spaces_end_thread(struct address_spaces *spaces, uint32_t pid);
/* Reads a running process's mappings now, in case it ends before they are needed. */
void address_spaces_adopt(struct address_spaces *spaces, uint32_t pid);
/* The same for one that may never be needed: its files are opened only when it is. */
void address_spaces_glimpse(struct address_spaces *spaces, uint32_t pid);

/*
 * The kernel's symbols take a tenth of a second to read. The first call starts that on a thread.
 * Returns whether a kernel address can be looked up with no wait.
 */
bool address_spaces_prepare_kernel(struct address_spaces *spaces);
/* Whether they have been read. It starts nothing. */
bool address_spaces_has_kernel(const struct address_spaces *spaces);

/* The listener learns the name of each jit_miss, once the JIT has written it. */
void address_spaces_listen(struct address_spaces *spaces, struct jit_listener listener);
/* Reads the JITs' maps for the last time, and drops the listener. */
void address_spaces_stop_listening(struct address_spaces *spaces);

/* Symbols are looked up only in code. */
struct place address_spaces_find(struct address_spaces *spaces, uint32_t pid, uint64_t address);
/* Tells the options' listener of a mapping that has yet to wait for its turn. */
void address_spaces_foresee(const struct address_spaces *spaces, uint32_t pid,
			    const struct mapping *mapping);
