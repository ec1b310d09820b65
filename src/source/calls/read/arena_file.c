#include "source/calls/read/arena_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

int arena_size_file(int fd)
{
	uint32_t rings = RT_RING_COUNT;
	struct rlimit limit;

	/* A memfd is a file to RLIMIT_FSIZE, though a sparse one. */
	while (rings > 1 && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
	       limit.rlim_cur < ring_file_offset(rings))
		rings /= 2;
	/* Sealed, the process cannot shrink it under the recorder's mappings. */
	if (ftruncate(fd, (off_t)ring_file_offset(rings)) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return -errno;
	return 0;
}

uint64_t arena_find_runtime(const struct proc_maps *maps, uint64_t arena_inode)
{
	ARRAY_EACH(mapping, maps->mappings)
		if (mapping->offset == 0 && (!arena_inode || mapping->inode == arena_inode) &&
		    strcmp(mapping->path, ARENA_PATH) == 0) {
			const struct mapping *code =
				proc_maps_at(maps, mapping->start - RT_CONTROL_OFFSET);

			if (code && code->is_private_code && !code->inode)
				return mapping->start - RT_CONTROL_OFFSET;
		}
	return 0;
}
