#include "remote/target.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/file.h"

int target_open_stream(const char *path, bool writes, struct error *error)
{
	struct termios modes;
	struct stat file;

	if (stat(path, &file) < 0)
		return error_system(error, errno, "cannot open %s", path);
	if (S_ISSOCK(file.st_mode))
		return socket_connect_path(path, error);
	if (S_ISDIR(file.st_mode) || S_ISBLK(file.st_mode))
		return error_set(error, EINVAL, "cannot open %s: it is a %s", path,
				 S_ISDIR(file.st_mode) ? "directory" : "disk");

	/* A pipe that is also open for writing neither ends nor fails while its other end is away.
	 */
	const int fd = open(path, (S_ISREG(file.st_mode) && !writes ? O_RDONLY : O_RDWR) |
					  O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 && S_ISREG(file.st_mode) && !writes)
		return file_read_error(error, errno, path);
	if (fd < 0)
		return error_system(error, errno, "cannot open %s", path);
	if (tcgetattr(fd, &modes) == 0) {
		cfmakeraw(&modes);
		tcsetattr(fd, TCSANOW, &modes);
	}
	return fd;
}
