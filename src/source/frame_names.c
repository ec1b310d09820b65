#include "source/frame_names.h"

#include <xxhash.h>

#include "event/stack.h"

enum {
	INLINED_LIMIT = 64
};

static uint32_t id_at(const struct map *ids, uint64_t key)
{
	return (uint32_t)(uintptr_t)map_get(ids, key);
}

static uint32_t id_of(struct pipeline *pipeline, struct map *ids, uint64_t key,
		      const struct function *function)
{
	if (!id_at(ids, key))
		map_put(ids, key, (void *)(uintptr_t)pipeline_function(pipeline, function));
	return id_at(ids, key);
}

uint64_t place_function_start(const struct place *place)
{
	return place->symbol ? place->symbol->address
	       : place->fde  ? place->fde->start
			     : place->address;
}

static struct function function_at(struct pipeline *pipeline, const struct place *place)
{
	struct mapped_file *file = place->file;

	if (file && !file->module_id)
		file->module_id = pipeline_module(
			pipeline,
			&(struct module){ file->path,
					  file->elf ? elf_file_build_id(file->elf) : "" });
	return (struct function){ .name = place->symbol ? place->symbol->name : "",
				  .address = place_function_start(place),
				  .module = file ? file->module_id : 0,
				  .flags = place->is_kernel ? FUNCTION_KERNEL : 0,
				  .size = place->symbol ? place->symbol->size : 0,
				  .aliases = place->symbol ? place->symbol->aliases : NULL };
}

uint32_t frame_names_function(struct frame_names *names, struct pipeline *pipeline,
			      const struct place *place)
{
	const struct function function = function_at(pipeline, place);
	struct jit_miss *miss = place->jit_miss;

	if (miss && !miss->function_id)
		miss->function_id = pipeline_function(pipeline, &function);
	if (miss)
		return miss->function_id;
	/* A JIT may put other code at the same address. */
	return id_of(pipeline,
		     place->file ? &place->file->function_ids : &names->unknown.function_ids,
		     place->is_jit ? XXH3_64bits_withSeed(function.name, strlen(function.name),
							  function.address)
				   : function.address,
		     &function);
}

/* The frames that were written count their offsets from the address that had no name. */
void frame_names_rename_jit(void *pipeline, const struct place *place)
{
	struct function function = function_at(pipeline, place);

	function.size -= place->address - function.address;
	function.address = place->address;
	if (place->jit_miss->function_id)
		pipeline_rename_function(pipeline, place->jit_miss->function_id, &function);
}

/* The function's own record comes first, so views that join records by name show its declaration.
 */
static uint32_t source_frame_id(struct frame_names *names, struct pipeline *pipeline,
				const struct place *place, const struct source_frame *frame,
				bool is_go)
{
	struct function function = function_at(pipeline, place);

	if (frame->inlined_name)
		function = (struct function){ frame->inlined_name, place->address, function.module,
					      FUNCTION_INLINED };
	function.file = frame->declared.file;
	function.line = frame->declared.line;
	function.flags |= is_go ? go_table_flags(place->file->go, function.name, function.file) : 0;

	const uint32_t id =
		frame->inlined_name
			? id_of(pipeline, &names->inlined_ids, (uintptr_t)function.name, &function)
			: id_of(pipeline, &place->file->function_ids, function.address, &function);

	if (!frame->running.file || names->skips_lines)
		return id;
	function.flags |= FUNCTION_AT_LINE;
	function.file = frame->running.file;
	function.line = frame->running.line;
	return id_of(pipeline, &names->line_ids,
		     XXH3_64bits_withSeed(function.file, strlen(function.file),
					  (uint64_t)id << 32 | function.line),
		     &function);
}

/* Innermost first, up to a 0. */
static const uint32_t *source_frame_ids(struct frame_names *names, struct pipeline *pipeline,
					const struct place *place)
{
	uint32_t *ids = map_get(&place->file->frames, place->address);
	struct source_frame frames[INLINED_LIMIT];

	if (ids)
		return ids;

	const struct mapped_file *file = place->file;
	const size_t of_go =
		file->go ? go_table_frames(file->go, place->address, frames, COUNT_OF(frames)) : 0;
	const size_t count =
		of_go ? of_go
		      : debug_info_frames(file->debug, place->address, frames, COUNT_OF(frames));

	ids = memory_zeroed(count + 1, sizeof(*ids));
	for (size_t i = 0; i < count; i++)
		ids[count - 1 - i] = source_frame_id(names, pipeline, place, &frames[i], of_go);
	map_put(&place->file->frames, place->address, ids);
	return ids;
}

void frame_names_put(struct frame_names *names, struct pipeline *pipeline,
		     const struct place *place, bool is_return, struct buffer *stack)
{
	const uint64_t offset = place->address + is_return - place_function_start(place);

	if (!place->is_code || (!place->file->debug && !place->file->go) || place->file->is_stale) {
		stack_put_frame(stack,
				(struct stack_frame){ frame_names_function(names, pipeline, place),
						      offset });
		return;
	}
	for (const uint32_t *id = source_frame_ids(names, pipeline, place); *id; id++)
		stack_put_frame(stack, (struct stack_frame){ *id, id[1] ? 0 : offset });
}

void frame_names_free(struct frame_names *names)
{
	map_free(&names->unknown.function_ids, NULL);
	map_free(&names->inlined_ids, NULL);
	map_free(&names->line_ids, NULL);
}
