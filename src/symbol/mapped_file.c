#include "symbol/mapped_file.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/duration.h"
#include "base/error.h"
#include "base/file.h"
#include "event/clock.h"
#include "symbol/debug_file.h"
#include "symbol/dwarf_image.h"
#include "symbol/indirect_functions.h"
#include "symbol/plt_stubs.h"

enum {
	FRESH_S = 24 * 3600,
	COPY_LIMIT_BYTES = 64 << 20,
	COPIES_LIMIT_BYTES = 256 << 20
};

uint64_t mapped_file_path_key(const char *path)
{
	return XXH3_64bits(path, strlen(path));
}

bool mapped_file_is_on_disk(const char *path)
{
	return path[0] == '/' && path[1] != '/';
}

uint64_t mapped_file_version(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);

	const int64_t parts[] = { status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
				  (int64_t)status.st_dev, (int64_t)status.st_ino };

	return XXH3_64bits(parts, sizeof(parts));
}

/* Another file may have the path by now, or have had it all along outside a container. */
static int open_mapped(const struct symbol_options *options, uint32_t pid,
		       const struct mapping *mapping)
{
	const int fd = proc_open_mapped(
		options->is_live && !options->skips_proc_files ? (pid_t)pid : 0,
		&(struct mapping){ mapping->start, mapping->end, .path = mapping->path });
	struct stat found;

	if (fd >= 0 && fstat(fd, &found) == 0 &&
	    (!mapping->inode || found.st_ino == mapping->inode))
		return fd;
	file_close(fd);
	return 0;
}

static bool is_written_since(int fd, uint64_t time_ns)
{
	struct stat status = { 0 };

	fstat(fd, &status);

	const uint64_t written_ns =
		(uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;

	return written_ns > time_ns && written_ns <= clock_read_ns(CLOCK_REALTIME);
}

/* One that has been written over already gets a version that the file does not have. */
void mapped_file_note(const struct symbol_options *options, uint32_t pid,
		      const struct mapping *mapping)
{
	if (options->notes_code && mapping->is_private_code &&
	    mapped_file_is_on_disk(mapping->path))
		options->notes_code(options->notes_context, pid, mapping);
}

struct early_file early_file_open(const struct symbol_options *options, uint32_t pid,
				  const struct mapping *mapping, uint64_t age_ns)
{
	const uint64_t mapped_ns = clock_read_ns(CLOCK_REALTIME) - age_ns;
	const int fd = mapping->is_private_code && mapped_file_is_on_disk(mapping->path)
			       ? open_mapped(options, pid, mapping)
			       : 0;

	mapped_file_note(options, pid, mapping);
	return (struct early_file){ fd ? mapped_file_version(fd) ^ is_written_since(fd, mapped_ns)
				       : 0,
				    fd };
}

static int open_file(const struct mapped_file *file, const struct symbol_options *options,
		     uint32_t pid, struct elf_range where, bool checks_inode)
{
	return open_mapped(options, pid,
			   &(struct mapping){ where.start, where.end,
					      .inode = checks_inode ? file->inode : 0,
					      .path = file->path });
}

void mapped_file_hold(struct mapped_file *file, const struct symbol_options *options, uint32_t pid,
		      struct elf_range where)
{
	if (file->elf || file->fd || file->is_read || !mapped_file_is_on_disk(file->path))
		return;
	file->fd = open_file(file, options, pid, where, true);
	if (file->fd && !file->version)
		file->version = mapped_file_version(file->fd);
}

static void open_vdso(struct mapped_file *file)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	const size_t size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;

	if (header)
		elf_file_open_memory(memory_copy(header, size), size, &file->elf);
}

/* What was built lately may well be written over, while its last samples are still on their way. */
static bool reserve_copy(int fd, uint64_t *copied_bytes)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || status.st_mtime < time(NULL) - FRESH_S ||
	    status.st_size > COPY_LIMIT_BYTES ||
	    *copied_bytes + (uint64_t)status.st_size > COPIES_LIMIT_BYTES)
		return false;
	*copied_bytes += (uint64_t)status.st_size;
	return true;
}

/* With no version, it is not taken for a file that is put back later, time and all. */
static void tell_change(struct mapped_file *file)
{
	file->version = 0;
	notice("%s has changed since it was recorded, so its functions have no names", file->path);
}

static void open_elf(struct mapped_file *file, const struct symbol_options *options, uint32_t pid,
		     struct elf_range where, uint64_t *copied_bytes)
{
	const struct map *build_ids = options->build_ids;
	const char *build_id =
		build_ids ? map_get(build_ids, mapped_file_path_key(file->path)) : NULL;
	const int fd = file->fd ? file->fd : open_file(file, options, pid, where, !build_id);

	file->fd = 0;
	if (!fd)
		return;

	/* What is neither ELF nor emptied may be a JIT's, which is written to all the time. */
	const bool is_emptied = lseek(fd, 0, SEEK_END) == 0;

	if (options->is_live && reserve_copy(fd, copied_bytes))
		elf_file_open_copy(fd, &file->elf);
	else
		elf_file_open(fd, &file->elf);
	if (file->elf ? (file->version && mapped_file_version(fd) != file->version) ||
				(build_id && strcmp(build_id, elf_file_build_id(file->elf)) != 0)
		      : is_emptied) {
		tell_change(file);
		elf_file_close(file->elf);
		file->elf = NULL;
	}
}

bool mapped_file_is_intact(struct mapped_file *file)
{
	if (!file->is_stale && elf_file_has_changed(file->elf)) {
		file->is_stale = true;
		tell_change(file);
	}
	return !file->is_stale;
}

static bool is_go(const struct mapped_file *file, uint64_t address)
{
	return file->go && go_table_find(file->go, address, &(struct go_function){ 0 });
}

/* So a function has one name, whether the file is stripped or not. */
static void add_go_symbols(struct mapped_file *file)
{
	struct go_function function;

	file->go = go_table_open(file->elf);
	for (size_t i = 0; file->go && go_table_function(file->go, i, &function); i++)
		if (is_go(file, function.code.start))
			symbol_table_add_one(
				&file->symbols,
				&(struct elf_symbol){ function.name, function.code.start,
						      function.code.end - function.code.start });
}

/* Assembly may give a function's symbol no type, as the loader does for _start. */
static void add_symbol(void *context, const struct elf_symbol *symbol)
{
	struct mapped_file *file = context;
	const bool is_label = !symbol->is_function && !symbol->is_object && !symbol->is_indirect &&
			      elf_range_holds(elf_file_layout(file->elf)->code, symbol->address);
	const struct fde *fde = is_label ? fde_table_find(&file->fdes, symbol->address) : NULL;

	if (symbol->is_defined && !is_go(file, symbol->address) &&
	    (symbol->is_function || (is_label && (!fde || fde->start == symbol->address))))
		symbol_table_add_one(&file->symbols, symbol);
}

/* The caller frees it. It is empty if the process is gone. */
static char *root_of(const struct symbol_options *options, uint32_t pid)
{
	char *root = string_format("/proc/%d/root",
				   options->is_live ? proc_living_thread((pid_t)pid) : 0);

	if (!options->is_live || access(root, X_OK) < 0)
		root[0] = 0;
	return root;
}

void mapped_file_read(struct mapped_file *file, const struct symbol_options *options, uint32_t pid,
		      struct elf_range where, uint64_t *copied_bytes)
{
	file->is_read = true;
	if (strcmp(file->path, "[vdso]") == 0 && options->is_this_kernel && where.start >> 32)
		open_vdso(file);
	else if (mapped_file_is_on_disk(file->path))
		open_elf(file, options, pid, where, copied_bytes);
	if (!file->elf)
		return;

	char *root = root_of(options, pid);
	struct elf_file *debug = options->skips_debug_files
					 ? NULL
					 : debug_file_find(file->elf, file->path, root, ".symtab");

	fde_table_read(&file->fdes, file->elf);
	add_go_symbols(file);
	elf_file_each_symbol(file->elf, add_symbol, file);
	if (debug)
		elf_file_each_symbol(debug, add_symbol, file);
	indirect_functions_add(&file->symbols, file->elf, debug ? debug : file->elf, &file->fdes);
	symbol_table_sort(&file->symbols);
	plt_stubs_read(&file->stubs, file->elf, debug);
	if (options->finds_inlined)
		file->debug = debug_info_open(file->elf, file->path, root, NULL);
	elf_file_close(debug);
	free(root);
}

static void read_debug_frame(struct mapped_file *file, const struct symbol_options *options,
			     uint32_t pid)
{
	static const char name[] = ".debug_frame";
	char *root = root_of(options, pid);
	struct elf_file *debug = options->skips_debug_files
					 ? NULL
					 : debug_file_find(file->elf, file->path, root, name);
	struct buffer *kept = &file->debug_frame;
	const struct cursor section = dwarf_section_read(debug ? debug : file->elf, name, kept);

	if (!kept->size)
		buffer_put(kept, section.at, cursor_left(&section));
	fde_table_read_debug(&file->debug_fdes, cursor_over(kept->data, kept->size));
	file->has_read_debug_frame = true;
	elf_file_close(debug);
	free(root);
}

const struct fde *mapped_file_fde(struct mapped_file *file, const struct symbol_options *options,
				  uint32_t pid, uint64_t address)
{
	const struct fde *fde = fde_table_find(&file->fdes, address);

	if (is_go(file, address))
		return NULL;
	if (!fde && !file->has_read_debug_frame)
		read_debug_frame(file, options, pid);
	return fde ? fde : fde_table_find(&file->debug_fdes, address);
}

void mapped_file_release(struct mapped_file *file)
{
	symbol_table_free(&file->symbols);
	map_free(&file->function_ids, NULL);
	free(file->fdes.fdes.items);
	symbol_table_free(&file->stubs);
	free(file->debug_fdes.fdes.items);
	buffer_free(&file->debug_frame);
	map_free(&file->frames, free);
	debug_info_close(file->debug);
	go_table_close(file->go);
	file_close(file->fd ? file->fd : -1);
	elf_file_close(file->elf);
	free(file->path);
}
