#include "kernel/tracefs_journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

/* It holds strings that end with a zero byte: a path, and then its old value. */
#define JOURNAL_PATH "/run/weft.tracefs"
#define AN_INSTANCE "(an instance)"

static void undo(const struct tracefs_journal *journal)
{
	SCOPED struct buffer text = { 0 };
	SCOPED ARRAY(const char *) paths = { 0 };

	file_load(&text, "/proc/self/fd/%d", journal->fd);
	for (struct cursor rest = cursor_over(text.data, text.size); cursor_left(&rest);) {
		const char *path = cursor_terminated(&rest);

		cursor_terminated(&rest);
		if (!rest.failed)
			ARRAY_PUSH(paths, path);
	}
	while (paths.count) {
		const char *path = paths.items[--paths.count], *value = path + strlen(path) + 1;
		const int result = strcmp(value, AN_INSTANCE) != 0
					   ? tracefs_write(journal->root, path, value)
				   : unlinkat(journal->root, path, AT_REMOVEDIR) < 0 ? -errno
										     : 0;

		if (result < 0 && result != -ENOENT)
			notice("cannot put tracefs's %s back: %s", path, strerror(-result));
	}
	if (ftruncate(journal->fd, 0) < 0)
		notice("cannot empty %s: %s", JOURNAL_PATH, strerror(errno));
}

int tracefs_journal_open(struct tracefs_journal *journal, struct error *error)
{
	struct stat file;

	*journal = (struct tracefs_journal){ tracefs_open(error), -1 };
	if (journal->root < 0)
		return journal->root;

	const int fd =
		open(JOURNAL_PATH, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_system(error, errno, "cannot note the changes to tracefs in %s",
				    JOURNAL_PATH);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		close(fd);
		return error_set(
			error, EBUSY,
			"cannot trace the kernel's functions: another weft does (stop that first)");
	}
	journal->fd = fd;
	if (fstat(fd, &file) == 0 && file.st_size) {
		notice("an earlier weft was killed while it used tracefs; putting that back");
		undo(journal);
	}
	return 0;
}

/* Several files do not read the way that they are written. */
static void put_old_value(struct buffer *entry, const char *path, char *text)
{
	const char *expanded = strstr(text, "expanded: ");

	if (expanded) {
		buffer_printf(entry, "%lu", strtoul(expanded + strlen("expanded: "), NULL, 10));
		return;
	}
	for (const char *line; (line = strsep(&text, "\n"));) {
		const char *bracket = strchr(line, '[');

		if (bracket && text_ends_with(path, "trace_clock"))
			buffer_printf(entry, "%.*s\n", (int)strcspn(bracket + 1, "]"), bracket + 1);
		else if (line[0] && line[0] != '#' && strcmp(line, "no pid") != 0)
			buffer_printf(entry, "%.*s\n", (int)strcspn(line, " "), line);
	}
}

static int note(const struct tracefs_journal *journal, const char *path, char *old_text)
{
	SCOPED struct buffer entry = { 0 };

	buffer_put(&entry, path, strlen(path) + 1);
	if (old_text)
		put_old_value(&entry, path, old_text);
	else
		buffer_put_text(&entry, AN_INSTANCE);
	buffer_put_byte(&entry, 0);

	return file_write_all(journal->fd, entry.data, entry.size);
}

int tracefs_journal_set(struct tracefs_journal *journal, const char *path, const char *value,
			struct error *error)
{
	SCOPED struct buffer old = { 0 };
	int result = tracefs_read(journal->root, path, &old);

	if (result == 0)
		result = note(journal, path, buffer_string(&old));
	if (result == 0)
		result = tracefs_write(journal->root, path, value);
	return result < 0 ? error_system(error, -result, "cannot set tracefs's %s", path) : 0;
}

int tracefs_journal_make_instance(struct tracefs_journal *journal, const char *path)
{
	const int result = note(journal, path, NULL);

	return result == 0 && mkdirat(journal->root, path, 0700) < 0 ? -errno : result;
}

void tracefs_journal_close(struct tracefs_journal *journal)
{
	if (journal->fd >= 0)
		undo(journal);
	file_close(journal->fd);
	file_close(journal->root);
	journal->fd = journal->root = -1;
}

void tracefs_journal_repair(void)
{
	struct tracefs_journal journal;
	struct error error;
	struct stat file;

	if (stat(JOURNAL_PATH, &file) < 0 || !file.st_size)
		return;
	tracefs_journal_open(&journal, &error);
	tracefs_journal_close(&journal);
}
