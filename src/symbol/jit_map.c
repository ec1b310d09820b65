#include "symbol/jit_map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"
#include "kernel/proc.h"

#define LOOK_INTERVAL_NS NS_PER_MS

enum {
	STEP_BYTES = 64 << 20,
	TAIL_BYTES = 256
};

struct jit_map {
	uint32_t pid;
	uid_t owner;   /* of the process; 0 if that is root, or not known */
	int directory; /* the process's /tmp; or negative */
	char *name;
	uint64_t looked_ns, read_bytes;
	struct stat seen;	  /* at the latest read */
	uint8_t tail[TAIL_BYTES]; /* the last that were read, to notice a file that is written anew
				   */
};

/* It may give up root after it starts. Once it is ending, /proc shows it as root's. */
static void note_owner(struct jit_map *map)
{
	SCOPED char *process = string_format("/proc/%u", map->pid);
	struct stat status;

	if (stat(process, &status) == 0 && status.st_uid)
		map->owner = status.st_uid;
}

struct jit_map *jit_map_create(uint32_t pid)
{
	const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
	struct jit_map *map = memory_zeroed(1, sizeof(*map));
	struct proc_task task = { .inner_tid = (pid_t)pid };
	SCOPED char *root = string_format("/proc/%d/root", proc_living_thread((pid_t)pid)),
		    *path = string_format("%s/tmp", root);

	proc_task_read((pid_t)pid, &task);
	map->pid = pid;
	map->name = string_format("perf-%d.map", task.inner_tid);
	map->directory = open(path, flags);
	/* A process that is ending has no root any more. */
	if (map->directory < 0 && task.inner_tid == (pid_t)pid && access(root, F_OK) < 0)
		map->directory = open("/tmp", flags);
	note_owner(map);
	return map;
}

void jit_map_destroy(struct jit_map *map)
{
	if (!map)
		return;
	file_close(map->directory);
	free(map->name);
	free(map);
}

/* Anyone can write to /tmp, so it must be no link, and belong to the process's user or to root. */
static int open_map(struct jit_map *map, struct stat *status)
{
	const int fd = openat(map->directory, map->name,
			      O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	note_owner(map);
	if (fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
	    (!status->st_uid || !map->owner || status->st_uid == map->owner))
		return fd;
	file_close(fd);
	return -1;
}

static void add_line(struct symbol_table *table, char *line)
{
	struct symbol added = { strtoull(line, &line, 16) };
	size_t first, end;

	added.size = strtoull(line, &line, 16);
	if (!added.size || added.address + added.size < added.address || *line != ' ')
		return;
	added.name = string_format("%.*s", (int)strcspn(line + 1, "\r"), line + 1);
	ARRAY_FIND_AFTER(first, table->symbols, address, added.address - 1);
	ARRAY_FIND_AFTER(end, table->symbols, address, added.address + added.size - 1);
	first = MIN(first, end);
	for (size_t i = first; i < end; i++)
		free(table->symbols.items[i].name);
	ARRAY_RESERVE(table->symbols, table->symbols.count + 1);
	memmove(table->symbols.items + first + 1, table->symbols.items + end,
		(table->symbols.count - end) * sizeof(added));
	table->symbols.items[first] = added;
	table->symbols.count += 1 - (end - first);
}

static bool read_tail(const struct jit_map *map, int fd, uint8_t tail[TAIL_BYTES])
{
	const size_t size = MIN(map->read_bytes, TAIL_BYTES);

	memset(tail, 0, TAIL_BYTES);
	return file_read_at(fd, tail, size, map->read_bytes - size) == 0;
}

/* Reads whole lines, up to a limit. Returns whether there were any. */
static bool read_step(struct jit_map *map, int fd, struct symbol_table *table)
{
	const uint64_t before = map->read_bytes, end = (uint64_t)map->seen.st_size;
	const size_t size = MIN(end - MIN(end, before), STEP_BYTES);
	SCOPED char *text = memory_zeroed(size + 1, 1);

	file_read_at(fd, text, size, before);
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;
	     map->read_bytes = before + (uint64_t)(rest - text))
		add_line(table, line);
	return map->read_bytes > before;
}

static bool has_changed(const struct jit_map *map)
{
	struct stat now;

	return fstatat(map->directory, map->name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (now.st_ino != map->seen.st_ino || now.st_size != map->seen.st_size ||
		memcmp(&now.st_mtim, &map->seen.st_mtim, sizeof(now.st_mtim)) != 0);
}

bool jit_map_update(struct jit_map *map, struct symbol_table *table, bool is_last)
{
	const uint64_t now_ns = clock_now_ns();
	uint8_t tail[TAIL_BYTES];
	bool has_lines = false;

	if (!is_last && now_ns - map->looked_ns < LOOK_INTERVAL_NS)
		return false;
	map->looked_ns = now_ns;

	const int fd = has_changed(map) ? open_map(map, &map->seen) : -1;

	if (fd < 0)
		return false;
	if (!read_tail(map, fd, tail) || memcmp(tail, map->tail, sizeof(tail)) != 0)
		map->read_bytes = 0;
	while (read_step(map, fd, table))
		has_lines = true;
	read_tail(map, fd, map->tail);
	file_close(fd);
	return has_lines;
}
