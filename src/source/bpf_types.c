#include "source/bpf_types.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

#define TRACEPOINT_PREFIX "btf_trace_"

struct bpf_types {
	void *mapped; /* or NULL */
	size_t mapped_bytes;
	struct btf *parsed; /* if they are not mapped */
	const char *names;
	ARRAY(const struct btf_type *) by_id;
	ARRAY(uint32_t) named;	/* the ids of those that a relocation can name */
	struct map tracepoints; /* their ids, by the hash of the name */
};

struct excerpt {
	const struct bpf_types *kernel;
	struct buffer types, names;
	struct map copies; /* their ids, by the kernel's */
};

/* Returns 0 for a kind that is newer than this code. */
static size_t size_of(const struct btf_type *type)
{
	static const struct {
		uint8_t once, each;
	} tails[] = {
		[BTF_KIND_INT] = { sizeof(uint32_t) },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array) },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var) },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag) },
		[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
	};
	const size_t kind = btf_kind(type);

	return kind < COUNT_OF(tails) ? sizeof(*type) + tails[kind].once +
						(size_t)tails[kind].each * btf_vlen(type)
				      : 0;
}

/* What follows "___" in an object's name only marks a variant. */
static uint64_t key_of(const char *name, bool may_be_variant)
{
	const char *variant = may_be_variant ? strstr(name + 1, "___") : NULL;

	return XXH3_64bits(name, variant ? (size_t)(variant - name) : strlen(name));
}

static bool can_be_named(const struct btf_type *type)
{
	return type->name_off &&
	       (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

static void add_type(struct bpf_types *types, const struct btf_type *type)
{
	const uint32_t id = (uint32_t)types->by_id.count;
	const char *name = types->names + type->name_off;

	ARRAY_PUSH(types->by_id, type);
	if (btf_is_typedef(type) && text_starts_with(name, TRACEPOINT_PREFIX))
		map_put(&types->tracepoints, key_of(name + strlen(TRACEPOINT_PREFIX), false),
			(void *)(uintptr_t)id);
	else if (can_be_named(type))
		ARRAY_PUSH(types->named, id);
}

static void begin_types(struct bpf_types *types, const char *names)
{
	types->names = names;
	types->by_id.count = types->named.count = 0;
	ARRAY_PUSH(types->by_id, NULL);
}

/* The file can be mapped since Linux 6.16. The kernel has checked what it holds. */
static bool take_mapped(struct bpf_types *types)
{
	const int fd = open(BPF_TYPES_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;
	void *bytes = fd < 0 || fstat(fd, &status) < 0
			      ? MAP_FAILED
			      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	file_close(fd);
	if (bytes == MAP_FAILED)
		return false;

	const struct btf_header *header = types->mapped = bytes;
	const char *body = (const char *)bytes + header->hdr_len, *at = body + header->type_off,
		   *end = at + header->type_len;

	types->mapped_bytes = (size_t)status.st_size;
	begin_types(types, body + header->str_off);
	for (size_t size; at < end && (size = size_of((const struct btf_type *)at)); at += size)
		add_type(types, (const struct btf_type *)at);
	return at == end;
}

static bool take_parsed(struct bpf_types *types)
{
	if (!(types->parsed = btf__load_vmlinux_btf()))
		return false;
	begin_types(types, btf__name_by_offset(types->parsed, 0));
	for (uint32_t id = 1, count = btf__type_cnt(types->parsed); id < count; id++)
		add_type(types, btf__type_by_id(types->parsed, id));
	return true;
}

int bpf_types_open(struct bpf_types **types)
{
	*types = memory_zeroed(1, sizeof(**types));
	return take_mapped(*types) || take_parsed(*types) ? 0 : -ESRCH;
}

static void copy_name(struct excerpt *excerpt, uint32_t *offset)
{
	const char *name = excerpt->kernel->names + *offset;

	if (!*offset)
		return;
	*offset = (uint32_t)excerpt->names.size;
	buffer_put(&excerpt->names, name, strlen(name) + 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel nests its structures */
static uint32_t copy(struct excerpt *excerpt, uint32_t id)
{
	const struct btf_type *given = excerpt->kernel->by_id.items[id];
	const size_t size = id && !btf_is_func_proto(given) ? size_of(given) : 0;

	if (!size || map_get(&excerpt->copies, id))
		return (uint32_t)(uintptr_t)map_get(&excerpt->copies, id);

	/* Only a pointer can lead back to a type, so each can follow its parts. */
	struct btf_type *type = memory_copy(given, size);

	copy_name(excerpt, &type->name_off);
	if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = btf_is_ptr(type) ? 0 : copy(excerpt, type->type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = copy(excerpt, btf_array(type)->type);
		btf_array(type)->index_type = copy(excerpt, btf_array(type)->index_type);
	}
	for (uint32_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		copy_name(excerpt, &btf_members(type)[i].name_off);
		btf_members(type)[i].type = copy(excerpt, btf_members(type)[i].type);
	}
	for (uint32_t i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++)
		copy_name(excerpt, btf_is_enum(type) ? &btf_enum(type)[i].name_off
						     : &btf_enum64(type)[i].name_off);
	buffer_put(&excerpt->types, type, size);
	free(type);
	map_put(&excerpt->copies, id, (void *)(uintptr_t)(excerpt->copies.count + 1));
	return (uint32_t)excerpt->copies.count;
}

int bpf_types_write(const struct bpf_types *types, const struct btf *object, int fd)
{
	struct excerpt excerpt = { types };
	struct map wanted = { 0 };

	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		const struct btf_type *type = btf__type_by_id(object, id);

		if (can_be_named(type))
			map_put(&wanted, key_of(btf__name_by_offset(object, type->name_off), true),
				&excerpt);
	}
	buffer_put_byte(&excerpt.names, 0);
	ARRAY_EACH(id, types->named)
		if (map_get(&wanted,
			    key_of(types->names + types->by_id.items[*id]->name_off, false)))
			copy(&excerpt, *id);

	const struct btf_header header = { .magic = BTF_MAGIC,
					   .version = BTF_VERSION,
					   .hdr_len = sizeof(header),
					   .type_len = (uint32_t)excerpt.types.size,
					   .str_off = (uint32_t)excerpt.types.size,
					   .str_len = (uint32_t)excerpt.names.size };
	int result = file_write_all(fd, &header, sizeof(header));

	buffer_put(&excerpt.types, excerpt.names.data, excerpt.names.size);
	if (result == 0)
		result = file_write_all(fd, excerpt.types.data, excerpt.types.size);
	buffer_free(&excerpt.types);
	buffer_free(&excerpt.names);
	map_free(&excerpt.copies, NULL);
	map_free(&wanted, NULL);
	return result;
}

uint32_t bpf_types_find_tracepoint(const struct bpf_types *types, const char *name)
{
	return (uint32_t)(uintptr_t)map_get(&types->tracepoints, key_of(name, false));
}

void bpf_types_close(struct bpf_types *types)
{
	if (!types)
		return;
	if (types->mapped)
		munmap(types->mapped, types->mapped_bytes);
	btf__free(types->parsed);
	free(types->by_id.items);
	free(types->named.items);
	map_free(&types->tracepoints, NULL);
	free(types);
}
