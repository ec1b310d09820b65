#include "symbol/jit_map.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "kernel/proc.h"

enum {
	STEP_BYTES = 64 << 20
};

/* Anyone can write to /tmp, so it must be no link, and belong to the process's user or to root. */
static int open_map(uint32_t pid)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
	struct proc_task task = { .inner_tid = (pid_t)pid };
	char *process = string_format("/proc/%u", pid), *root = string_format("%s/root", process);
	struct stat file, owner;

	proc_task_read((pid_t)pid, &task);

	char *path = string_format("%s/tmp/perf-%d.map", root, task.inner_tid);
	int fd = open(path, flags);

	/* A process that is ending has no root any more. */
	if (fd < 0 && task.inner_tid == (pid_t)pid && stat(root, &file) < 0)
		fd = open(path + strlen(root), flags);
	if (fd >= 0 && (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) ||
			(file.st_uid && stat(process, &owner) == 0 && owner.st_uid &&
			 file.st_uid != owner.st_uid))) {
		file_close(fd);
		fd = -1;
	}
	free(path);
	free(root);
	free(process);
	return fd;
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

bool jit_map_update(struct jit_map *map, uint32_t pid, struct symbol_table *table)
{
	const uint64_t before = map->read_bytes;
	struct stat file;

	if (map->fd < 0)
		map->fd = open_map(pid);
	if (map->fd < 0 || fstat(map->fd, &file) < 0 || (uint64_t)file.st_size <= before)
		return false;

	const size_t size = MIN((uint64_t)file.st_size - before, STEP_BYTES);
	char *text = memory_zeroed(size + 1, 1), *rest = text;

	file_read_at(map->fd, text, size, before);
	for (char *line; (line = strsep(&rest, "\n")) && rest;
	     map->read_bytes = before + (uint64_t)(rest - text))
		add_line(table, line);
	free(text);
	return map->read_bytes > before;
}
