/* Reaching into another process: its memory, and a thread of it that makes syscalls for us. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>

struct remote {
	pid_t pid;
	int memory_fd; /* /proc/PID/mem, or negative where that is refused */
	void *context;
	/* Returns the kernel's result, or a negative errno if the thread is gone. */
	int64_t (*syscall)(void *context, uint64_t number, const uint64_t args[6]);
	/* Has the thread copy memory itself. May be NULL. */
	int (*copy)(void *context, uint64_t address, void *data, size_t size, bool is_write);
};

#define REMOTE_SYSCALL(remote, name, ...)                                                          \
	(remote)->syscall((remote)->context, SYS_##name, (const uint64_t[6]){ __VA_ARGS__ })

/* Returns the descriptor or a negative errno. */
int remote_open_memory(pid_t pid);

int remote_read(const struct remote *remote, uint64_t address, void *data, size_t size);
int remote_write(const struct remote *remote, uint64_t address, const void *data, size_t size);

/* The same, to pages that may be read and executed but not written. */
int remote_write_code(const struct remote *remote, uint64_t address, const void *data, size_t size);
