#include "symbol/address_space.h"

#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/file.h"
#include "base/thread.h"
#include "symbol/debug_file.h"

#define KERNEL_START (UINT64_C(0xffff8) << 44)
#define VSYSCALL_START UINT64_C(0xffffffffff600000)

struct range {
	uint64_t start, end, offset;
	struct mapped_file *file;
	bool is_code;
};

struct space {
	ARRAY(struct range) ranges; /* by address */
	uint64_t threads;	    /* 0 if they were not counted from the start */
	struct mapped_file *jit;    /* or NULL */
	struct jit_map jit_map;
};

struct address_spaces {
	const struct address_spaces_options *options;
	struct map spaces, files;
	struct mapped_file kernel;
	uint64_t kernel_shift;
	struct elf_range scheduler;
	pthread_t kernel_reader; /* it has the three above until it is joined */
	bool has_kernel_reader, is_kernel_ready;
};

struct address_spaces *address_spaces_create(const struct address_spaces_options *options)
{
	struct address_spaces *spaces = memory_zeroed(1, sizeof(*spaces));

	spaces->options = options;
	spaces->kernel.path = string_copy("[kernel.kallsyms]");
	return spaces;
}

static void release_file(struct mapped_file *file)
{
	symbol_table_free(&file->symbols);
	map_free(&file->function_ids, NULL);
	free(file->fdes.fdes.items);
	map_free(&file->inlined, free);
	debug_info_close(file->debug);
	file_close(file->fd ? file->fd : -1);
	elf_file_close(file->elf);
	free(file->path);
}

static void free_space(void *pointer)
{
	struct space *space = pointer;

	if (space && space->jit) {
		release_file(space->jit);
		file_close(space->jit_map.fd);
		free(space->jit);
	}
	if (space)
		free(space->ranges.items);
	free(space);
}

static void free_files(void *first)
{
	for (struct mapped_file *file = first, *next; file; file = next) {
		next = file->next;
		release_file(file);
		free(file);
	}
}

static void join_kernel_reader(struct address_spaces *spaces)
{
	if (spaces->has_kernel_reader)
		pthread_join(spaces->kernel_reader, NULL);
	spaces->has_kernel_reader = false;
}

void address_spaces_destroy(struct address_spaces *spaces)
{
	if (!spaces)
		return;
	join_kernel_reader(spaces);
	map_free(&spaces->spaces, free_space);
	map_free(&spaces->files, free_files);
	release_file(&spaces->kernel);
	free(spaces);
}

uint64_t address_spaces_path_key(const char *path)
{
	return XXH3_64bits(path, strlen(path));
}

static bool is_file(const char *path)
{
	return path[0] == '/' && path[1] != '/';
}

static uint64_t version_of(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);

	const int64_t parts[] = { status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
				  (int64_t)status.st_dev, (int64_t)status.st_ino };

	return XXH3_64bits(parts, sizeof(parts));
}

/* With a version, it is a file of that one. The latest of a path and inode hides the others. */
static struct mapped_file *file_of(struct address_spaces *spaces, const struct mapping *mapping,
				   uint64_t version)
{
	const char *path = mapping->path[0] ? mapping->path : "//anon";
	const uint64_t key = address_spaces_path_key(path);
	struct mapped_file *file = map_get(&spaces->files, key);

	while (file && (file->inode != mapping->inode || file->device != mapping->device ||
			strcmp(file->path, path) != 0))
		file = file->next;
	if (!file || (version && version != file->version)) {
		file = memory_copy(&(struct mapped_file){ string_copy(path), mapping->device,
							  mapping->inode, version,
							  .next = map_get(&spaces->files, key) },
				   sizeof(*file));
		map_put(&spaces->files, key, file);
	}
	return file;
}

/* It takes the place of whatever it overlaps. */
static void insert(struct space *space, struct range added)
{
	struct range parts[3];
	size_t first, end, count = 0;

	ARRAY_FIND_AFTER(first, space->ranges, end, added.start);
	ARRAY_FIND_AFTER(end, space->ranges, start, added.end - 1);
	if (first < end && space->ranges.items[first].start < added.start) {
		parts[count] = space->ranges.items[first];
		parts[count++].end = added.start;
	}
	parts[count++] = added;
	if (first < end && space->ranges.items[end - 1].end > added.end) {
		parts[count] = space->ranges.items[end - 1];
		parts[count].offset += added.end - parts[count].start;
		parts[count++].start = added.end;
	}
	ARRAY_RESERVE(space->ranges, space->ranges.count + count);
	memmove(space->ranges.items + first + count, space->ranges.items + end,
		(space->ranges.count - end) * sizeof(added));
	memcpy(space->ranges.items + first, parts, count * sizeof(added));
	space->ranges.count += count - (end - first);
}

/* Another file may have the path by now, or have had it all along outside a container. */
static int open_mapped(const struct address_spaces_options *options, uint32_t pid,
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

static int open_file(const struct address_spaces *spaces, uint32_t pid, const struct range *range,
		     bool checks_inode)
{
	return open_mapped(spaces->options, pid,
			   &(struct mapping){ range->start, range->end,
					      .inode = checks_inode ? range->file->inode : 0,
					      .path = range->file->path });
}

struct early_file early_file_open(const struct address_spaces_options *options, uint32_t pid,
				  const struct mapping *mapping)
{
	const int fd = mapping->is_private_code && is_file(mapping->path)
			       ? open_mapped(options, pid, mapping)
			       : 0;

	return (struct early_file){ fd ? version_of(fd) : 0, fd };
}

void address_spaces_take(struct address_spaces *spaces, const struct mapping *mapping,
			 struct early_file early)
{
	struct mapped_file *file = file_of(spaces, mapping, early.version);

	if (!file->fd && !file->is_read)
		file->fd = early.fd;
	else if (early.fd)
		close(early.fd);
}

/* Code is opened at once, since a container's files go with its last process. */
static void add_mapping(struct address_spaces *spaces, uint32_t pid, struct space *space,
			const struct mapping *mapping)
{
	const struct range range = { mapping->start, mapping->end, mapping->offset,
				     file_of(spaces, mapping, 0), mapping->is_private_code };

	if (range.is_code && spaces->options->is_live && !range.file->elf && !range.file->fd &&
	    is_file(range.file->path) && !range.file->is_read &&
	    (range.file->fd = open_file(spaces, pid, &range, true)) && !range.file->version)
		range.file->version = version_of(range.file->fd);
	if (range.start < range.end)
		insert(space, range);
}

static struct space *replace_space(struct address_spaces *spaces, uint32_t pid, uint64_t threads)
{
	struct space *space = memory_zeroed(1, sizeof(*space));

	space->threads = threads;
	free_space(map_get(&spaces->spaces, pid));
	map_put(&spaces->spaces, pid, space);
	return space;
}

static struct space *space_of(struct address_spaces *spaces, uint32_t pid)
{
	struct space *space = map_get(&spaces->spaces, pid);
	struct proc_maps maps = { 0 };

	if (space)
		return space;
	space = replace_space(spaces, pid, 0);
	if (spaces->options->is_live &&
	    proc_maps_read_within(&maps, (pid_t)pid, spaces->options->timeout_ns) == -ETIMEDOUT)
		notice("process %u has more mappings than could be read in time, so some of its "
		       "addresses have no names (see --proc-map-timeout)",
		       pid);
	ARRAY_EACH(mapping, maps.mappings)
		add_mapping(spaces, pid, space, mapping);
	proc_maps_free(&maps);
	return space;
}

void address_spaces_adopt(struct address_spaces *spaces, uint32_t pid)
{
	space_of(spaces, pid);
}

void address_spaces_map(struct address_spaces *spaces, uint32_t pid, const struct mapping *mapping)
{
	add_mapping(spaces, pid, space_of(spaces, pid), mapping);
}

void address_spaces_clear(struct address_spaces *spaces, uint32_t pid)
{
	replace_space(spaces, pid, 1);
}

void address_spaces_fork(struct address_spaces *spaces, uint32_t parent_pid, uint32_t pid)
{
	struct space *parent = space_of(spaces, parent_pid);

	if (pid == parent_pid) {
		parent->threads += parent->threads > 0;
		return;
	}

	struct space *child = replace_space(spaces, pid, 1);

	ARRAY_EACH(range, parent->ranges)
		ARRAY_PUSH(child->ranges, *range);
}

void address_spaces_end_thread(struct address_spaces *spaces, uint32_t pid)
{
	struct space *space = map_get(&spaces->spaces, pid);

	if (space && space->threads && --space->threads == 0)
		free_space(map_remove(&spaces->spaces, pid));
}

static void open_vdso(struct mapped_file *file)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	const size_t size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;

	if (header)
		elf_file_open_memory(memory_copy(header, size), size, &file->elf);
}

static void open_elf(const struct address_spaces *spaces, uint32_t pid, const struct range *range)
{
	const struct map *build_ids = spaces->options->build_ids;
	struct mapped_file *file = range->file;
	const char *build_id =
		build_ids ? map_get(build_ids, address_spaces_path_key(file->path)) : NULL;
	const int fd = file->fd ? file->fd : open_file(spaces, pid, range, !build_id);
	const bool is_written_over = fd && file->version && version_of(fd) != file->version;

	file->fd = 0;
	if (fd && elf_file_open(fd, &file->elf) == 0 &&
	    (is_written_over ||
	     (build_id && strcmp(build_id, elf_file_build_id(file->elf)) != 0))) {
		notice("%s has changed since it was recorded, so its functions have no names",
		       file->path);
		elf_file_close(file->elf);
		file->elf = NULL;
	}
}

/* Assembly may give a function's symbol no type, as the loader does for _start. */
static void add_symbol(void *context, const struct elf_symbol *symbol)
{
	struct mapped_file *file = context;
	const bool is_label = !symbol->is_function && !symbol->is_object &&
			      elf_range_holds(elf_file_layout(file->elf)->code, symbol->address);
	const struct fde *fde = is_label ? fde_table_find(&file->fdes, symbol->address) : NULL;

	if (symbol->is_defined &&
	    (symbol->is_function || (is_label && (!fde || fde->start == symbol->address))))
		symbol_table_add_one(&file->symbols, symbol);
}

static void read_file(const struct address_spaces *spaces, uint32_t pid, const struct range *range)
{
	struct mapped_file *file = range->file;

	file->is_read = true;
	if (strcmp(file->path, "[vdso]") == 0 && spaces->options->is_this_kernel &&
	    range->start >> 32)
		open_vdso(file);
	else if (is_file(file->path))
		open_elf(spaces, pid, range);
	if (!file->elf)
		return;

	char *root = string_format("/proc/%d/root",
				   spaces->options->is_live ? proc_living_thread((pid_t)pid) : 0);

	if (!spaces->options->is_live || access(root, X_OK) < 0)
		root[0] = 0;

	struct elf_file *debug = spaces->options->skips_debug_files
					 ? NULL
					 : debug_file_find(file->elf, file->path, root, ".symtab");

	fde_table_read(&file->fdes, file->elf);
	elf_file_each_symbol(file->elf, add_symbol, file);
	if (debug)
		elf_file_each_symbol(debug, add_symbol, file);
	symbol_table_sort(&file->symbols);
	if (spaces->options->finds_inlined)
		file->debug = debug_info_open(file->elf, file->path, root, NULL);
	elf_file_close(debug);
	free(root);
}

static void *read_kernel(void *context)
{
	struct address_spaces *spaces = context;
	struct symbol_table *table = &spaces->kernel.symbols;

	symbol_table_add_kernel(table, "/proc/kallsyms");
	ARRAY_EACH(symbol, table->symbols) {
		if (spaces->options->kernel_text && strcmp(symbol->name, "_text") == 0)
			spaces->kernel_shift = symbol->address - spaces->options->kernel_text;
		if (strcmp(symbol->name, "__sched_text_start") == 0)
			spaces->scheduler.start = symbol->address;
		if (strcmp(symbol->name, "__sched_text_end") == 0)
			spaces->scheduler.end = symbol->address;
	}
	symbol_table_sort(table);
	__atomic_store_n(&spaces->is_kernel_ready, true, __ATOMIC_RELEASE);
	return NULL;
}

bool address_spaces_prepare_kernel(struct address_spaces *spaces)
{
	if (!spaces->kernel.is_read && spaces->options->is_this_kernel)
		spaces->kernel.is_read = spaces->has_kernel_reader =
			thread_start(&spaces->kernel_reader, read_kernel, spaces) == 0;
	return !spaces->has_kernel_reader ||
	       __atomic_load_n(&spaces->is_kernel_ready, __ATOMIC_ACQUIRE);
}

static struct place place_in_kernel(struct address_spaces *spaces, uint64_t address)
{
	struct mapped_file *kernel = &spaces->kernel;

	join_kernel_reader(spaces);
	if (!kernel->is_read && spaces->options->is_this_kernel)
		read_kernel(spaces);
	kernel->is_read = true;
	address += spaces->kernel_shift;
	return (struct place){ kernel,	address,
			       address, symbol_table_before(&kernel->symbols, address),
			       NULL,	true,
			       true,	elf_range_holds(spaces->scheduler, address) };
}

/* A symbol with no size, as in assembly, reaches to the next function that has unwind tables. */
static void find_in_code(struct place *place)
{
	const struct mapped_file *file = place->file;

	ARRAY_EACH(segment, elf_file_layout(file->elf)->segments)
		if (place->offset - segment->offset < cursor_left(&segment->bytes))
			place->address = segment->address + place->offset - segment->offset;

	const struct symbol *symbol = symbol_table_before(&file->symbols, place->address);

	place->fde = fde_table_find(&file->fdes, place->address);
	if (symbol && (symbol->size ? place->address - symbol->address < symbol->size
				    : !place->fde || place->fde->start <= symbol->address))
		place->symbol = symbol;
}

static const struct symbol *symbol_around(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_before(table, address);

	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

static void find_in_jit(struct space *space, uint32_t pid, uint64_t address, struct place *place)
{
	if (!space->jit) {
		space->jit =
			memory_copy(&(struct mapped_file){ string_format("/tmp/perf-%u.map", pid) },
				    sizeof(*space->jit));
		space->jit_map.fd = -1;
	}
	if (!symbol_around(&space->jit->symbols, address) &&
	    jit_map_update(&space->jit_map, pid, &space->jit->symbols))
		map_free(&space->jit->function_ids, NULL);

	const struct symbol *symbol = symbol_around(&space->jit->symbols, address);

	if (symbol)
		*place = (struct place){ space->jit, address, address, symbol, .is_code = true };
}

const char *const *place_inlined(const struct place *place)
{
	enum {
		INLINED_LIMIT = 32
	};
	static const char *const none[] = { NULL };

	if (!place->file || !place->file->debug)
		return none;

	const char **names = map_get(&place->file->inlined, place->address),
		   *found[INLINED_LIMIT + 1];

	if (!names) {
		const size_t count = debug_info_inlined(place->file->debug, place->address, found,
							INLINED_LIMIT);

		found[count] = NULL;
		map_put(&place->file->inlined, place->address,
			names = memory_copy(found, (count + 1) * sizeof(char *)));
	}
	return names;
}

struct place address_spaces_find(struct address_spaces *spaces, uint32_t pid, uint64_t address)
{
	if (address >= KERNEL_START && address < VSYSCALL_START)
		return place_in_kernel(spaces, address);

	struct space *space = space_of(spaces, pid);
	size_t after;

	ARRAY_FIND_AFTER(after, space->ranges, start, address);
	if (!after || address >= space->ranges.items[after - 1].end)
		return (struct place){ .address = address, .offset = address };

	const struct range *range = &space->ranges.items[after - 1];
	const char *path = range->file->path;
	const bool has_offsets = is_file(path) || strcmp(path, "[vdso]") == 0;
	const uint64_t offset =
		has_offsets ? address - range->start + (path[0] == '/' ? range->offset : 0)
			    : address;
	struct place place = { range->file, offset, offset, .is_code = range->is_code };

	if (range->is_code && !range->file->is_read)
		read_file(spaces, pid, range);
	if (range->is_code && range->file->elf)
		find_in_code(&place);
	else if (range->is_code && spaces->options->reads_jit_maps)
		find_in_jit(space, pid, address, &place);
	return place;
}
