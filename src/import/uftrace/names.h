/* Turns the addresses of a uftrace.data into functions, through its task.txt, maps and symbol
 * files. */
#pragma once

#include "import/uftrace/modules.h"

struct uftrace_task {
	uint32_t tid, pid, parent_pid;
	uint64_t forked_ns; /* or 0 */
};

struct uftrace_names;

int uftrace_names_open(const struct uftrace_info *info, struct pipeline *pipeline,
		       struct uftrace_names **names, struct error *error);
void uftrace_names_close(struct uftrace_names *names);

/* Parents come before their children. */
const struct uftrace_task *uftrace_names_tasks(const struct uftrace_names *names, size_t *count);

/* The program that a process ran at a time, or "". */
const char *uftrace_names_program(const struct uftrace_names *names, uint32_t pid,
				  uint64_t time_ns);
/* When the process next began a program after this time; or UINT64_MAX. */
uint64_t uftrace_names_next_program(const struct uftrace_names *names, uint32_t pid,
				    uint64_t time_ns);

/* The first time after this one at which an address may change its meaning. */
uint64_t uftrace_names_next_change(const struct uftrace_names *names, uint64_t time_ns);

/* The function at an address, which then has an id in the store. It lasts as long as the names. */
const struct uftrace_symbol *uftrace_names_function(struct uftrace_names *names, uint32_t pid,
						    uint64_t time_ns, uint64_t address);
/* The name of what starts at an address, or NULL. */
const char *uftrace_names_pointee(struct uftrace_names *names, uint32_t pid, uint64_t time_ns,
				  uint64_t address);
