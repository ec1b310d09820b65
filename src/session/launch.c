#include "session/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "session/signals.h"
#include "source/calls/inject/image.h"
#include "source/calls/read/arena.h"

#define WAIT_NS (20 * NS_PER_MS)

enum {
	EXIT_CANNOT_RUN = 127,
	FIRST_PRELOAD_FD = 200
};

static int check_runnable(const char *path)
{
	struct stat file;

	if (stat(path, &file) < 0)
		return -errno;
	if (S_ISDIR(file.st_mode))
		return -EISDIR;
	return S_ISREG(file.st_mode) && eaccess(path, X_OK) == 0 ? 0 : -EACCES;
}

static int search(struct launch *launch, const char *name)
{
	char *directories = string_copy(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin"),
	     *rest = directories;
	int result = -ENOENT;

	for (const char *directory; result < 0 && (directory = strsep(&rest, ":"));) {
		free(launch->path);
		launch->path = string_format("%s/%s", directory[0] ? directory : ".", name);

		const int found = check_runnable(launch->path);

		if (found == 0 || (found == -EACCES && access(launch->path, F_OK) == 0))
			result = found;
	}
	free(directories);
	/* As in uftrace, a program in the current directory needs no "./". */
	if (result == -ENOENT && check_runnable(name) != -EISDIR) {
		free(launch->path);
		launch->path = string_format("./%s", name);
		result = check_runnable(name);
	}
	return result;
}

int launch_init(struct launch *launch, char *const *argv, struct error *error)
{
	const char *name = argv[0];
	const bool is_path = strchr(name, '/');

	*launch = (struct launch){ .path = string_copy(name),
				   .argv = argv,
				   .go_fd = -1,
				   .failure_fd = -1,
				   .arena_fd = -1 };
	descriptors_list(&launch->descriptors);

	const int result = is_path ? check_runnable(name) : search(launch, name);

	if (result == -ENOENT && !is_path)
		return error_set(error, ENOENT,
				 "cannot run %s: no such program in PATH, and no such weft command "
				 "(see `weft --help`)",
				 name);
	if (result == -EACCES)
		return error_set(
			error, EACCES,
			"cannot run %s: permission denied, it is not executable (try chmod +x)",
			name);
	return result < 0 ? error_system(error, -result, "cannot run %s", name) : 0;
}

int launch_find_program(char *const *argv, struct error *error)
{
	struct launch launch;

	if (!argv || !*argv)
		return 0;

	const int result = launch_init(&launch, argv, error);

	launch_free(&launch);
	return result;
}

bool launch_can_preload(const struct launch *launch)
{
	const int fd = open(launch->path, O_RDONLY | O_CLOEXEC);
	struct elf_file *file = NULL;
	char start[2];

	if (fd >= 0 && file_read_at(fd, start, sizeof(start), 0) == 0 &&
	    memcmp(start, "#!", 2) == 0) {
		close(fd);
		return true;
	}

	const bool can = fd >= 0 && elf_file_open(fd, &file) == 0 &&
			 elf_file_layout(file)->has_interpreter &&
			 !plan_refuses_runtime(file, false);

	elf_file_close(file);
	return can;
}

/* In the child. See runtime/preload.c. */
static int prepare_preload(int arena_fd)
{
	const struct cursor library = image_preload();
	const int library_fd = memfd_create("weft-preload", MFD_CLOEXEC);
	const char *others = getenv("LD_PRELOAD");
	int number = FIRST_PRELOAD_FD;

	while (fcntl(number, F_GETFD) >= 0 || fcntl(number + 1, F_GETFD) >= 0)
		number++;
	if (library_fd < 0 || file_write_all(library_fd, library.at, cursor_left(&library)) < 0 ||
	    dup2(library_fd, number) < 0 || dup2(arena_fd, number + 1) < 0)
		return -1;

	char *value = string_format("/proc/self/fd/%d%s%s", number, others ? ":" : "",
				    others ? others : "");
	const int result = setenv("LD_PRELOAD", value, 1);

	free(value);
	return result;
}

static _Noreturn void run_child(const struct launch *launch, int go_fd, int failure_fd,
				int arena_fd)
{
	char go = 0;

	if (launch->invites_tracer) {
		prctl(PR_SET_PTRACER, getppid());
		file_write_all(failure_fd, &go, 1);
	}
	if (read(go_fd, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	if ((!launch->fixes_addresses ||
	     personality((unsigned long)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE) >= 0) &&
	    (arena_fd < 0 || prepare_preload(arena_fd) == 0) &&
	    (!launch->filter || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
				 syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
					 SECCOMP_FILTER_FLAG_SPEC_ALLOW, launch->filter) == 0)))
		execvp(launch->path, launch->argv);

	const int code = errno;

	file_write_all(failure_fd, &code, sizeof(code));
	_exit(EXIT_CANNOT_RUN);
}

/* Returns the child's own description of the arena, which holds the lock that shows it is in use.
 */
static int create_arena(struct launch *launch)
{
	char path[32];

	launch->arena_fd = memfd_create(RT_ARENA_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (launch->arena_fd < 0 || arena_size_file(launch->arena_fd) < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", launch->arena_fd);

	const int theirs = open(path, O_RDWR | O_CLOEXEC);

	flock(theirs, LOCK_SH);
	return theirs;
}

/*
 * Like fork(), but it is this process that gets 0. The other is an orphan, so that the program has
 * no child that it did not start.
 */
static pid_t fork_recorder(const int go[2], const int failure[2])
{
	const pid_t program = getpid(), middle = fork();
	pid_t recorder = 0;

	if (middle == 0 && (recorder = fork()) != 0)
		_exit(file_write_all(go[1], &recorder, sizeof(recorder)) < 0);
	if (middle == 0)
		return read(failure[0], &recorder, sizeof(recorder)) == sizeof(recorder) ? program
											 : -1;
	if (middle < 0 || read(go[0], &recorder, sizeof(recorder)) != sizeof(recorder) ||
	    recorder < 0)
		return -1;
	waitpid(middle, NULL, 0);
	prctl(PR_SET_PTRACER, recorder);
	return file_write_all(failure[1], &recorder, sizeof(recorder)) < 0 ? -1 : 0;
}

int launch_fork(struct launch *launch, bool preloads, struct error *error)
{
	const int arena_fd = preloads ? create_arena(launch) : -1;
	int go[2] = { -1, -1 }, failure[2] = { -1, -1 }, result = 0;

	if ((preloads && arena_fd < 0) || pipe2(go, O_CLOEXEC) < 0 ||
	    pipe2(failure, O_CLOEXEC) < 0 ||
	    (launch->pid = launch->keeps_pid ? fork_recorder(go, failure) : fork()) < 0) {
		result = error_system(error, errno, "cannot start %s", launch->argv[0]);
	} else if (launch->pid == 0) {
		close(go[1]);
		run_child(launch, go[0], failure[1], arena_fd);
	}
	launch->go_fd = go[1];
	launch->failure_fd = failure[0];
	file_close(go[0]);
	file_close(failure[1]);
	file_close(arena_fd);
	while (result == 0 && launch->invites_tracer && read(failure[0], &(char){ 0 }, 1) < 0 &&
	       errno == EINTR)
		continue;
	return result;
}

void launch_go(struct launch *launch, struct job *job, struct result_streams kept)
{
	launch->job = job;
	descriptors_release(&launch->descriptors, kept);
	/* The shell sees the program itself, and what it sends to the job is not for the recorder.
	 */
	if (launch->keeps_pid)
		setpgid(0, 0);
	file_write_all(launch->go_fd, "", 1);
	close(launch->go_fd);
	launch->go_fd = -1;
}

void launch_tend(struct launch *launch)
{
	job_tend(launch->job);
	if (!launch->has_ended)
		descriptors_tend(&launch->descriptors, launch->pid);
}

void launch_note_end(struct launch *launch)
{
	launch->has_ended = true;
	signals_pass_to(0);
	job_note_end(launch->job);
}

int launch_check(struct launch *launch, struct error *error)
{
	ssize_t size;
	int code;

	while (poll(&(struct pollfd){ launch->failure_fd, POLLIN, 0 }, 1, WAIT_NS / NS_PER_MS) <= 0)
		job_tend(launch->job);
	while ((size = read(launch->failure_fd, &code, sizeof(code))) < 0 && errno == EINTR)
		continue;
	if (size != sizeof(code))
		return 0;
	if (code == ENOENT)
		return error_set(error, ENOENT,
				 "cannot run %s: its interpreter or loader is missing",
				 launch->argv[0]);
	return error_system(error, code, "cannot run %s", launch->argv[0]);
}

void launch_cancel(struct launch *launch)
{
	/* That process fails by itself, once the recorder has said why and ended. */
	if (launch->keeps_pid) {
		launch->go_fd = -1;
		return;
	}
	kill(launch->pid, SIGKILL);
	while (waitpid(launch->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	close(launch->go_fd);
	close(launch->failure_fd);
	launch->go_fd = launch->failure_fd = -1;
}

void launch_free(struct launch *launch)
{
	if (!launch->path)
		return;
	file_close(launch->go_fd);
	file_close(launch->failure_fd);
	descriptors_free(&launch->descriptors);
	free(launch->path);
}
