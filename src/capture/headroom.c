#include "capture/headroom.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"

#define CHECK_NS (10 * NS_PER_MS)

enum {
	LEAST_FREE_BYTES = 1 << 20
};

static void find_shared(struct memory_limits *own, pid_t program)
{
	struct memory_limits theirs = { 0 };

	memory_limits_find(own, getpid());
	if (own->levels.count)
		memory_limits_find(&theirs, program);
	if (!memory_limits_overlap(own, &theirs))
		memory_limits_free(own);
	memory_limits_free(&theirs);
}

void headroom_be_first_victim(void)
{
	static const char highest[] = "1000";
	const int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		file_write_all(fd, highest, strlen(highest));
	file_close(fd);
}

void headroom_volunteer(pid_t program)
{
	struct memory_limits shared = { 0 };

	find_shared(&shared, program);
	if (shared.levels.count)
		headroom_be_first_victim();
	memory_limits_free(&shared);
}

void headroom_init(struct headroom *headroom, pid_t program, const char *path)
{
	struct statfs kind;

	*headroom = (struct headroom){ .writes_to_memory = path && statfs(path, &kind) == 0 &&
							   kind.f_type == TMPFS_MAGIC };
	find_shared(&headroom->limits, program);
}

bool headroom_is_gone(struct headroom *headroom, uint64_t recorded_bytes, uint64_t now_ns)
{
	if (!headroom->limits.levels.count || now_ns < headroom->check_ns)
		return false;
	headroom->check_ns = now_ns + CHECK_NS;
	/* A file in tmpfs stays charged after the recorder has gone, so it gets half of the room.
	 */
	return memory_limits_room(&headroom->limits).free_bytes <
	       MAX(LEAST_FREE_BYTES, headroom->writes_to_memory ? recorded_bytes : 0);
}

void headroom_free(struct headroom *headroom)
{
	memory_limits_free(&headroom->limits);
}
