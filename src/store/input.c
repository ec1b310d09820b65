#include "store/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum {
	BLOCK_BYTES = 64 << 10
};

static int spool(int from, const char *path, struct error *error)
{
	const int fd = file_create_temporary();
	int result = MIN(fd, 0);
	uint8_t block[BLOCK_BYTES];

	for (ssize_t size; result == 0 && (size = read(from, block, sizeof(block))) != 0;)
		result = size < 0 ? -errno : file_write_all(fd, block, (size_t)size);
	if (result == 0)
		return fd;
	file_close(fd);
	return error_system(error, -result, "cannot copy %s", path);
}

int store_input_open(const char *path, struct error *error)
{
	const int fd =
		strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat file;
	int result;

	if (fd < 0 && errno == ENOENT)
		result = error_set(error, ENOENT,
				   "cannot read %s: no such file (make one with `weft record`, or "
				   "name one with -d)",
				   path);
	else if (fd < 0 || fstat(fd, &file) < 0)
		result = file_read_error(error, errno, path);
	else if (isatty(fd))
		result = error_set(error, EINVAL,
				   "cannot read %s: it is a terminal (pipe a recording in)", path);
	else if (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode))
		result = spool(fd, path, error);
	else
		return fd;
	file_close(fd);
	return result;
}
