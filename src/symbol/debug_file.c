#include "symbol/debug_file.h"

#include <fcntl.h>
#include <lzma.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/file.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum {
	EMBEDDED_LIMIT_BYTES = 256 << 20,
	UNPACK_STEP_BYTES = 1 << 18
};

/* Takes the path. Returns the file only if it has the build id, when one is given. */
static struct elf_file *open_matching(char *path, const char *build_id)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct elf_file *file = NULL;

	free(path);
	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return NULL;
	if (!build_id[0] || strcmp(build_id, elf_file_build_id(file)) == 0)
		return file;
	elf_file_close(file);
	return NULL;
}

static struct elf_file *by_build_id(const char *root, const char *directory, const char *build_id)
{
	if (strlen(build_id) < 4)
		return NULL;
	return open_matching(string_format("%s%s/.build-id/%.2s/%s.debug", root, directory,
					   build_id, build_id + 2),
			     build_id);
}

static struct elf_file *by_debug_link(const struct elf_file *file, const char *path,
				      const char *root)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_ROOT, "" } };
	struct cursor link = elf_file_section(file, ".gnu_debuglink", NULL);
	const char *name = cursor_terminated(&link), *build_id = elf_file_build_id(file);

	cursor_take(&link, 3 - strlen(name) % 4);

	const uint64_t crc = cursor_unsigned(&link, 4);

	for (size_t i = 0; i < COUNT_OF(places) && !link.failed; i++) {
		struct elf_file *found =
			open_matching(string_format("%s%s%.*s%s%s", root, places[i][0],
						    (int)(path_base(path) - path), path,
						    places[i][1], path_base(name)),
				      build_id);

		if (!found)
			continue;

		const struct cursor image = elf_file_image(found);

		if (!elf_file_section(found, ".symtab", NULL).failed &&
		    (build_id[0] || crc32_z(0, image.at, cursor_left(&image)) == crc))
			return found;
		elf_file_close(found);
	}
	return NULL;
}

static struct elf_file *embedded(const struct elf_file *file)
{
	const struct cursor packed = elf_file_section(file, ".gnu_debugdata", NULL);
	lzma_stream stream = LZMA_STREAM_INIT;
	struct elf_file *found = NULL;
	struct buffer image = { 0 };

	if (packed.failed)
		return NULL;

	lzma_ret status = lzma_stream_decoder(&stream, EMBEDDED_LIMIT_BYTES, 0);

	stream.next_in = packed.at;
	stream.avail_in = cursor_left(&packed);
	while (status == LZMA_OK && image.size < EMBEDDED_LIMIT_BYTES) {
		stream.next_out = buffer_reserve(&image, UNPACK_STEP_BYTES);
		stream.avail_out = UNPACK_STEP_BYTES;
		status = lzma_code(&stream, LZMA_FINISH);
		buffer_commit(&image, stream.next_out);
	}
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		elf_file_open_memory(image.data, image.size, &found);
	else
		buffer_free(&image);
	return found;
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path, const char *root,
				 const char *section)
{
	const char *build_id = elf_file_build_id(file);
	struct elf_file *found = NULL;

	if (!elf_file_section(file, section, NULL).failed)
		return NULL;
	found = by_build_id(root, DEBUG_ROOT, build_id);
	if (!found)
		found = by_build_id("", DEBUG_ROOT, build_id);
	if (!found)
		found = by_debug_link(file, path, root);
	return found ? found : embedded(file);
}

struct elf_file *debug_file_find_in(const char *directory, const char *path, const char *build_id)
{
	struct elf_file *found = by_build_id("", directory, build_id);

	if (!found)
		found = open_matching(string_format("%s/%s.debug", directory, path_base(path)),
				      build_id);
	return found ? found
		     : open_matching(string_format("%s/%s", directory, path_base(path)), build_id);
}
