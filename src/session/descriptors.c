/*
 * Numbers 0 to 2 are replaced and never closed, so that no later file takes one. A descriptor that
 * weft may need again is replaced by an O_PATH one, which names the file but does not hold it open.
 */
#include "session/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"
#include "kernel/proc.h"

#define CHECK_NS (20 * NS_PER_MS)
/* Many programs close standard error just before they exit, and weft's last notices come later. */
#define GRACE_NS (100 * NS_PER_MS)
#define GRACE_TICKS 5

struct numbers {
	ARRAY(int) fds;
};

static struct numbers list_open(pid_t pid)
{
	char *path = string_format("/proc/%d/fd", pid);
	DIR *directory = opendir(path);
	struct numbers numbers = { 0 };

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			ARRAY_PUSH(numbers.fds, (int)strtol(entry->d_name, NULL, 10));
	if (directory)
		closedir(directory);
	free(path);
	return numbers;
}

struct result_streams result_streams_of(int fd)
{
	return (struct result_streams){ .output = fd == STDOUT_FILENO,
					.errors = fd == STDERR_FILENO };
}

void descriptors_list(struct descriptors *descriptors)
{
	struct numbers open = list_open(getpid());

	*descriptors = (struct descriptors){ .holder_fd = STDERR_FILENO };
	ARRAY_EACH(fd, open.fds)
		if (*fd > STDERR_FILENO && fcntl(*fd, F_GETFD) == 0)
			ARRAY_PUSH(descriptors->inherited, *fd);
	free(open.fds.items);
}

static void replace(int fd, const char *path, int flags)
{
	const int other = open(path, flags | O_CLOEXEC);

	if (other >= 0)
		dup3(other, fd, fd > STDERR_FILENO ? O_CLOEXEC : 0);
	file_close(other);
}

static void keep_only_name(int fd)
{
	char *path = string_format("/proc/self/fd/%d", fd);

	replace(fd, path, O_PATH);
	free(path);
}

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* As with `weft live -d /dev/fd/5`, which will open it again to read it. */
static bool is_also_own(int fd, const struct numbers *own)
{
	ARRAY_EACH(other, own->fds)
		if (is_same_file(fd, *other))
			return true;
	return false;
}

static void release_inherited(struct descriptors *descriptors)
{
	struct numbers open = list_open(getpid()), written = { 0 };

	ARRAY_EACH(fd, open.fds)
		if (descriptors->inherited.count && fcntl(*fd, F_GETFD) > 0 &&
		    (fcntl(*fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
			ARRAY_PUSH(written.fds, *fd);
	ARRAY_EACH(fd, descriptors->inherited) {
		if (is_also_own(*fd, &written))
			keep_only_name(*fd);
		else
			close(*fd);
	}
	descriptors->inherited.count = 0;
	free(open.fds.items);
	free(written.fds.items);
}

/* Returns "" unless it is open for writing. Only the link is read, since a dead mount would block.
 */
static char *link_of_written(pid_t pid, int fd)
{
	char *path = string_format("/proc/%d/fd/%d", pid, fd), link[PATH_MAX];
	struct stat entry;
	const ssize_t size = lstat(path, &entry) == 0 && (entry.st_mode & S_IWUSR)
				     ? readlink(path, link, sizeof(link))
				     : 0;

	free(path);
	return string_format("%.*s", (int)MAX(size, 0), size > 0 ? link : "");
}

void descriptors_release(struct descriptors *descriptors, struct result_streams kept)
{
	struct stat errors;

	release_inherited(descriptors);
	replace(STDIN_FILENO, "/dev/null", O_RDONLY);
	if (!kept.output)
		replace(STDOUT_FILENO, "/dev/null", O_WRONLY);
	/* No one waits for the end of a file, and opening it again would lose the shared offset. */
	if (!kept.errors && !is_same_file(STDOUT_FILENO, STDERR_FILENO) &&
	    fstat(STDERR_FILENO, &errors) == 0 &&
	    (S_ISFIFO(errors.st_mode) || S_ISSOCK(errors.st_mode) || isatty(STDERR_FILENO)))
		descriptors->errors_link = link_of_written(getpid(), STDERR_FILENO);
}

static bool holds_at(struct descriptors *descriptors, pid_t pid, int fd)
{
	char *link = link_of_written(pid, fd);
	const bool holds = strcmp(link, descriptors->errors_link) == 0;

	if (holds) {
		descriptors->holder = pid;
		descriptors->holder_fd = fd;
	}
	free(link);
	return holds;
}

static bool holds(struct descriptors *descriptors, pid_t pid)
{
	struct numbers open = list_open(pid);
	bool is_found = false;

	ARRAY_EACH(fd, open.fds)
		is_found = is_found || holds_at(descriptors, pid, *fd);
	free(open.fds.items);
	return is_found;
}

/* Only a process that is younger than weft can be one of the program's. */
static bool has_other_holder(struct descriptors *descriptors)
{
	struct pid_list all = { 0 };
	struct proc_stat self, other;
	bool is_found = false;

	proc_stat_read(getpid(), &self);
	proc_list_tasks(0, &all);
	ARRAY_EACH(pid, all.pids)
		is_found = is_found ||
			   (*pid != getpid() && proc_stat_read(*pid, &other) == 0 &&
			    other.start_ticks >= self.start_ticks && holds(descriptors, *pid));
	free(all.pids.items);
	return is_found;
}

/* A setuid program's descriptors cannot be seen, nor those of one that is exiting. */
static bool may_hold(struct descriptors *descriptors, pid_t tid)
{
	char *path = string_format("/proc/%d/exe", tid);
	const bool is_hidden = readlink(path, &(char){ 0 }, 1) < 0;

	free(path);
	return is_hidden || holds(descriptors, tid);
}

void descriptors_tend(struct descriptors *descriptors, pid_t program)
{
	if (!descriptors->errors_link || clock_now_ns() < descriptors->check_ns)
		return;

	const uint64_t now_ns = clock_now_ns();
	struct proc_stat stat = { .state = 'S' };

	descriptors->check_ns = now_ns + CHECK_NS;
	if (descriptors->holder &&
	    holds_at(descriptors, descriptors->holder, descriptors->holder_fd))
		return;
	descriptors->holder = 0;
	if (program)
		proc_stat_read(program = proc_living_thread(program), &stat);
	/* The grace must count from a moment when the program did not have it. */
	if (!descriptors->alone_ns && program && holds(descriptors, program))
		return;
	if (!descriptors->alone_ns) {
		descriptors->alone_ns = now_ns;
		descriptors->alone_ticks = stat.cpu_ticks;
	}
	if (now_ns < descriptors->alone_ns + GRACE_NS ||
	    (stat.state != 'S' && stat.cpu_ticks < descriptors->alone_ticks + GRACE_TICKS))
		return;
	descriptors->alone_ns = 0;
	if ((program && may_hold(descriptors, program)) || has_other_holder(descriptors))
		return;
	keep_only_name(STDERR_FILENO);
	free(descriptors->errors_link);
	descriptors->errors_link = NULL;
}

void descriptors_free(struct descriptors *descriptors)
{
	free(descriptors->inherited.items);
	free(descriptors->errors_link);
}
