#include "source/bpf_programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* A limit on the size of files holds for those in memory too. */
static int create_types_file(void)
{
	struct rlimit size;

	return getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur == RLIM_INFINITY
		       ? memfd_create("weft-types", MFD_CLOEXEC)
		       : -1;
}

int bpf_programs_open(struct bpf_programs *programs, struct cursor image,
		      bool (*is_needed)(const void *context, const char *name), const void *context)
{
	if (!getenv("WEFT_DEBUG_BPF"))
		libbpf_set_print(NULL);
	bpf_loader_register();
	bpf_programs_free(programs);
	programs->types_fd = create_types_file();

	char *types_path = string_format("/proc/self/fd/%d", programs->types_fd);
	const struct bpf_object_open_opts options = {
		.sz = sizeof(options), .btf_custom_path = programs->types_fd < 0 ? NULL : types_path
	};

	programs->object = bpf_object__open_mem(image.at, cursor_left(&image), &options);

	const int result = programs->object ? 0 : -errno;

	free(types_path);
	if (result < 0) {
		file_close(programs->types_fd);
		return result;
	}
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(programs->object, program));)
		bpf_program__set_autoload(program, is_needed(context, bpf_program__name(program)));
	return bpf_types_open(&programs->types);
}

bool bpf_programs_find_tracepoint(const struct bpf_programs *programs, const char *name)
{
	return bpf_types_find_tracepoint(programs->types, name);
}

void bpf_programs_leave_out(const struct bpf_programs *programs, const char *prefix)
{
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(programs->object, program));)
		if (text_starts_with(bpf_program__name(program), prefix))
			bpf_program__set_autoload(program, false);
}

void bpf_programs_size_map(const struct bpf_programs *programs, const char *name, size_t entries)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(programs->object, name),
				 (uint32_t)MAX(entries, 1));
}

void bpf_programs_allocate_late(const struct bpf_programs *programs, const char *name)
{
	struct bpf_map *map = bpf_object__find_map_by_name(programs->object, name);

	bpf_map__set_type(map, BPF_MAP_TYPE_HASH);
	bpf_map__set_map_flags(map, BPF_F_NO_PREALLOC);
}

int bpf_programs_load(struct bpf_programs *programs, const void *settings, size_t size)
{
	int result = bpf_map__set_initial_value(
		bpf_object__find_map_by_name(programs->object, ".rodata"), settings, size);

	if (result == 0 && programs->types_fd >= 0)
		result = bpf_types_write(programs->types, bpf_object__btf(programs->object),
					 programs->types_fd);
	if (result == 0)
		result = bpf_loader_load(&programs->loader, programs->object, programs->types);
	bpf_types_close(programs->types);
	programs->types = NULL;
	if (result < 0)
		return result;

	void *control = mmap(NULL, sizeof(*programs->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     bpf_programs_map(programs, ".bss"), 0);

	programs->control = control == MAP_FAILED ? NULL : control;
	return programs->control ? 0 : -errno;
}

static int keep_link(struct bpf_programs *programs, struct bpf_link *link)
{
	if (!link)
		return -errno;
	ARRAY_PUSH(programs->links, (struct bpf_attachment){ link, -1 });
	return 0;
}

int bpf_programs_attach_to(struct bpf_programs *programs, const char *name, int event_fd,
			   uint64_t cookie)
{
	const struct bpf_perf_event_opts options = { .sz = sizeof(options), .bpf_cookie = cookie };
	const int result = event_fd < 0
				   ? event_fd
				   : keep_link(programs, bpf_program__attach_perf_event_opts(
								 bpf_object__find_program_by_name(
									 programs->object, name),
								 event_fd, &options));

	if (result < 0)
		file_close(event_fd);
	return result;
}

int bpf_programs_attach_across(struct bpf_programs *programs, const char *name,
			       struct perf_event_attr attributes, struct counter_scope scope,
			       uint64_t cookie)
{
	struct counters counters = { 0 };
	int result = counters_open(&counters, attributes, scope, false, NULL);

	while (result == 0 && counters.opened.count)
		result = bpf_programs_attach_to(
			programs, name, counters.opened.items[--counters.opened.count].fd, cookie);
	counters_close(&counters);
	return result;
}

bool bpf_programs_has(const struct bpf_programs *programs, const char *name)
{
	return bpf_program__autoload(bpf_object__find_program_by_name(programs->object, name));
}

static int attach(struct bpf_programs *programs, const struct bpf_program *program)
{
	const int fd = bpf_loader_fd(&programs->loader, program);

	if (fd < 0)
		return bpf_program__type(program) == BPF_PROG_TYPE_TRACING
			       ? keep_link(programs, bpf_program__attach(program))
			       : 0;

	const int link_fd = bpf_raw_tracepoint_open(NULL, fd);

	if (link_fd >= 0)
		ARRAY_PUSH(programs->links,
			   (struct bpf_attachment){ NULL, link_fd, bpf_program__name(program) });
	return MIN(link_fd, 0);
}

int bpf_programs_attach(struct bpf_programs *programs)
{
	int result = 0;

	for (struct bpf_program *program = NULL;
	     result == 0 && (program = bpf_object__next_program(programs->object, program));)
		if (bpf_program__autoload(program))
			result = attach(programs, program);
	return result;
}

int bpf_programs_attach_named(struct bpf_programs *programs, const char *prefix)
{
	int result = 0;

	for (struct bpf_program *program = NULL;
	     result == 0 && (program = bpf_object__next_program(programs->object, program));)
		if (bpf_program__autoload(program) &&
		    text_starts_with(bpf_program__name(program), prefix) &&
		    (result = bpf_loader_load_deferred(&programs->loader, program)) == 0)
			result = attach(programs, program);
	return result;
}

void bpf_programs_detach_named(struct bpf_programs *programs, const char *prefix)
{
	for (size_t i = programs->links.count; i-- > 0;) {
		if (!programs->links.items[i].name ||
		    !text_starts_with(programs->links.items[i].name, prefix))
			continue;
		file_close(programs->links.items[i].fd);
		ARRAY_REMOVE(programs->links, i, 1);
	}
}

int bpf_programs_explain(int result, const char *action, struct error *error)
{
	if (result == -EPERM)
		return error_set(
			error, EPERM,
			"%s: permission denied (run as root, or grant CAP_PERFMON and CAP_BPF)",
			action);
	if (result == -ENOMEM)
		return error_set(error, ENOMEM, "%s: the kernel has no memory for the ring",
				 action);
	if (access(BPF_TYPES_PATH, R_OK) < 0)
		return error_set(
			error, -result,
			"%s: the kernel has no BTF (use one built with CONFIG_DEBUG_INFO_BTF)",
			action);
	return error_set(error, -result,
			 "%s: the kernel refused the BPF programs (it must be 6.1 or later; "
			 "WEFT_DEBUG_BPF=1 shows why)",
			 action);
}

/* Batches go by buckets, so entries may come and go meanwhile. */
void bpf_programs_each(const struct bpf_programs *programs, const char *name,
		       bool (*visit)(void *context, const void *key, const void *value),
		       void *context)
{
	enum {
		BATCH = 512
	};
	const struct bpf_map *map = bpf_object__find_map_by_name(programs->object, name);
	const size_t key_bytes = bpf_map__key_size(map), value_bytes = bpf_map__value_size(map);
	uint8_t *keys = memory_zeroed(BATCH, key_bytes),
		*values = memory_zeroed(BATCH, value_bytes);
	uint32_t position, *from = NULL;

	for (int result = 0; result == 0; from = &position) {
		uint32_t count = BATCH;

		result = bpf_map_lookup_batch(bpf_map__fd(map), from, &position, keys, values,
					      &count, NULL);
		for (size_t i = 0; i < count && (result == 0 || result == -ENOENT); i++)
			if (visit(context, keys + i * key_bytes, values + i * value_bytes))
				bpf_map_delete_elem(bpf_map__fd(map), keys + i * key_bytes);
	}
	free(keys);
	free(values);
}

int bpf_programs_map(const struct bpf_programs *programs, const char *name)
{
	return bpf_object__find_map_fd_by_name(programs->object, name);
}

uint64_t bpf_programs_skipped_runs(const struct bpf_programs *programs)
{
	uint64_t count = 0;

	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(programs->object, program));) {
		const int fd =
			MAX(bpf_loader_fd(&programs->loader, program), bpf_program__fd(program));
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		/* Those that follow interrupts may be interrupted, and write no records. */
		if (fd >= 0 && !text_starts_with(bpf_program__name(program), "on_interrupt_") &&
		    bpf_obj_get_info_by_fd(fd, &info, &size) == 0)
			count += info.recursion_misses;
	}
	return count;
}

void bpf_programs_detach(struct bpf_programs *programs)
{
	while (programs->links.count) {
		const struct bpf_attachment last = programs->links.items[--programs->links.count];

		bpf_link__destroy(last.link);
		file_close(last.fd);
	}
}

void bpf_programs_free(struct bpf_programs *programs)
{
	bpf_programs_detach(programs);
	if (programs->control)
		munmap((void *)programs->control, sizeof(*programs->control));
	if (programs->object)
		file_close(programs->types_fd);
	bpf_types_close(programs->types);
	bpf_loader_free(&programs->loader);
	bpf_object__close(programs->object);
	free(programs->links.items);
	*programs = (struct bpf_programs){ 0 };
}
