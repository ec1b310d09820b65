/* Finds the place for the code, which depends on the processor. */
#include "kernel/lifeline.h"

#include "base/file.h"
#include "kernel/proc.h"

enum {
	SEARCH_BYTES = 8192
};

static const uint8_t zeroes[LIFELINE_BYTES];

static uint64_t find_in(const struct remote *remote, const struct mapping *mapping,
			const void *code)
{
	uint8_t bytes[SEARCH_BYTES];

	for (uint64_t at = mapping->start; at < mapping->end; at += sizeof(bytes)) {
		const size_t size = MIN(sizeof(bytes), mapping->end - at);
		const uint8_t *hit = remote_read(remote, at, bytes, size) == 0
					     ? memmem(bytes, size, code, SYSCALL_BYTES)
					     : NULL;

		if (hit && (hit - bytes) % SHORTEST_INSN_BYTES == 0)
			return at + (uint64_t)(hit - bytes);
	}
	return 0;
}

void lifeline_place(struct lifeline *lifeline, const struct remote *remote, const void *code,
		    size_t size)
{
	struct proc_maps maps = { 0 };
	uint8_t end[LIFELINE_BYTES];

	proc_maps_read(&maps, remote->pid);

	const struct mapping *vdso = proc_maps_named(&maps, "[vdso]");

	/* A recorder that was killed may have left its own there. */
	const bool is_planted =
		vdso && remote_read(remote, vdso->end - sizeof(end), end, sizeof(end)) == 0 &&
		(memcmp(end, zeroes, sizeof(end)) == 0 ||
		 memcmp(end + sizeof(end) - size, code, size) == 0) &&
		file_write_at(remote->memory_fd, code, size, vdso->end - size) == 0;

	if (is_planted) {
		lifeline->address = vdso->end - size;
		lifeline->planted_bytes = size;
	}
	ARRAY_EACH(mapping, maps.mappings)
		if (!lifeline->address && mapping->is_private_code)
			lifeline->address = find_in(remote, mapping, code);
	proc_maps_free(&maps);
}

void lifeline_remove(struct lifeline *lifeline, const struct remote *remote)
{
	if (lifeline->planted_bytes)
		file_write_at(remote->memory_fd, zeroes, lifeline->planted_bytes,
			      lifeline->address);
	buffer_free(&lifeline->vectors);
	*lifeline = (struct lifeline){ 0 };
}
