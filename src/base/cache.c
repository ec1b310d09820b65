#include "base/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"

enum {
	LIMIT_BYTES = 256 << 20,
	ACCOUNT_BYTES = 4096
};

struct cached_file {
	char *name;
	uint64_t size_bytes;
	double used_s;
};

/* Takes the descriptor. Returns it if nobody else can change what it holds, and otherwise -1. */
static int keep_if_own(int fd, mode_t forbidden)
{
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
	    !(status.st_mode & forbidden))
		return fd;
	file_close(fd);
	return -1;
}

/* Takes the parent's descriptor. */
static int enter_directory(int parent_fd, const char *name, mode_t forbidden)
{
	file_create_private_directory(parent_fd, name);

	const int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	file_close(parent_fd);
	return keep_if_own(fd, forbidden);
}

static int open_own(const char *path)
{
	return path ? keep_if_own(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0) : -1;
}

/* sudo may leave another user's HOME and XDG_CACHE_HOME in the environment. */
static int open_base(void)
{
	const char *named = getenv("XDG_CACHE_HOME");
	struct passwd account, *found = NULL;
	char strings[ACCOUNT_BYTES];
	int fd = named && named[0] == '/' ? enter_directory(AT_FDCWD, named, 0) : -1;

	if (fd >= 0)
		return fd;
	if ((fd = open_own(getenv("HOME"))) < 0 &&
	    getpwuid_r(geteuid(), &account, strings, sizeof(strings), &found) == 0 && found)
		fd = open_own(account.pw_dir);
	return enter_directory(fd, ".cache", 0);
}

static int open_cache(void)
{
	return enter_directory(enter_directory(open_base(), "weft", 0), "plans", S_IWGRP | S_IWOTH);
}

/* A file ends with the hash of the rest. */
bool cache_load(const char *name, struct buffer *contents)
{
	const int directory_fd = open_cache(),
		  fd = keep_if_own(openat(directory_fd, name,
					  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
				   S_IWGRP | S_IWOTH);
	const off_t size = lseek(fd, 0, SEEK_END);
	uint64_t hash = 0;
	const size_t bytes =
		size > (off_t)sizeof(hash) && size <= LIMIT_BYTES ? (size_t)size - sizeof(hash) : 0;

	contents->size = 0;

	const bool is_whole = bytes &&
			      file_read_at(fd, buffer_reserve(contents, bytes), bytes, 0) == 0 &&
			      file_read_at(fd, &hash, sizeof(hash), bytes) == 0 &&
			      hash == XXH3_64bits(contents->data, bytes);

	if (is_whole) {
		contents->size = bytes;
		futimens(fd, NULL);
	}
	file_close(fd);
	file_close(directory_fd);
	return is_whole;
}

DEFINE_ORDER(by_use, struct cached_file, used_s)

static void make_room(int directory_fd, uint64_t total_bytes)
{
	DIR *directory = fdopendir(fcntl(directory_fd, F_DUPFD_CLOEXEC, 0));
	ARRAY(struct cached_file) files = { 0 };
	struct stat status;

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (fstatat(directory_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		ARRAY_PUSH(files, (struct cached_file){
					  string_copy(entry->d_name), (uint64_t)status.st_size,
					  (double)status.st_mtim.tv_sec +
						  (double)status.st_mtim.tv_nsec / 1e9 });
		total_bytes += (uint64_t)status.st_size;
	}
	ARRAY_SORT(files, by_use);
	ARRAY_EACH(file, files) {
		if (total_bytes > LIMIT_BYTES && unlinkat(directory_fd, file->name, 0) == 0)
			total_bytes -= file->size_bytes;
		free(file->name);
	}
	free(files.items);
	if (directory)
		closedir(directory);
}

void cache_store(const char *name, const struct buffer *contents)
{
	const uint64_t hash = XXH3_64bits(contents->data, contents->size);
	const int directory_fd = contents->size < LIMIT_BYTES / 2 ? open_cache() : -1;

	if (directory_fd < 0)
		return;
	make_room(directory_fd, contents->size + sizeof(hash));

	char *draft = string_format("%s.%d", name, gettid());
	const int fd = file_create_private(directory_fd, draft, O_EXCL);

	if (fd >= 0 && (file_write_all(fd, contents->data, contents->size) < 0 ||
			file_write_all(fd, &hash, sizeof(hash)) < 0 ||
			renameat(directory_fd, draft, directory_fd, name) < 0))
		unlinkat(directory_fd, draft, 0);
	file_close(fd);
	file_close(directory_fd);
	free(draft);
}
