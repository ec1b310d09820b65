#include "kernel/readers.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
	READER_LIMIT = 64
};

/* A pipe, or the slave of a pseudo-terminal. */
struct channel {
	bool is_pipe;
	uint64_t number; /* its inode, or its index */
};

static void add(struct pid_list *readers, pid_t pid)
{
	if (pid > 0 && pid != getpid() && !pid_list_holds(readers, pid))
		ARRAY_PUSH(readers->pids, pid);
}

/* Only the link is read, since a file on a dead mount would block a stat(). */
static bool reads(pid_t pid, int directory, const char *fd, struct channel channel,
		  struct buffer *info)
{
	char link[64] = { 0 };

	if (readlinkat(directory, fd, link, sizeof(link) - 1) < 0 ||
	    !(channel.is_pipe
		      ? text_starts_with(link, "pipe:[") &&
				strtoull(link + strlen("pipe:["), NULL, 10) == channel.number
		      : text_ends_with(link, "/ptmx")) ||
	    file_load(info, "/proc/%d/fdinfo/%s", pid, fd) < 0)
		return false;
	if (channel.is_pipe)
		return (strtoul(proc_field(info, "flags"), NULL, 8) & O_ACCMODE) != O_WRONLY;
	return strtoull(proc_field(info, "tty-index"), NULL, 10) == channel.number;
}

static void add_readers_of(struct channel channel, struct pid_list *readers)
{
	SCOPED struct pid_list all = { 0 };
	SCOPED struct buffer info = { 0 };

	proc_list_tasks(0, &all);
	ARRAY_EACH(pid, all.pids) {
		SCOPED char *path = string_format("/proc/%d/fd", *pid);
		DIR *directory = opendir(path);

		for (const struct dirent *entry; directory && (entry = readdir(directory));)
			if (reads(*pid, dirfd(directory), entry->d_name, channel, &info))
				add(readers, *pid);
		if (directory)
			closedir(directory);
	}
}

static void follow(pid_t pid, int fd, struct pid_list *readers)
{
	SCOPED char *path = string_format("/proc/%d/fd/%d", pid, fd);
	struct stat file = { 0 };
	unsigned device;

	stat(path, &file);
	/* /dev/tty stands for another device. */
	if (pid == getpid() && S_ISCHR(file.st_mode) && major(file.st_rdev) == TTYAUX_MAJOR &&
	    ioctl(fd, TIOCGDEV, &device) == 0)
		file.st_rdev = device;
	if (S_ISFIFO(file.st_mode))
		add_readers_of((struct channel){ true, file.st_ino }, readers);
	else if (S_ISCHR(file.st_mode) && major(file.st_rdev) == UNIX98_PTY_SLAVE_MAJOR)
		add_readers_of((struct channel){ false, minor(file.st_rdev) }, readers);
}

/* A terminal multiplexer writes to its clients' terminals, which may have any descriptor. */
static void follow_terminals(pid_t pid, struct pid_list *readers)
{
	SCOPED char *path = string_format("/proc/%d/fd", pid);
	DIR *directory = opendir(path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		char link[64] = { 0 };

		if (readlinkat(dirfd(directory), entry->d_name, link, sizeof(link) - 1) > 0 &&
		    text_starts_with(link, "/dev/pts/"))
			follow(pid, (int)strtol(entry->d_name, NULL, 10), readers);
	}
	if (directory)
		closedir(directory);
}

void readers_find(int fd, struct pid_list *readers)
{
	struct ucred peer;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0)
		add(readers, peer.pid);
	follow(getpid(), fd, readers);
	for (size_t i = 0; i < readers->pids.count && i < READER_LIMIT; i++) {
		follow(readers->pids.items[i], STDOUT_FILENO, readers);
		follow_terminals(readers->pids.items[i], readers);
	}
}
