#include "kernel/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/file.h"

static int open_unified(const char *root, const char *name)
{
	SCOPED char *path = string_format("%s/%s", root, name);
	const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs kind;

	if (fd >= 0 && fstatfs(fd, &kind) == 0 && kind.f_type == CGROUP2_SUPER_MAGIC)
		return fd;
	file_close(fd);
	return -1;
}

int cgroup_open(const char *name, struct error *error)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	int fd = name[0] == '/' ? open_unified("", name) : -1;

	error_set(error, ENOENT, "cannot use the cgroup %s: no cgroup2 file system is mounted",
		  name);
	for (const struct mntent *mount; fd < 0 && mounts && (mount = getmntent(mounts));)
		if (strcmp(mount->mnt_type, "cgroup2") == 0 &&
		    (fd = open_unified(mount->mnt_dir, name)) < 0)
			error_set(error, ENOENT,
				  "cannot use the cgroup %s: there is none of that name in %s",
				  name, mount->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return fd < 0 ? -ENOENT : fd;
}
