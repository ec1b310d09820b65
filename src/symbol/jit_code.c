#include "symbol/jit_code.h"

#include "symbol/jit_map.h"

struct jit_code {
	struct mapped_file file;
	struct jit_map *map;
	struct map misses; /* by address */
	const struct jit_listener *listener;
};

struct jit_code *jit_code_create(uint32_t pid, const struct jit_listener *listener)
{
	struct jit_code *code = memory_zeroed(1, sizeof(*code));

	code->file.path = string_format("/tmp/perf-%u.map", pid);
	code->map = jit_map_create(pid);
	code->listener = listener;
	return code;
}

static bool find_named(struct jit_code *code, uint64_t address, struct place *place)
{
	const struct symbol *symbol = symbol_table_before(&code->file.symbols, address);

	if (!symbol || address - symbol->address >= symbol->size)
		return false;
	*place = (struct place){ &code->file, address,	       address,
				 symbol,      .is_code = true, .is_jit = true };
	return true;
}

static void update(struct jit_code *code, bool is_last)
{
	struct map left = { 0 };
	struct place place;

	if (!jit_map_update(code->map, &code->file.symbols, is_last))
		return;
	MAP_EACH(struct jit_miss, miss, code->misses) {
		if (!find_named(code, miss->address, &place)) {
			map_put(&left, miss->address, miss);
			continue;
		}
		place.jit_miss = miss;
		if (code->listener->tell)
			code->listener->tell(code->listener->context, &place);
		free(miss);
	}
	map_free(&code->misses, NULL);
	code->misses = left;
}

void jit_code_finish(struct jit_code *code)
{
	if (!code)
		return;
	if (code->misses.count && code->listener->tell)
		update(code, true);
	map_free(&code->misses, free);
	jit_map_destroy(code->map);
	mapped_file_release(&code->file);
	free(code);
}

/* It looks at the map even for an address that has a name, since other code may have it by now. */
void jit_code_find(struct jit_code *code, uint64_t address, struct place *place)
{
	update(code, false);
	if (find_named(code, address, place))
		return;
	place->jit_miss = map_ensure(&code->misses, address, sizeof(struct jit_miss));
	place->jit_miss->address = address;
}
