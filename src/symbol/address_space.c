#include "symbol/address_space.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"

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
	struct jit_code *jit;	    /* or NULL */
	bool is_glimpsed;	    /* so its files are not yet held */
};

struct address_spaces {
	const struct symbol_options *options;
	struct map spaces, files;
	uint64_t copied_bytes;
	struct jit_listener jit_listener;
	struct mapped_file kernel;
	uint64_t kernel_text; /* from the options, which the thread may outlive */
	uint64_t kernel_shift;
	struct elf_range scheduler;
	pthread_t kernel_reader; /* it has the three above until it is joined */
	bool has_kernel_reader, is_kernel_ready;
	bool is_let_go; /* by that thread or by the user; the second of them frees what is left */
};

struct address_spaces *address_spaces_create(const struct symbol_options *options)
{
	struct address_spaces *spaces = memory_zeroed(1, sizeof(*spaces));

	spaces->options = options;
	spaces->kernel.path = string_copy("[kernel.kallsyms]");
	return spaces;
}

static void free_space(void *pointer)
{
	struct space *space = pointer;

	if (!space)
		return;
	jit_code_finish(space->jit);
	free(space->ranges.items);
	free(space);
}

static void free_files(void *first)
{
	for (struct mapped_file *file = first, *next; file; file = next) {
		next = file->next;
		mapped_file_release(file);
		free(file);
	}
}

static void join_kernel_reader(struct address_spaces *spaces)
{
	if (spaces->has_kernel_reader)
		pthread_join(spaces->kernel_reader, NULL);
	spaces->has_kernel_reader = false;
}

static void let_go(struct address_spaces *spaces)
{
	if (!__atomic_exchange_n(&spaces->is_let_go, true, __ATOMIC_ACQ_REL))
		return;
	mapped_file_release(&spaces->kernel);
	free(spaces);
}

/* It does not wait for the kernel's symbols, which nothing needs any more. */
void address_spaces_destroy(struct address_spaces *spaces)
{
	if (!spaces)
		return;
	spaces->jit_listener = (struct jit_listener){ 0 };
	map_free(&spaces->spaces, free_space);
	map_free(&spaces->files, free_files);
	if (spaces->has_kernel_reader)
		pthread_detach(spaces->kernel_reader);
	else
		spaces->is_let_go = true;
	let_go(spaces);
}

/* With a version, it is a file of that one. The latest of a path and inode hides the others. */
static struct mapped_file *file_of(struct address_spaces *spaces, const struct mapping *mapping,
				   uint64_t version)
{
	const char *path = mapping->path[0] ? mapping->path : "//anon";
	const uint64_t key = mapped_file_path_key(path);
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

void address_spaces_take(struct address_spaces *spaces, const struct mapping *mapping,
			 struct early_file early)
{
	struct mapped_file *file = file_of(spaces, mapping, early.version);

	if (!file->fd && !file->is_read)
		file->fd = early.fd;
	else if (early.fd)
		close(early.fd);
}

void address_spaces_open(struct address_spaces *spaces, uint32_t pid, const struct mapping *mapping,
			 uint64_t age_ns)
{
	address_spaces_take(spaces, mapping,
			    early_file_open(spaces->options, pid, mapping, age_ns));
}

void address_spaces_foresee(const struct address_spaces *spaces, uint32_t pid,
			    const struct mapping *mapping)
{
	mapped_file_note(spaces->options, pid, mapping);
}

/* Code is opened at once, since a container's files go with its last process. */
static void hold_code(const struct address_spaces *spaces, uint32_t pid, const struct range *range)
{
	if (range->is_code && spaces->options->is_live)
		mapped_file_hold(range->file, spaces->options, pid,
				 (struct elf_range){ range->start, range->end });
}

static void add_mapping(struct address_spaces *spaces, uint32_t pid, struct space *space,
			const struct mapping *mapping)
{
	const struct range range = { mapping->start, mapping->end, mapping->offset,
				     file_of(spaces, mapping, 0), mapping->is_private_code };

	if (!space->is_glimpsed)
		hold_code(spaces, pid, &range);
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

static int read_space(struct address_spaces *spaces, uint32_t pid, struct space *space)
{
	struct proc_maps maps = { 0 };
	const int result =
		spaces->options->is_live
			? proc_maps_read_within(&maps, (pid_t)pid, spaces->options->timeout_ns)
			: 0;

	ARRAY_EACH(mapping, maps.mappings) {
		add_mapping(spaces, pid, space, mapping);
		mapped_file_note(spaces->options, pid, mapping);
	}
	proc_maps_free(&maps);
	return result;
}

static struct space *space_of(struct address_spaces *spaces, uint32_t pid)
{
	struct space *space = map_get(&spaces->spaces, pid);

	if (!space && read_space(spaces, pid, space = replace_space(spaces, pid, 0)) == -ETIMEDOUT)
		notice("process %u has more mappings than could be read in time, so some of its "
		       "addresses have no names (see --proc-map-timeout)",
		       pid);
	if (space->is_glimpsed) {
		space->is_glimpsed = false;
		ARRAY_EACH(range, space->ranges)
			hold_code(spaces, pid, range);
	}
	return space;
}

void address_spaces_glimpse(struct address_spaces *spaces, uint32_t pid)
{
	struct space *space = replace_space(spaces, pid, 0);

	space->is_glimpsed = true;
	if (read_space(spaces, pid, space) < 0)
		free_space(map_remove(&spaces->spaces, pid));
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

static void *read_kernel(void *context)
{
	struct address_spaces *spaces = context;
	struct symbol_table *table = &spaces->kernel.symbols;

	symbol_table_add_kernel(table, "/proc/kallsyms");
	ARRAY_EACH(symbol, table->symbols) {
		if (spaces->kernel_text && strcmp(symbol->name, "_text") == 0)
			spaces->kernel_shift = symbol->address - spaces->kernel_text;
		if (strcmp(symbol->name, "__sched_text_start") == 0)
			spaces->scheduler.start = symbol->address;
		if (strcmp(symbol->name, "__sched_text_end") == 0)
			spaces->scheduler.end = symbol->address;
	}
	symbol_table_sort(table);
	__atomic_store_n(&spaces->is_kernel_ready, true, __ATOMIC_RELEASE);
	let_go(spaces);
	return NULL;
}

bool address_spaces_has_kernel(const struct address_spaces *spaces)
{
	return __atomic_load_n(&spaces->is_kernel_ready, __ATOMIC_ACQUIRE);
}

bool address_spaces_prepare_kernel(struct address_spaces *spaces)
{
	if (!spaces->kernel.is_read && spaces->options->is_this_kernel) {
		spaces->kernel_text = spaces->options->kernel_text;
		spaces->kernel.is_read = spaces->has_kernel_reader =
			thread_start(&spaces->kernel_reader, read_kernel, spaces) == 0;
	}
	return !spaces->has_kernel_reader || address_spaces_has_kernel(spaces);
}

static struct place place_in_kernel(struct address_spaces *spaces, uint64_t address)
{
	struct mapped_file *kernel = &spaces->kernel;

	address_spaces_prepare_kernel(spaces);
	join_kernel_reader(spaces);
	kernel->is_read = true;
	address += spaces->kernel_shift;
	return (struct place){ kernel,	address,
			       address, symbol_table_before(&kernel->symbols, address),
			       NULL,	true,
			       true,	elf_range_holds(spaces->scheduler, address) };
}

/* A symbol with no size, as in assembly, reaches to the next function that has unwind tables. */
static void find_in_code(const struct address_spaces *spaces, uint32_t pid, struct place *place)
{
	struct mapped_file *file = place->file;

	ARRAY_EACH(segment, elf_file_layout(file->elf)->segments)
		if (place->offset - segment->offset < cursor_left(&segment->bytes))
			place->address = segment->address + place->offset - segment->offset;

	const struct symbol *stub = symbol_table_before(&file->stubs, place->address),
			    *symbol = symbol_table_before(&file->symbols, place->address);

	place->is_stub = stub && place->address - stub->address < stub->size;
	if (place->is_stub) {
		place->symbol = stub;
		return;
	}
	place->fde = mapped_file_fde(file, spaces->options, pid, place->address);
	if (symbol && (symbol->size ? place->address - symbol->address < symbol->size
				    : !place->fde || place->fde->start <= symbol->address))
		place->symbol = symbol;
}

static void find_in_jit(struct address_spaces *spaces, struct space *space, uint32_t pid,
			uint64_t address, struct place *place)
{
	if (!space->jit)
		space->jit = jit_code_create(pid, &spaces->jit_listener);
	jit_code_find(space->jit, address, place);
}

void address_spaces_listen(struct address_spaces *spaces, struct jit_listener listener)
{
	spaces->jit_listener = listener;
}

void address_spaces_stop_listening(struct address_spaces *spaces)
{
	struct space *space;

	for (size_t at = 0; (space = map_next(&spaces->spaces, &at));) {
		jit_code_finish(space->jit);
		space->jit = NULL;
	}
	spaces->jit_listener = (struct jit_listener){ 0 };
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
	const bool has_offsets = mapped_file_is_on_disk(path) || strcmp(path, "[vdso]") == 0;
	const uint64_t offset =
		has_offsets ? address - range->start + (path[0] == '/' ? range->offset : 0)
			    : address;
	struct place place = { range->file, offset, offset, .is_code = range->is_code };

	if (range->is_code && !range->file->is_read)
		mapped_file_read(range->file, spaces->options, pid,
				 (struct elf_range){ range->start, range->end },
				 &spaces->copied_bytes);
	if (range->is_code && range->file->elf && mapped_file_is_intact(range->file))
		find_in_code(spaces, pid, &place);
	else if (range->is_code && spaces->options->reads_jit_maps)
		find_in_jit(spaces, space, pid, address, &place);
	return place;
}
