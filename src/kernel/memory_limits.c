#include "kernel/memory_limits.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
	PARTS_OF_FREE = 8,
	PARTS_OF_LIMIT = 64
};

/* Version 1 shows no limit as a huge one. */
#define LARGEST_LIMIT_BYTES (UINT64_C(1) << 60)

static const struct version {
	const char *limit, *usage, *inactive, *active;
} versions[] = {
	{ "memory.max", "memory.current", "\ninactive_file ", "\nactive_file " },
	{ "memory.limit_in_bytes", "memory.usage_in_bytes", "\ntotal_inactive_file ",
	  "\ntotal_active_file " },
};

static bool names_memory(char *list)
{
	for (const char *name; (name = strsep(&list, ","));)
		if (strcmp(name, "memory") == 0)
			return true;
	return false;
}

/* A line is "ID:CONTROLLERS:PATH", with no controllers for version 2. */
static const char *find_group(struct buffer *text, bool *is_version_1)
{
	const char *unified = NULL;

	*is_version_1 = false;
	for (char *rest = buffer_string(text), *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		char *controllers = strsep(&line, ":");

		if (line && !controllers[0])
			unified = line;
		else if (line && (*is_version_1 = names_memory(controllers)))
			return line;
	}
	return unified;
}

/* A container may have only a part of the hierarchy mounted. */
static char *find_directory(const char *group, bool is_version_1, size_t *mount_length)
{
	enum {
		FIELD_ROOT = 3,
		FIELD_MOUNT = 4
	};
	struct buffer text = { 0 };
	char *directory = NULL;

	file_load(&text, "/proc/self/mountinfo");
	for (char *rest = buffer_string(&text), *line;
	     !directory && (line = strsep(&rest, "\n"));) {
		char *kind = strstr(line, is_version_1 ? " - cgroup " : " - cgroup2 ");
		const char *fields[FIELD_MOUNT + 1];

		if (!kind || (is_version_1 && !names_memory(strrchr(kind, ' ') + 1)))
			continue;
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			fields[i] = line ? strsep(&line, " ") : "";

		const char *root = strcmp(fields[FIELD_ROOT], "/") == 0 ? "" : fields[FIELD_ROOT];

		if (text_starts_with(group, root) && !text_starts_with(group, "/..")) {
			directory =
				string_format("%s%s", fields[FIELD_MOUNT], group + strlen(root));
			*mount_length = strlen(fields[FIELD_MOUNT]);
		}
	}
	buffer_free(&text);
	return directory;
}

static uint64_t read_number(struct buffer *text, const char *directory, const char *name)
{
	return file_load(text, "%s/%s", directory, name) == 0
		       ? strtoull(buffer_string(text), NULL, 10)
		       : 0;
}

void memory_limits_find(struct memory_limits *limits, pid_t pid)
{
	struct buffer text = { 0 };
	size_t mount_length = 0;

	memory_limits_free(limits);
	file_load(&text, "/proc/%d/cgroup", pid);

	const char *group = find_group(&text, &limits->is_version_1);
	char *directory = group ? find_directory(group, limits->is_version_1, &mount_length) : NULL;

	while (directory && strlen(directory) >= mount_length) {
		const uint64_t bytes =
			read_number(&text, directory, versions[limits->is_version_1].limit);
		char *slash = strrchr(directory, '/');

		if (bytes && bytes < LARGEST_LIMIT_BYTES)
			ARRAY_PUSH(limits->levels,
				   (struct memory_limit){ string_copy(directory), bytes });
		if (!slash)
			break;
		*slash = 0;
	}
	free(directory);
	buffer_free(&text);
}

struct memory_room memory_limits_room(const struct memory_limits *limits)
{
	const struct version *version = &versions[limits->is_version_1];
	struct memory_room room = { UINT64_MAX, UINT64_MAX };
	struct buffer text = { 0 };

	ARRAY_EACH(level, limits->levels) {
		uint64_t used = read_number(&text, level->directory, version->usage);

		if (file_load(&text, "%s/memory.stat", level->directory) == 0)
			used -= MIN(
				used,
				text_number_after(buffer_string(&text), version->inactive) +
					text_number_after(buffer_string(&text), version->active));
		room.limit_bytes = MIN(room.limit_bytes, level->bytes);
		room.free_bytes = MIN(room.free_bytes, level->bytes - MIN(used, level->bytes));
	}
	buffer_free(&text);
	return room;
}

static uint64_t lowest_shared_bytes(const struct memory_limits *a, const struct memory_limits *b)
{
	uint64_t bytes = 0;

	ARRAY_EACH(first, a->levels)
		ARRAY_EACH(second, b->levels)
			if (strcmp(first->directory, second->directory) == 0 &&
			    (!bytes || first->bytes < bytes))
				bytes = first->bytes;
	return bytes;
}

bool memory_limits_overlap(const struct memory_limits *a, const struct memory_limits *b)
{
	return lowest_shared_bytes(a, b) != 0;
}

uint64_t memory_shared_limit_bytes(pid_t pid)
{
	struct memory_limits own = { 0 }, theirs = { 0 };

	memory_limits_find(&own, getpid());
	if (own.levels.count)
		memory_limits_find(&theirs, pid);

	const uint64_t bytes = lowest_shared_bytes(&own, &theirs);

	memory_limits_free(&own);
	memory_limits_free(&theirs);
	return bytes;
}

void memory_limits_free(struct memory_limits *limits)
{
	ARRAY_EACH(level, limits->levels)
		free(level->directory);
	free(limits->levels.items);
	*limits = (struct memory_limits){ 0 };
}

uint64_t memory_room_share_bytes(struct memory_room room)
{
	return MIN(room.free_bytes / PARTS_OF_FREE, room.limit_bytes / PARTS_OF_LIMIT);
}

uint64_t memory_own_share_bytes(void)
{
	struct memory_limits limits = { 0 };

	memory_limits_find(&limits, getpid());

	const uint64_t bytes = memory_room_share_bytes(memory_limits_room(&limits));

	memory_limits_free(&limits);
	return bytes;
}
