#include "source/calls/inject/locked_memory.h"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/page.h"
#include "source/calls/read/arena_file.h"

#define INITIAL_USER_NAMESPACE 0xeffffffd

/* Not every filter that admits the runtime admits these. In one container, both have the same. */
static bool may_change_locks(pid_t tid)
{
	struct proc_task task, self;

	return proc_task_read(tid, &task) == 0 && proc_task_read(getpid(), &self) == 0 &&
	       (!task.seccomp_mode || task.seccomp_filters == self.seccomp_filters);
}

static uint64_t status_number(pid_t tid, const char *key, int radix)
{
	struct buffer text = { 0 };

	file_load(&text, "/proc/%d/status", tid);

	const uint64_t number = strtoull(proc_field(&text, key), NULL, radix);

	buffer_free(&text);
	return number;
}

/* A mapping that grows keeps its own flags, whatever new ones get. */
int64_t locked_memory_map_apart(const struct remote *remote, uint64_t address, uint64_t size,
				uint64_t protection, uint64_t flags, uint64_t fd)
{
	if (!status_number(remote->pid, "VmLck", 10) || !may_change_locks(remote->pid))
		return REMOTE_SYSCALL(remote, mmap, address, size, protection, flags, fd);

	const bool is_fixed = flags & MAP_FIXED;
	const int64_t page = REMOTE_SYSCALL(remote, mmap, is_fixed ? 0 : address, page_bytes(),
					    protection, flags & ~(uint64_t)MAP_FIXED, fd);

	if (page < 0)
		return page;
	REMOTE_SYSCALL(remote, munlock, (uint64_t)page, page_bytes());

	const int64_t grown = REMOTE_SYSCALL(remote, mremap, (uint64_t)page, page_bytes(), size,
					     MREMAP_MAYMOVE | (is_fixed ? MREMAP_FIXED : 0),
					     is_fixed ? address : 0);

	if (grown < 0)
		REMOTE_SYSCALL(remote, munmap, (uint64_t)page, page_bytes());
	return grown;
}

static bool may_lock(pid_t tid, uint64_t bytes)
{
	char *path = string_format("/proc/%d/ns/user", tid);
	struct stat namespace;
	const bool is_privileged =
		(status_number(tid, "CapEff", 16) >> CAP_IPC_LOCK & 1) &&
		(stat(path, &namespace) < 0 || namespace.st_ino == INITIAL_USER_NAMESPACE);
	struct buffer text = { 0 };
	static const char key[] = "Max locked memory";

	free(path);
	file_load(&text, "/proc/%d/limits", tid);

	const char *line = strstr(buffer_string(&text), key);
	char *end = NULL;
	const uint64_t limit = line ? strtoull(line + strlen(key), &end, 10) : 0;
	const bool is_unlimited = line && end == line + strlen(key);

	buffer_free(&text);
	return is_privileged || is_unlimited || bytes <= limit;
}

bool locked_memory_list(pid_t tid, const struct proc_maps *maps, const struct address_ranges *ours,
			struct rt_ring *ring)
{
	struct rt_mappings answer = { 0 };
	uint64_t from, total_bytes = 0;

	memcpy(&from, ring->data, sizeof(from));
	ARRAY_EACH(mapping, maps->mappings) {
		bool is_ours = strcmp(mapping->path, ARENA_PATH) == 0;

		ARRAY_EACH(range, ours->ranges)
			is_ours |= mapping->start >= range->start && mapping->start < range->end;
		if (is_ours || strcmp(mapping->path, "[vsyscall]") == 0)
			continue;
		total_bytes += mapping->end - mapping->start;
		if (mapping->end <= from || answer.count == COUNT_OF(answer.ranges))
			continue;
		answer.ranges[answer.count].start = MAX(mapping->start, from);
		answer.ranges[answer.count++].end = mapping->end;
	}
	memcpy(ring->data, &answer, sizeof(answer));
	return may_change_locks(tid) && may_lock(tid, total_bytes);
}
