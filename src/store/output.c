#include "store/output.h"

#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void append(struct store_output *output, const void *data, size_t size)
{
	if (!output->failure)
		output->failure = file_write_all(output->fd, data, size);
	output->offset += size;
}

static int rename_with_old(const char *path, bool to_old)
{
	SCOPED char *old = string_format("%s.old", path);

	return rename(to_old ? path : old, to_old ? old : path) < 0 ? -errno : 0;
}

/* Whatever else would go there, as a program's output, then goes to standard error. */
static int take_standard_output(void)
{
	const int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);

	if (fd >= 0)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	return fd;
}

static int with_header(int fd)
{
	const struct file_header header = file_header_make();

	if (fd < 0)
		return -errno;
	/* It may be one that the shell opened, or the umask may have taken the owner's rights. */
	if (file_make_private(fd) < 0)
		notice("cannot make the recording private, so others may be able to read it");

	const int result = file_write_all(fd, &header, sizeof(header));

	if (result < 0)
		file_close(fd);
	return result < 0 ? result : fd;
}

/* The file gets its name only once it has a header, so that a kill cannot leave it empty. */
static int create_whole(const char *path)
{
	SCOPED char *copy = string_copy(path);
	const int fd = with_header(open(dirname(copy), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600));
	SCOPED char *nameless = string_format("/proc/self/fd/%d", fd);
	const bool is_linked =
		fd >= 0 && linkat(AT_FDCWD, nameless, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;

	if (!is_linked)
		file_close(fd);
	return is_linked ? fd : -1;
}

static int open_path(struct store_output *output)
{
	struct stat target;

	if (strcmp(output->path, "-") == 0)
		return with_header(take_standard_output());
	/* A device, a pipe, or a name for a descriptor that is already open. */
	if (stat(output->path, &target) == 0 &&
	    (!S_ISREG(target.st_mode) || path_names_descriptor(output->path)))
		return with_header(open(output->path, O_WRONLY | O_TRUNC | O_CLOEXEC));

	const int moved = rename_with_old(output->path, true);

	if (moved < 0 && moved != -ENOENT)
		return moved;
	output->replaced_old = moved == 0;

	const int whole = create_whole(output->path),
		  fd = whole >= 0
			       ? whole
			       : open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	output->is_ours = fd >= 0;
	return whole >= 0 ? whole : with_header(fd);
}

static void begin(struct store_output *output)
{
	output->offset = sizeof(struct file_header);
	output->index.count = 0;
	output->fd = open_path(output);
	output->failure = MIN(output->fd, 0);
}

void store_output_open(struct store_output *output, const char *path)
{
	*output = (struct store_output){ .path = string_copy(path) };
	begin(output);
}

void store_output_extend(struct store_output *output, const char *path,
			 const struct store_reader *reader)
{
	*output = (struct store_output){ .path = string_copy(path),
					 .fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC),
					 .offset = store_reader_bytes(reader) };
	output->failure = output->fd < 0 ? -errno : 0;
	output->index.items = store_reader_read_index(reader, &output->index.count);
	output->index.capacity = output->index.count;
	if (!output->failure && (!output->index.items || !store_reader_reads(reader, output->fd)))
		output->failure = -ESTALE;
	output->kept_bytes = output->failure ? 0 : output->offset;
}

void store_output_put(struct store_output *output, const void *chunk)
{
	struct chunk_header header;

	memcpy(&header, chunk, sizeof(header));
	if (header.kind != CHUNK_INDEX && header.kind != CHUNK_END)
		ARRAY_PUSH(output->index, chunk_index_entry(&header, output->offset));
	append(output, chunk, sizeof(header) + header.stored_bytes);
}

void store_output_close(struct store_output *output)
{
	if (output->failure && output->kept_bytes &&
	    ftruncate(output->fd, (off_t)output->kept_bytes) < 0)
		output->failure = -errno;
	if (output->fd >= 0 && close(output->fd) < 0 && !output->failure)
		output->failure = -errno;
	output->fd = -1;
}

static char *numbered(const char *path, uint32_t number)
{
	return number ? string_format("%s.%" PRIu32, path, number) : string_copy(path);
}

void store_output_rotate(struct store_output *output, uint32_t keep)
{
	for (uint32_t number = keep; number-- && !output->failure;) {
		SCOPED char *from = numbered(output->path, number),
			    *to = numbered(output->path, number + 1);

		if ((number + 1 == keep ? unlink(from) : rename(from, to)) < 0 && errno != ENOENT)
			output->failure = -errno;
	}
	if (!output->failure)
		begin(output);
}

void store_output_discard(struct store_output *output)
{
	store_output_close(output);
	if (output->is_ours)
		unlink(output->path);
	if (output->replaced_old)
		rename_with_old(output->path, false);
}

void store_output_free(struct store_output *output)
{
	free(output->index.items);
	free(output->path);
}
