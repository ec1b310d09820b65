/* What the stubs of every processor share. Its own stub.c writes the instructions. */
#pragma once

#include "source/calls/inject/stub.h"

/* One stub as it is written. */
struct writing {
	struct stubs *stubs;
	const struct needs *needs;
	const struct site *site, *end_site;
	uint64_t original; /* the instruction in hand, in the process */
	int pushed;	   /* words that the stack has here, and does not have there */
	uint64_t probe;	   /* where the entry's struct rt_probe lies */
};

static inline uint64_t stubs_here(const struct stubs *stubs)
{
	return stubs->address + stubs->code.size;
}

static inline bool site_is_entry(const struct site *site)
{
	return site->kind == SITE_ENTRY || site->kind == SITE_IMPORT;
}

uint64_t stubs_gate(const struct stubs *stubs, enum rt_gate gate);
/* The stubs start with the gates' addresses. */
void stubs_put_gates(struct stubs *stubs);
void stubs_put_plain_probe(struct stubs *stubs);
void stubs_align(struct stubs *stubs);
/* Logs a call of a gate that ends here, and whose word lies at the offset `start`. */
void stubs_log_call(const struct writing *writing, const struct site *site,
		    const struct action *action, size_t start);

/* Writes the probes of the window's entries. */
struct writing writing_begin(struct stubs *stubs, const struct needs *needs,
			     const struct window *window);
/* Takes the next site that acts before the instruction in hand, or returns NULL. */
const struct site *writing_next_site(struct writing *writing, struct action *action);
/* The probe that an entry's gate needs, or 0. */
uint64_t writing_take_probe(struct writing *writing, const struct site *site,
			    const struct action *action);
/* Tells unwinders what the code from here on stands for. */
void writing_add_row(const struct writing *writing, int more_pushed);
/* The probes of a window take this much, and its sites `site_bytes` each. */
size_t writing_limit_bytes(const struct needs *needs, const struct window *window,
			   size_t site_bytes);
