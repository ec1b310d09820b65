#include "source/bpf_types.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"

struct excerpt {
	const struct btf *kernel;
	struct btf *types;
	uint32_t *copies; /* by the kernel's id */
	int result;
};

/* Returns 0 for a type that no relocation can name. What follows "___" only marks a variant. */
static uint64_t key_of(const struct btf *types, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(types, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return 0;

	const char *name = btf__name_by_offset(types, type->name_off),
		   *variant = strstr(name + 1, "___");

	return XXH3_64bits(name, variant ? (size_t)(variant - name) : strlen(name)) | 1;
}

/* The place moves whenever a type is added. */
static struct btf_type *place_of(const struct excerpt *excerpt, uint32_t id)
{
	return (struct btf_type *)btf__type_by_id(excerpt->types, id);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel nests its structures */
static uint32_t copy(struct excerpt *excerpt, uint32_t id)
{
	if (!id || excerpt->copies[id] || excerpt->result < 0)
		return excerpt->copies[id];

	const struct btf_type *type = btf__type_by_id(excerpt->kernel, id);

	if ((excerpt->result = btf__add_type(excerpt->types, excerpt->kernel, type)) < 0)
		return 0;

	const uint32_t own = excerpt->copies[id] = (uint32_t)excerpt->result;

	if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) {
		const uint32_t target = btf_is_ptr(type) ? 0 : copy(excerpt, type->type);

		place_of(excerpt, own)->type = target;
	} else if (btf_is_array(type)) {
		const struct btf_array array = { copy(excerpt, btf_array(type)->type),
						 copy(excerpt, btf_array(type)->index_type),
						 btf_array(type)->nelems };

		*btf_array(place_of(excerpt, own)) = array;
	}
	for (uint32_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const uint32_t member = copy(excerpt, btf_members(type)[i].type);

		btf_members(place_of(excerpt, own))[i].type = member;
	}
	return own;
}

static int write_excerpt(struct excerpt *excerpt, const struct btf *object, int fd)
{
	const uint32_t count = btf__type_cnt(excerpt->kernel);
	struct map named = { 0 };
	uint32_t size = 0;

	for (uint32_t id = 1; id < btf__type_cnt(object); id++)
		map_put(&named, key_of(object, id), excerpt);
	excerpt->copies = memory_zeroed(count, sizeof(*excerpt->copies));
	for (uint32_t id = 1; id < count; id++) {
		const uint64_t key = key_of(excerpt->kernel, id);

		if (key && map_get(&named, key))
			copy(excerpt, id);
	}
	free(excerpt->copies);
	map_free(&named, NULL);
	if (excerpt->result < 0)
		return excerpt->result;

	const void *bytes = btf__raw_data(excerpt->types, &size);

	return bytes ? file_write_all(fd, bytes, size) : -ENOMEM;
}

/* The file gives one page to each read(). Since Linux 6.16 it can be mapped. */
static struct btf *load_kernel_types(void)
{
	const int fd = open(BPF_TYPES_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;
	void *bytes = fd < 0 || fstat(fd, &status) < 0
			      ? MAP_FAILED
			      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	file_close(fd);
	if (bytes == MAP_FAILED)
		return btf__load_vmlinux_btf();

	struct btf *types = btf__new(bytes, (uint32_t)status.st_size);

	munmap(bytes, (size_t)status.st_size);
	return types;
}

int bpf_types_write(const struct btf *object, int fd)
{
	struct btf *kernel = load_kernel_types();
	struct excerpt excerpt = { kernel, kernel ? btf__new_empty() : NULL };
	const int result = excerpt.types ? write_excerpt(&excerpt, object, fd) : -errno;

	btf__free(excerpt.types);
	btf__free(kernel);
	return result;
}
