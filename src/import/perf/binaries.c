#include "import/perf/binaries.h"

#include <elf.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "source/sampler/mappings.h"

#define KERNEL_PATH "[kernel.kallsyms]"

enum {
	HELD_FILE_LIMIT = 256
};

/* The caller frees it. It is empty if it cannot be read. */
static char *running_kernel_build_id(void)
{
	SCOPED struct buffer bytes = { 0 };
	struct cursor found = { 0 };

	file_load(&bytes, "/sys/kernel/notes");
	for (struct cursor notes = cursor_over(bytes.data, bytes.size); cursor_left(&notes);) {
		const uint64_t name_bytes = cursor_unsigned(&notes, 4),
			       body_bytes = cursor_unsigned(&notes, 4),
			       type = cursor_unsigned(&notes, 4);
		struct cursor name = cursor_take(&notes, ROUND_UP(name_bytes, 4)),
			      body = cursor_take(&notes, ROUND_UP(body_bytes, 4));

		if (type == NT_GNU_BUILD_ID && strcmp(cursor_terminated(&name), "GNU") == 0)
			found = cursor_take(&body, body_bytes);
	}

	return text_hex(found.at, cursor_left(&found));
}

/* Two builds of a kernel can have one release. */
static void check_kernel(struct perf_header *header, const char *mapped_id)
{
	const char *recorded =
		mapped_id[0] ? mapped_id
			     : map_get(&header->build_ids, mapped_file_path_key(KERNEL_PATH));
	bool *is_this_kernel = &header->session.space_options.is_this_kernel;
	SCOPED char *running = running_kernel_build_id();

	if (*is_this_kernel && recorded && running[0] && strcmp(recorded, running) != 0) {
		notice("the kernel is not the build that was recorded, so its functions have no "
		       "names");
		*is_this_kernel = false;
	}
}

static bool has_build_id(int fd, const char *wanted)
{
	struct elf_file *file = NULL;
	const bool is_equal =
		elf_file_open(dup(fd), &file) == 0 && strcmp(elf_file_build_id(file), wanted) == 0;

	elf_file_close(file);
	return is_equal;
}

/* A linker's new file often gets the inode of the one that it replaces, and cp keeps the inode. */
static bool is_same_file(const struct perf_binaries *binaries, int fd, uint64_t inode,
			 uint32_t generation)
{
	const struct timespec written = binaries->written;
	struct stat file;
	long found = 0;

	if (fstat(fd, &file) < 0 || (inode && file.st_ino != inode) ||
	    (generation && ioctl(fd, FS_IOC_GETVERSION, &found) == 0 &&
	     (uint32_t)found != generation))
		return false;
	return file.st_mtime > time(NULL) ||
	       (file.st_mtime == written.tv_sec ? file.st_mtim.tv_nsec <= written.tv_nsec
						: file.st_mtime < written.tv_sec);
}

/* A wrong file gets a version that it does not have, and so a warning if it is ever needed. */
static void check_file(struct perf_binaries *binaries, const struct mapping *mapping,
		       const char *build_id, uint32_t generation)
{
	struct map *build_ids = &binaries->header->build_ids;
	const uint64_t key = mapped_file_path_key(mapping->path);
	char *listed = map_get(build_ids, key);

	if (listed && !build_id[0])
		return;

	const int fd = proc_open_mapped(0, mapping);
	const bool is_right =
		fd >= 0 && (build_id[0] ? has_build_id(fd, build_id)
					: is_same_file(binaries, fd, mapping->inode, generation));
	const bool holds = !is_right && fd >= 0 && binaries->held_files++ < HELD_FILE_LIMIT;

	if (build_id[0] && (is_right || !listed)) {
		map_put(build_ids, key, string_copy(build_id));
		free(listed);
	}
	if (!is_right && fd >= 0)
		address_spaces_take(binaries->spaces, mapping,
				    (struct early_file){ key | 1, holds ? fd : 0 });
	if (!holds)
		file_close(fd);
}

void perf_binaries_check(struct perf_binaries *binaries, struct cursor record)
{
	struct mapping mapping;
	uint32_t pid;

	if (!mappings_read(record, &pid, &mapping))
		return;

	const struct mapped_identity identity = mappings_identity(record);
	const uint64_t parts[] = { mapped_file_path_key(mapping.path), mapping.device,
				   mapping.inode, identity.generation },
		       key = XXH3_64bits(parts, sizeof(parts));
	const bool is_kernel = text_starts_with(mapping.path, KERNEL_PATH);

	if (map_get(&binaries->checked, key) ||
	    !(is_kernel || (mapping.is_private_code && mapped_file_is_on_disk(mapping.path))))
		return;

	SCOPED char *build_id = text_hex(identity.build_id.at, cursor_left(&identity.build_id));

	map_put(&binaries->checked, key, binaries);
	if (is_kernel)
		check_kernel(binaries->header, build_id);
	else
		check_file(binaries, &mapping, build_id, identity.generation);
}

void perf_binaries_free(struct perf_binaries *binaries)
{
	map_free(&binaries->checked, NULL);
}
