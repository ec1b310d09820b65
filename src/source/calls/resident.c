/*
 * The recorder keeps no record of what it has patched in a process. The table of regions is in the
 * runtime's state, so it forks with the process and outlives the recorder.
 */
#include "source/calls/resident.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "source/calls/arena.h"
#include "source/calls/image.h"
#include "source/calls/stub.h"

#define STATE_AT(base, member) ((base) + RT_STATE_OFFSET + offsetof(struct rt_state, member))

enum {
	FIRST_THUNKS = 2048
};

struct region_table {
	uint32_t count, has_hidden_thunks;
	struct rt_region regions[RT_REGION_COUNT];
};

uint64_t resident_locate(const struct proc_maps *maps, uint64_t arena_inode)
{
	ARRAY_EACH(mapping, maps->mappings)
		if (mapping->offset == 0 && (!arena_inode || mapping->inode == arena_inode) &&
		    strcmp(mapping->path, "/memfd:" RT_ARENA_NAME " (deleted)") == 0) {
			const struct mapping *code =
				proc_maps_at(maps, mapping->start - RT_CONTROL_OFFSET);

			if (code && code->is_private_code && !code->inode)
				return mapping->start - RT_CONTROL_OFFSET;
		}
	return 0;
}

int64_t resident_install(struct tracee *tracee, const struct proc_maps *maps)
{
	const struct remote *remote = &tracee->remote;
	const struct cursor image = image_runtime();
	/* Just below the executable, its stubs reach the runtime with a direct jump. */
	const uint64_t lowest = maps->mappings.count ? maps->mappings.items[0].start : 0;
	const uint64_t hint = lowest > UINT32_MAX ? lowest - 4 * (uint64_t)RT_TOTAL_BYTES : 0;
	const int64_t address =
		REMOTE_SYSCALL(remote, mmap, hint, RT_TOTAL_BYTES, PROT_READ | PROT_EXEC,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX);
	const uint64_t base = (uint64_t)address, null_thread = STATE_AT(base, null_thread);

	if (address < 0)
		return address;

	int64_t result = REMOTE_SYSCALL(remote, mprotect, base + RT_REALS_OFFSET,
					RT_TOTAL_BYTES - RT_REALS_OFFSET, PROT_READ | PROT_WRITE);

	if (result == 0)
		result = REMOTE_SYSCALL(remote, madvise, base + RT_THREADS_OFFSET,
					RT_CONTROL_OFFSET - RT_THREADS_OFFSET, MADV_WIPEONFORK);
	/* The tables are sparse, and huge pages would make them dense. */
	REMOTE_SYSCALL(remote, madvise, base, RT_CONTROL_OFFSET, MADV_NOHUGEPAGE);
	if (result == 0)
		result = remote_write_code(remote, base, image.at, cursor_left(&image));
	if (result == 0)
		result = remote_write(remote, null_thread, &null_thread, sizeof(null_thread));
	if (result < 0)
		resident_uninstall(remote, base);
	return result < 0 ? result : address;
}

void resident_uninstall(const struct remote *remote, uint64_t base)
{
	REMOTE_SYSCALL(remote, munmap, base, RT_TOTAL_BYTES);
}

bool resident_is_ours(const struct remote *remote, uint64_t base)
{
	const struct cursor image = image_runtime();
	uint8_t *found = memory_zeroed(cursor_left(&image), 1);
	const bool is_same = remote_read(remote, base, found, cursor_left(&image)) == 0 &&
			     memcmp(found, image.at, cursor_left(&image)) == 0;

	free(found);
	return is_same;
}

int resident_map_arena(struct tracee *tracee, uint64_t base)
{
	const struct remote *remote = &tracee->remote;
	const struct cursor image = image_runtime();
	const uint8_t *name =
		memmem(image.at, cursor_left(&image), RT_ARENA_NAME, sizeof(RT_ARENA_NAME));
	const int64_t theirs =
		REMOTE_SYSCALL(remote, memfd_create, base + (uint64_t)(name - image.at),
			       MFD_CLOEXEC | MFD_ALLOW_SEALING);
	char path[64];

	if (theirs < 0)
		return (int)theirs;
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", remote->pid, (int)theirs);

	const int fd = open(path, O_RDWR | O_CLOEXEC);
	int64_t result = fd < 0 ? -errno : arena_size_file(fd);

	/* The lock lasts as long as any process maps the arena. See arena_has_writers(). */
	if (result == 0)
		result = REMOTE_SYSCALL(remote, flock, (uint64_t)theirs, LOCK_SH);
	if (result == 0)
		result = REMOTE_SYSCALL(remote, mmap, base + RT_CONTROL_OFFSET, RT_CONTROL_BYTES,
					PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_FIXED | MAP_NORESERVE, (uint64_t)theirs);
	REMOTE_SYSCALL(remote, close, (uint64_t)theirs);
	if (result < 0)
		file_close(fd);
	return result < 0 ? (int)result : fd;
}

/* The process has the same vDSO as this one, at another address. */
static uint64_t find_vdso_clock(const struct proc_maps *maps)
{
	const struct mapping *theirs = proc_maps_named(maps, "[vdso]");
	void *ours = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	const void *function = ours ? dlsym(ours, "__vdso_clock_gettime") : NULL;

	return theirs && function
		       ? theirs->start + ((uintptr_t)function - getauxval(AT_SYSINFO_EHDR))
		       : 0;
}

/* Threads that an earlier recording left on the hot path would write to its rings. */
static int close_hot_paths(const struct remote *remote, uint64_t base)
{
	const size_t size = (size_t)RT_THREAD_COUNT * RT_THREAD_BYTES;
	uint64_t *table = memory_zeroed(size, 1);
	int result = remote_read(remote, base + RT_THREADS_OFFSET, table, size);

	for (size_t at = RT_THREAD_LIMIT; result == 0 && at < size; at += RT_THREAD_BYTES)
		if (table[at / sizeof(*table)])
			result = remote_write(remote, base + RT_THREADS_OFFSET + at,
					      &(uint64_t){ 0 }, sizeof(uint64_t));
	free(table);
	return result;
}

static int handle_signals(const struct remote *remote, uint64_t base, uint64_t signals)
{
	enum {
		HAS_RESTORER = 0x04000000
	};
	const uint64_t action[] = { base + image_header()->on_trigger, SA_RESTART | HAS_RESTORER,
				    base + image_header()->leave_trigger, 0 };
	int result =
		signals ? remote_write(remote, STATE_AT(base, scratch), action, sizeof(action)) : 0;

	for (; signals && result == 0; signals &= signals - 1)
		result = (int)REMOTE_SYSCALL(remote, rt_sigaction,
					     (uint64_t)__builtin_ctzll(signals) + 1,
					     STATE_AT(base, scratch), 0, sizeof(signals));
	return result;
}

int resident_configure(const struct remote *remote, uint64_t base, const struct proc_maps *maps,
		       const struct resident_options *options)
{
	const struct mapping *stack = proc_maps_named(maps, "[stack]");
	struct rt_settings settings;
	int result = remote_read(remote, STATE_AT(base, settings), &settings, sizeof(settings));

	if (result < 0)
		return result;

	const bool is_used = settings.recorder_pid != 0;

	settings = (struct rt_settings){
		.vdso_clock = options->uses_vdso_clock ? find_vdso_clock(maps) : 0,
		.stack_top = stack ? stack->end : 0,
		.drop = options->drops_when_full,
		.foreign = proc_is_in_other_pid_namespace(remote->pid),
		.generation = settings.generation + is_used,
		.recorder_pid = (uint32_t)getpid(),
		.watches_cpu = options->watches_cpu,
		.copies_memory = options->copies_memory,
	};
	if (options->uses_vdso_clock && !settings.vdso_clock)
		return -ENOSYS;
	if (is_used)
		result = close_hot_paths(remote, base);
	else if (!resident_add_thunks(remote, base, false))
		result = -EFAULT;
	if (result == 0)
		result = handle_signals(remote, base, options->trigger_signals);
	return result < 0 ? result
			  : remote_write(remote, STATE_AT(base, settings), &settings,
					 sizeof(settings));
}

bool resident_add_thunks(const struct remote *remote, uint64_t base, bool is_probed)
{
	const uint32_t first = is_probed ? RT_PLAIN_THUNK_COUNT : 0;
	const uint32_t most = (is_probed ? RT_THUNK_COUNT : RT_PLAIN_THUNK_COUNT) - first;
	struct rt_thunk_supply thunks;
	const uint64_t supply = STATE_AT(base, thunks) + is_probed * sizeof(thunks);
	struct buffer code = { 0 };

	if (remote_read(remote, supply, &thunks, sizeof(thunks)) < 0 || thunks.ready > most)
		return false;
	if (thunks.used < thunks.ready / 2)
		return true; /* another thread asked first */

	const uint32_t wanted = MIN(MAX(2 * thunks.ready, FIRST_THUNKS), most);
	const uint64_t address =
		base + RT_THUNKS_OFFSET + (uint64_t)(first + thunks.ready) * RT_THUNK_BYTES;

	stub_thunks(&code, first + thunks.ready, first + wanted, image_header());

	const bool added = code.size &&
			   remote_write_code(remote, address, code.data, code.size) == 0 &&
			   remote_write(remote, supply, &wanted, sizeof(wanted)) == 0;

	buffer_free(&code);
	return added;
}

static size_t bytes_of(const struct region_table *table)
{
	return offsetof(struct region_table, regions) + table->count * sizeof(struct rt_region);
}

static int read_regions(const struct remote *remote, uint64_t base, struct region_table *table)
{
	int result = remote_read(remote, STATE_AT(base, region_count), &table->count,
				 sizeof(table->count));
	const uint32_t count = table->count = result < 0 ? 0 : MIN(table->count, RT_REGION_COUNT);

	if (result == 0)
		result = remote_read(remote, STATE_AT(base, region_count), table, bytes_of(table));
	table->count = result < 0 ? 0 : count;
	return result;
}

static int write_regions(const struct remote *remote, uint64_t base,
			 const struct region_table *table)
{
	return remote_write(remote, STATE_AT(base, region_count), table, bytes_of(table));
}

static uint64_t key_of(const struct mapping *mapping)
{
	return mapping->inode ^ mapping->device * 0x9e3779b97f4a7c15ULL;
}

static void forget_unloaded(const struct remote *remote, struct region_table *table,
			    const struct proc_maps *maps)
{
	for (uint32_t i = table->count; i-- > 0;) {
		const struct rt_region *region = &table->regions[i];
		const struct mapping *mapping = proc_maps_at(maps, region->module_base);

		if (mapping && key_of(mapping) == region->module_key)
			continue;
		if (region->size)
			REMOTE_SYSCALL(remote, munmap, region->address, region->size);
		table->regions[i] = table->regions[--table->count];
	}
}

static struct rt_region *region_for(struct region_table *table, const struct mapping *mapping)
{
	for (uint32_t i = 0; i < table->count; i++)
		if (table->regions[i].module_base == mapping->start)
			return &table->regions[i];
	if (table->count == RT_REGION_COUNT)
		return NULL;
	table->regions[table->count] =
		(struct rt_region){ .module_base = mapping->start, .module_key = key_of(mapping) };
	return &table->regions[table->count++];
}

/* Its constructor takes the epoch from the link, unless it has run already. */
static void link_libweft(struct library *library, const struct patch_target *target,
			 const char *path, uint64_t address)
{
	const struct remote *remote = target->remote;
	const char *filter = library->choice->log_filter;
	struct span_link link = { 0 };
	uint32_t epoch = 0;

	if (remote_read(remote, address, &link, offsetof(struct span_link, host.filter)) == 0 &&
	    link.epoch)
		remote_read(remote, (uintptr_t)link.epoch, &epoch, sizeof(epoch));
	if (link.magic != SPAN_MAGIC || link.version != SPAN_VERSION || (epoch && epoch % 2 == 0)) {
		char *what = string_format("the spans of %s", path);
		const struct event loss = event_loss(
			(uint32_t)target->pid, clock_now_ns(), 0, 0, what,
			link.version == SPAN_VERSION ? "a collector has them"
						     : "its libweft is of another version");

		store_writer_event(library->writer, &loss);
		free(what);
		return;
	}
	link.host = (struct span_host){
		(__typeof__(link.host.write))(target->runtime_base + image_header()->write_span),
		(struct span_board *)(target->runtime_base + RT_CONTROL_OFFSET +
				      offsetof(struct rt_control, board)),
		SPAN_BOARD_BYTES, (link.host.epoch + 1) | 1
	};
	snprintf(link.host.filter, sizeof(link.host.filter), "%s", filter ? filter : "");
	if (remote_write(remote, address + offsetof(struct span_link, host), &link.host,
			 sizeof(link.host)) == 0 &&
	    link.epoch)
		remote_write(remote, (uintptr_t)link.epoch, &link.host.epoch, sizeof(epoch));
}

static int patch_module(struct library *library, struct patch_target *target,
			const struct mapping *mapping, struct rt_region *region)
{
	const struct remote *remote = target->remote;
	struct known_module *module = library_find(library, remote->pid, mapping);
	uint64_t bias;

	if (!module || !library_bias(module, mapping, &bias))
		return 0;

	const struct plan *plan = module->plan;

	placements_add(target->placements, target->pid, module, bias);
	target->silences_profiling |= module->is_executable && plan->has_marks && !target->pinned;
	if (plan->span_link)
		link_libweft(library, target, plan->path, bias + plan->span_link);
	if (plan->loader_state)
		remote_write(remote, STATE_AT(target->runtime_base, loader_state),
			     &(uint64_t){ bias + plan->loader_state }, sizeof(uint64_t));
	if (plan->restorer && (plan->is_libc || plan->is_static_executable))
		remote_write(remote, STATE_AT(target->runtime_base, restorer),
			     &(uint64_t){ bias + plan->restorer }, sizeof(uint64_t));

	const int result = region ? patch_apply(library, module, bias, target, region) : -ENOSPC;

	if (result < 0 && result != -ESRCH && (module->callee_count || plan->hooks.count))
		library_tell_untraced(library, remote->pid, plan->path,
				      "its code could not be patched");
	return result;
}

int resident_sync(struct library *library, struct patch_target *target,
		  const struct proc_maps *maps)
{
	const struct remote *remote = target->remote;
	struct region_table *table = memory_resize(NULL, 1, sizeof(*table));
	int result = read_regions(remote, target->runtime_base, table);

	forget_unloaded(remote, table, maps);
	target->placements->now_ns = clock_now_ns();
	ARRAY_EACH(mapping, maps->mappings) {
		if (result < 0 || !mapping->is_private_code || !mapping->inode)
			continue;

		struct rt_region *region = region_for(table, mapping);

		if (region && region->is_applied)
			continue;
		if (patch_module(library, target, mapping, region) == -ESRCH)
			result = -ESRCH;
		if (region)
			region->is_applied = 1;
	}
	if (result == 0)
		result = write_regions(remote, target->runtime_base, table);
	free(table);
	return result;
}

bool resident_is_patched(const struct remote *remote, uint64_t base)
{
	struct region_table *table = memory_resize(NULL, 1, sizeof(*table));
	bool is_patched = false;

	read_regions(remote, base, table);
	for (uint32_t i = 0; i < table->count; i++)
		is_patched |= table->regions[i].is_applied;
	free(table);
	return is_patched;
}

int resident_unpatch(const struct patch_target *target, const struct proc_maps *maps,
		     enum undo_extent extent)
{
	struct region_table *table = memory_resize(NULL, 1, sizeof(*table));
	int result = read_regions(target->remote, target->runtime_base, table);

	if (result == 0) {
		forget_unloaded(target->remote, table, maps);
		for (uint32_t i = 0; i < table->count; i++) {
			const int undone = patch_undo(target, &table->regions[i], extent);

			result = MIN(result, undone);
		}
		write_regions(target->remote, target->runtime_base, table);
	}
	free(table);
	return result;
}

uint64_t resident_behind_thunk(const struct remote *remote, uint64_t base, uint64_t address)
{
	const uint64_t index = (address - base - RT_THUNKS_OFFSET) / RT_THUNK_BYTES;
	uint64_t real = 0;

	if (index < RT_THUNK_COUNT)
		remote_read(remote, base + RT_REALS_OFFSET + index * sizeof(real), &real,
			    sizeof(real));
	return real;
}

bool resident_has_hidden_thunks(const struct remote *remote, uint64_t base, bool has)
{
	uint32_t noted = has;

	if (has)
		remote_write(remote, STATE_AT(base, has_hidden_thunks), &noted, sizeof(noted));
	else
		remote_read(remote, STATE_AT(base, has_hidden_thunks), &noted, sizeof(noted));
	return noted;
}

bool resident_holds_any(const struct remote *remote, uint64_t base,
			const struct address_list *places)
{
	struct region_table *table = memory_resize(NULL, 1, sizeof(*table));
	bool holds = false;

	read_regions(remote, base, table);
	ARRAY_EACH(address, places->addresses) {
		holds |= *address - base < RT_REALS_OFFSET;
		for (uint32_t i = 0; i < table->count; i++)
			holds |= *address - table->regions[i].address < table->regions[i].size;
	}
	free(table);
	return holds;
}

bool resident_is_running(const struct tracee *tracee, uint64_t base)
{
	struct address_list places = { 0 };

	ARRAY_EACH(thread, tracee->threads)
		ARRAY_PUSH(places.addresses, thread->registers.rip);

	const bool is_running = resident_holds_any(&tracee->remote, base, &places);

	free(places.addresses.items);
	return is_running;
}
