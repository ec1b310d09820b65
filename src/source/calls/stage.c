#include "source/calls/stage.h"

#include <sys/user.h>

struct page {
	uint64_t address;
	size_t dirty_start, dirty_end;
	bool is_readable;
	uint8_t before[PAGE_SIZE], after[PAGE_SIZE];
};

static struct page *page_of(struct stage *stage, uint64_t address)
{
	struct page *page = map_get(&stage->pages, address & PAGE_MASK);

	if (!page) {
		page = memory_zeroed(1, sizeof(*page));
		page->address = address & PAGE_MASK;
		page->dirty_start = PAGE_SIZE;
		page->is_readable =
			remote_read(stage->remote, page->address, page->before, PAGE_SIZE) == 0;
		memcpy(page->after, page->before, PAGE_SIZE);
		map_put(&stage->pages, page->address, page);
	}
	return page;
}

bool stage_holds(struct stage *stage, uint64_t address, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		const struct page *page = page_of(stage, address + i);

		if (!page->is_readable || page->before[(address + i) % PAGE_SIZE] != bytes[i])
			return false;
	}
	return true;
}

void stage_read(struct stage *stage, uint64_t address, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = page_of(stage, address + i)->after[(address + i) % PAGE_SIZE];
}

void stage_write(struct stage *stage, uint64_t address, const uint8_t *bytes, size_t size)
{
	struct undo_record undo = { .address = address, .size = MIN(size, sizeof(undo.bytes)) & 7 };

	for (size_t i = 0; i < undo.size; i++) {
		struct page *page = page_of(stage, address + i);
		const size_t offset = (address + i) % PAGE_SIZE;

		undo.bytes[i] = page->before[offset];
		page->after[offset] = bytes[i];
		page->dirty_start = MIN(page->dirty_start, offset);
		page->dirty_end = MAX(page->dirty_end, offset + 1);
	}
	ARRAY_PUSH(stage->undo, undo);
}

/* In order, so that a jump that lies across two pages is torn for as short a time as can be. */
static int write_pages(const struct stage *stage, bool is_rollback)
{
	ARRAY(uint64_t) dirty = { 0 };
	const struct page *page;
	int result = 0;

	for (size_t at = 0; (page = map_next(&stage->pages, &at));)
		if (page->is_readable && page->dirty_end)
			ARRAY_PUSH(dirty, page->address);
	ARRAY_SORT(dirty, compare_u64);
	for (size_t i = 0; i < dirty.count && (result == 0 || is_rollback); i++) {
		page = map_get(&stage->pages, dirty.items[i]);
		result = remote_write_code(stage->remote, page->address + page->dirty_start,
					   (is_rollback ? page->before : page->after) +
						   page->dirty_start,
					   page->dirty_end - page->dirty_start);
	}
	free(dirty.items);
	return result;
}

int stage_commit(struct stage *stage)
{
	const int result = write_pages(stage, false);

	/* A jump may lie across two pages, so half a commit is worse than none. */
	if (result < 0)
		write_pages(stage, true);
	return result;
}

void stage_free(struct stage *stage)
{
	map_free(&stage->pages, free);
	free(stage->undo.items);
}
