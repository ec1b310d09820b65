#include "symbol/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "symbol/debug_server.h"
#include "symbol/dwarf_image.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum {
	EMBEDDED_LIMIT_BYTES = 256 << 20,
	UNPACK_STEP_BYTES = 1 << 18
};

/* Takes the descriptor. */
static struct elf_file *read_matching(int fd, const char *build_id)
{
	struct elf_file *file = NULL;

	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return NULL;
	if (!build_id[0] || strcmp(build_id, elf_file_build_id(file)) == 0)
		return file;
	elf_file_close(file);
	return NULL;
}

/* The path comes from a traced file, and merely to open a device can have an effect. */
struct elf_file *debug_file_open(char *path, const char *build_id)
{
	struct stat status;
	const int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
			       ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
			       : -1;

	free(path);
	return read_matching(fd, build_id);
}

struct elf_file *debug_file_open_near(const char *root, const char *near, const char *name,
				      const char *build_id)
{
	const int length = name[0] == '/' ? 0 : (int)(path_base(near) - near);
	struct elf_file *found =
		debug_file_open(string_format("%s%.*s%s", root, length, near, name), build_id);

	return found || !root[0]
		       ? found
		       : debug_file_open(string_format("%.*s%s", length, near, name), build_id);
}

/* Takes the file, which may be NULL. */
static struct elf_file *if_it_has(struct elf_file *file, const char *section)
{
	if (file && dwarf_section_exists(file, section))
		return file;
	elf_file_close(file);
	return NULL;
}

static struct elf_file *by_build_id(const char *root, const char *directory, const char *build_id)
{
	if (strlen(build_id) < 4)
		return NULL;
	return debug_file_open(string_format("%s%s/.build-id/%.2s/%s.debug", root, directory,
					     build_id, build_id + 2),
			       build_id);
}

static struct elf_file *by_debug_link(const struct elf_file *file, const char *path,
				      const char *root, const char *section)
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
			debug_file_open(string_format("%s%s%.*s%s%s", root, places[i][0],
						      (int)(path_base(path) - path), path,
						      places[i][1], path_base(name)),
					build_id);

		if (!found)
			continue;

		const struct cursor image = elf_file_image(found);

		if (dwarf_section_exists(found, section) &&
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

static struct elf_file *installed(const char *root, const char *build_id, const char *section)
{
	struct elf_file *found = if_it_has(by_build_id(root, DEBUG_ROOT, build_id), section);

	return found ? found : if_it_has(by_build_id("", DEBUG_ROOT, build_id), section);
}

static struct elf_file *served(const char *build_id, const char *path, const char *section)
{
	return if_it_has(read_matching(debug_server_find(build_id, path), build_id), section);
}

static struct elf_file *kept_here(const struct elf_file *file, const char *path, const char *root,
				  const char *section)
{
	struct elf_file *found = installed(root, elf_file_build_id(file), section);

	return found ? found : by_debug_link(file, path, root, section);
}

/* If so, a server has nothing more to give. */
static bool has_dwarf_here(const struct elf_file *file, const char *path, const char *root)
{
	struct elf_file *found = kept_here(file, path, root, ".debug_info");
	const bool is_found = found != NULL;

	elf_file_close(found);
	return is_found || dwarf_section_exists(file, ".debug_info");
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path, const char *root,
				 const char *section)
{
	if (dwarf_section_exists(file, section))
		return NULL;

	struct elf_file *found = kept_here(file, path, root, section);

	if (!found && debug_server_is_named() && !has_dwarf_here(file, path, root))
		found = served(elf_file_build_id(file), path, section);
	return found ? found : if_it_has(embedded(file), section);
}

struct elf_file *debug_file_find_in(const char *directory, const char *path, const char *build_id)
{
	struct elf_file *found = by_build_id("", directory, build_id);

	if (!found)
		found = debug_file_open(string_format("%s/%s.debug", directory, path_base(path)),
					build_id);
	return found ? found
		     : debug_file_open(string_format("%s/%s", directory, path_base(path)),
				       build_id);
}

struct elf_file *debug_file_find_dwarf(const struct elf_file *file, const char *path,
				       const char *root, const char *directory)
{
	static const char section[] = ".debug_info";
	struct elf_file *found =
		directory && !dwarf_section_exists(file, section)
			? if_it_has(debug_file_find_in(directory, path, elf_file_build_id(file)),
				    section)
			: NULL;

	return found ? found : debug_file_find(file, path, root, section);
}

static struct elf_file *by_alternate_link(struct cursor link, const char *path, const char *root,
					  const char *directory)
{
	const char *name = cursor_terminated(&link);

	if (!cursor_left(&link))
		return NULL;

	SCOPED char *build_id = text_hex(link.at, cursor_left(&link));
	struct elf_file *found = debug_file_open_near(root, path, name, build_id);

	if (!found && directory)
		found = debug_file_find_in(directory, name, build_id);
	if (!found)
		found = installed(root, build_id, ".debug_str");
	if (!found)
		found = served(build_id, name, ".debug_str");
	return found;
}

struct elf_file *debug_file_find_shared(const struct elf_file *file, const char *root,
					const char *directory)
{
	const struct cursor link = elf_file_section(file, ".gnu_debugaltlink", NULL);

	if (link.failed)
		return NULL;

	SCOPED char *descriptor = string_format("/proc/self/fd/%d", elf_file_descriptor(file));
	char path[PATH_MAX] = "";

	if (readlink(descriptor, path, sizeof(path) - 1) < 0)
		path[0] = 0;
	return by_alternate_link(link, path, root, directory);
}
