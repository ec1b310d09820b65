#include "remote/inbox.h"

#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
	NAME_LIMIT = 240,
	NAMESAKE_LIMIT = 100000,
	COMMAND_LIMIT = 8
};

int inbox_open(struct inbox *inbox, const char *path, const char *command, struct error *error)
{
	*inbox = (struct inbox){ .fd = -1, .command = command };

	const int made = file_create_private_directory(AT_FDCWD, path);

	if (made < 0 && made != -EEXIST)
		return error_system(error, -made, "cannot store recordings in %s", path);
	if (!(inbox->path = realpath(path, NULL)) ||
	    (inbox->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    eaccess(path, W_OK | X_OK) < 0)
		return error_system(error, errno, "cannot store recordings in %s", path);
	return 0;
}

bool inbox_name_is_plain(const char *name)
{
	for (const char *at = name; *at; at++)
		if (*at == '/' || (uint8_t)*at < ' ' || *at == '\x7f')
			return false;
	return name[0] && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static int create(const struct inbox *inbox, const char *name, bool is_directory)
{
	if (!is_directory)
		return file_create_private(inbox->fd, name, O_EXCL);

	const int made = file_create_private_directory(inbox->fd, name);

	if (made < 0)
		return made;

	const int fd = openat(inbox->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int inbox_create(const struct inbox *inbox, const char *wanted, bool is_directory, char **name,
		 struct error *error)
{
	SCOPED char *copy = string_copy(wanted);
	const char *base = basename(copy);
	int fd = inbox_name_is_plain(base) && strlen(base) <= NAME_LIMIT
			 ? -EEXIST
			 : error_set(error, EINVAL,
				     "'%.100s' is not a file's name of at most %d bytes", wanted,
				     NAME_LIMIT);

	*name = NULL;
	for (unsigned number = 0; fd == -EEXIST && number < NAMESAKE_LIMIT; number++) {
		free(*name);
		*name = number ? string_format("%s.%u", base, number) : string_copy(base);
		if ((fd = create(inbox, *name, is_directory)) < 0)
			error_system(error, -fd, "cannot create %s", *name);
	}
	return fd;
}

/* The name reaches the shell as data, never as a part of the command. */
static void start_command(struct inbox *inbox, char *name)
{
	SCOPED char *path = string_format("%s/%s", inbox->path, name);
	char *const words[] = { (char *)"sh", (char *)"-c", (char *)inbox->command,
				(char *)"sh", path,	    NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;

	setenv("WEFT_DATA", path, 1);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addchdir_np(&actions, inbox->path);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

	const int code = posix_spawn(&pid, "/bin/sh", &actions, NULL, words, environ);

	if (code) {
		notice("cannot run the command for %s: %s", name, strerror(code));
		free(name);
	} else {
		ARRAY_PUSH(inbox->running, (struct running_command){ pid, name });
	}
	posix_spawn_file_actions_destroy(&actions);
}

static void tend(struct inbox *inbox, int flags)
{
	size_t started = 0;

	for (size_t i = inbox->running.count; i-- > 0;) {
		struct running_command *command = &inbox->running.items[i];
		int status = 0;
		const pid_t pid = waitpid(command->pid, &status, flags);

		if (pid == 0 || (pid < 0 && errno == EINTR))
			continue;
		if (status)
			notice("the command for %s ended with %s %d", command->name,
			       WIFSIGNALED(status) ? "signal" : "status",
			       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
		free(command->name);
		*command = inbox->running.items[--inbox->running.count];
	}
	while (started < inbox->waiting.count && inbox->running.count < COMMAND_LIMIT)
		start_command(inbox, inbox->waiting.items[started++]);
	ARRAY_REMOVE(inbox->waiting, 0, started);
}

void inbox_tend_commands(struct inbox *inbox)
{
	tend(inbox, WNOHANG);
}

void inbox_deliver(struct inbox *inbox, const char *name)
{
	if (inbox->command)
		ARRAY_PUSH(inbox->waiting, string_copy(name));
	inbox_tend_commands(inbox);
}

void inbox_close(struct inbox *inbox)
{
	while (inbox->running.count || inbox->waiting.count)
		tend(inbox, 0);
	file_close(inbox->fd);
	free(inbox->running.items);
	free(inbox->waiting.items);
	free(inbox->path);
}
