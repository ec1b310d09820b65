#include "source/calls/inject/code_writes.h"

#include "base/page.h"

struct page {
	uint64_t address;
	size_t dirty_start, dirty_end;
	bool is_readable;
	uint8_t before[SMALLEST_PAGE_BYTES], after[SMALLEST_PAGE_BYTES];
};

static struct page *page_of(struct code_writes *writes, uint64_t address)
{
	struct page *page = map_get(&writes->pages, address - address % SMALLEST_PAGE_BYTES);

	if (!page) {
		page = memory_resize(NULL, 1, sizeof(*page));
		page->address = address - address % SMALLEST_PAGE_BYTES;
		page->dirty_start = SMALLEST_PAGE_BYTES;
		page->dirty_end = 0;
		page->is_readable = remote_read(writes->remote, page->address, page->before,
						SMALLEST_PAGE_BYTES) == 0;
		if (!page->is_readable)
			memset(page->before, 0, SMALLEST_PAGE_BYTES);
		memcpy(page->after, page->before, SMALLEST_PAGE_BYTES);
		map_put(&writes->pages, page->address, page);
	}
	return page;
}

bool code_writes_holds(struct code_writes *writes, uint64_t address, const uint8_t *bytes,
		       size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		const struct page *page = page_of(writes, address + done);
		const size_t offset = (address + done) % SMALLEST_PAGE_BYTES;

		step = MIN(size - done, SMALLEST_PAGE_BYTES - offset);
		if (!page->is_readable || memcmp(page->before + offset, bytes + done, step) != 0)
			return false;
	}
	return true;
}

bool code_writes_read(struct code_writes *writes, uint64_t address, uint8_t *bytes, size_t size)
{
	bool is_readable = true;

	for (size_t done = 0, step; done < size; done += step) {
		const struct page *page = page_of(writes, address + done);
		const size_t offset = (address + done) % SMALLEST_PAGE_BYTES;

		step = MIN(size - done, SMALLEST_PAGE_BYTES - offset);
		memcpy(bytes + done, page->after + offset, step);
		is_readable &= page->is_readable;
	}
	return is_readable;
}

void code_writes_write(struct code_writes *writes, uint64_t address, const uint8_t *bytes,
		       size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		struct page *page = page_of(writes, address + done);
		const size_t offset = (address + done) % SMALLEST_PAGE_BYTES;

		step = MIN(size - done, SMALLEST_PAGE_BYTES - offset);
		memcpy(page->after + offset, bytes + done, step);
		page->dirty_start = MIN(page->dirty_start, offset);
		page->dirty_end = MAX(page->dirty_end, offset + step);
	}
}

/* Neighbouring pages go in one write, since a call of an import may lie across two. */
int code_writes_commit(struct code_writes *writes)
{
	ARRAY(uint64_t) dirty = { 0 };
	struct buffer run = { 0 };
	const struct page *page;
	int result = 0;

	for (size_t at = 0; (page = map_next(&writes->pages, &at));)
		if (page->is_readable && page->dirty_end)
			ARRAY_PUSH(dirty, page->address);
	ARRAY_SORT(dirty, compare_u64);
	for (size_t i = 0; i < dirty.count && result == 0; i++) {
		page = map_get(&writes->pages, dirty.items[i]);

		const struct page *next =
			map_get(&writes->pages, page->address + SMALLEST_PAGE_BYTES);

		buffer_put(&run, page->after + page->dirty_start,
			   page->dirty_end - page->dirty_start);
		if (page->dirty_end == SMALLEST_PAGE_BYTES && next && next->is_readable &&
		    next->dirty_start == 0)
			continue;
		result = remote_write_code(writes->remote,
					   page->address + page->dirty_end - run.size, run.data,
					   run.size);
		run.size = 0;
	}
	free(dirty.items);
	buffer_free(&run);
	return result;
}

void code_writes_free(struct code_writes *writes)
{
	map_free(&writes->pages, free);
}
