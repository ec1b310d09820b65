#include "view/trace/task_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/output.h"

struct lines {
	struct buffer text;
	uint32_t tid;
};

void task_files_put(struct task_files *files, uint32_t tid, const struct buffer *text)
{
	struct lines *lines = map_ensure(&files->unwritten, tid, sizeof(*lines));

	lines->tid = tid;
	buffer_put(&lines->text, text->data, text->size);
	files->unwritten_bytes += text->size;
	if (files->unwritten_bytes >= OUTPUT_FLUSH_BYTES)
		task_files_flush(files);
}

static int write_lines(struct task_files *files, const struct lines *lines)
{
	SCOPED char *path = string_format("%s.%" PRIu32, files->prefix, lines->tid);
	const int fd = file_create_private(AT_FDCWD, path,
					   map_get(&files->made, lines->tid) ? O_APPEND : O_TRUNC);

	if (fd < 0)
		return fd;
	map_put(&files->made, lines->tid, files);

	const int result = file_write_all(fd, lines->text.data, lines->text.size);

	return close(fd) < 0 && result == 0 ? -errno : result;
}

static void free_lines(void *lines)
{
	buffer_free(&((struct lines *)lines)->text);
	free(lines);
}

void task_files_flush(struct task_files *files)
{
	MAP_EACH(const struct lines, lines, files->unwritten)
		if (!files->failure)
			files->failure = write_lines(files, lines);
	map_free(&files->unwritten, free_lines);
	files->unwritten = (struct map){ 0 };
	files->unwritten_bytes = 0;
}

void task_files_free(struct task_files *files)
{
	map_free(&files->unwritten, free_lines);
	map_free(&files->made, NULL);
}
