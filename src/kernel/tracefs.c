#include "kernel/tracefs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

static int mount_privately(void)
{
	const int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	int root = context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0
			   ? -1
			   : fsmount(context, FSMOUNT_CLOEXEC, 0);

	root = root < 0 ? -errno : root;
	file_close(context);
	return root;
}

int tracefs_open(struct error *error)
{
	int root = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs kind;

	if (root < 0 || fstatfs(root, &kind) < 0 || kind.f_type != TRACEFS_MAGIC) {
		file_close(root);
		root = mount_privately();
	}
	if (root >= 0 && faccessat(root, "events/header_page", R_OK, AT_EACCESS) == 0)
		return root;

	const int code = root < 0 ? -root : errno;

	file_close(root);
	return error_set(
		error, code,
		code == EPERM || code == EACCES
			? "cannot read the kernel's tracefs: permission denied (run as root)"
			: "cannot read the kernel's tracefs: this kernel has none (it needs "
			  "CONFIG_FTRACE)");
}

int tracefs_read(int root, const char *path, struct buffer *text)
{
	return file_load(text, "/proc/self/fd/%d/%s", root, path);
}

int tracefs_write(int root, const char *path, const char *text)
{
	const int fd = openat(root, path, O_WRONLY | O_TRUNC | O_CLOEXEC);
	int result = fd < 0 ? -errno : 0;

	for (size_t length; result == 0 && *text; text += length) {
		length = strcspn(text, "\n");
		length += text[length] == '\n';
		result = file_write_all(fd, text, length);
	}
	if (fd >= 0 && close(fd) < 0 && result == 0)
		result = -errno;
	return result;
}

void tracefs_each_event(int root,
			void (*visit)(void *context, const char *system, const char *name),
			void *context)
{
	SCOPED struct buffer list = { 0 };

	tracefs_read(root, "available_events", &list);
	for (char *rest = buffer_string(&list), *name; (name = strsep(&rest, "\n"));) {
		const char *system = strsep(&name, ":");

		if (name)
			visit(context, system, name);
	}
}
