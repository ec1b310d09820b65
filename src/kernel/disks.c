#include "kernel/disks.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"

enum {
	MINOR_BITS = 20
};

uint64_t disk_find(const char *name)
{
	struct stat file;
	SCOPED char *path = name[0] != '/'
				    ? string_format(strchr(name, ':') ? "/sys/dev/block/%s"
								      : "/sys/class/block/%s",
						    name)
			    : stat(name, &file) == 0 && S_ISBLK(file.st_mode)
				    ? string_format("/sys/dev/block/%u:%u", major(file.st_rdev),
						    minor(file.st_rdev))
				    : string_copy("/sys/dev/block/none");
	SCOPED struct buffer text = { 0 };
	const bool is_partition = file_load(&text, "%s/partition", path) == 0;
	const bool is_found = file_load(&text, is_partition ? "%s/../dev" : "%s/dev", path) == 0;
	char *end;
	const uint64_t high = strtoull(buffer_string(&text), &end, 10);

	return is_found && *end == ':' ? high << MINOR_BITS | strtoull(end + 1, NULL, 10) : 0;
}

/* A line has an id, its parent, major:minor, a root, the mount point, and after " - " a type and a
 * source. */
static void put_mount_points(struct buffer *out, uint64_t device)
{
	SCOPED struct buffer mounts = { 0 };
	const char *separator = " ";

	file_load(&mounts, "/proc/self/mountinfo");
	for (char *rest = buffer_string(&mounts), *line; (line = strsep(&rest, "\n"));) {
		char *source = strstr(line, " - "), *words[5];

		source = source ? strchr(source + strlen(" - "), ' ') : NULL;
		for (size_t i = 0; i < COUNT_OF(words); i++)
			words[i] = strsep(&line, " ");
		if (!source || !words[4])
			continue;
		source[1 + strcspn(source + 1, " ")] = 0;
		if (disk_find(words[2][0] == '0' && source[1] == '/' ? source + 1 : words[2]) ==
		    device) {
			buffer_printf(out, "%s%s", separator, words[4]);
			separator = ", ";
		}
	}
}

char *disk_describe(uint64_t device)
{
	SCOPED char *numbers = string_format("%u:%u", (unsigned)(device >> MINOR_BITS),
					     (unsigned)(device % (1 << MINOR_BITS)));
	SCOPED char *link = string_format("/sys/dev/block/%s", numbers),
		    *path = realpath(link, NULL);
	struct buffer text = { 0 };

	buffer_printf(&text, "%s (%s)", path ? path_base(path) : "disk", numbers);
	put_mount_points(&text, device);
	return buffer_string(&text);
}
