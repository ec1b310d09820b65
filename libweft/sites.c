/* Gives each distinct site a number, and describes it on the board the first time. */
#include "filter.h"
#include "library.h"

enum {
	PROBE_LIMIT = 64,
	NUMBER_BITS = 20
};

/* With no place to write to, it only measures. */
struct description {
	uint8_t *at;
	uint64_t hash;
	uint32_t bytes;
};

static void put(struct description *out, const void *data, uint32_t size)
{
	for (const uint8_t *at = data; size--; at++, out->bytes++) {
		out->hash = (out->hash ^ *at) * 0x100000001b3;
		if (out->at)
			*out->at++ = *at;
	}
}

static void put_text(struct description *out, const char *text)
{
	put(out, text, text_length(text, SPAN_NAME_BYTES));
	put(out, "", 1);
}

static void describe(struct description *out, struct span_description head,
		     const struct weft_site *site, const struct weft_label *labels, uint32_t count)
{
	put(out, &head, sizeof(head));
	put_text(out, site->target);
	put_text(out, site->name);
	put_text(out, site->file);
	for (uint32_t i = 0; i < count; i++) {
		put(out, &labels[i].type, 1);
		put_text(out, labels[i].key);
	}
}

/* Returns its offset, or 0. */
static uint32_t make_room(const struct span_host *host, uint32_t bytes)
{
	const uint32_t first =
		(uint32_t)sizeof(*host->board) + host->board_bytes / SPAN_BOARD_SHARE;

	if (LOAD(host->board->used) > host->board_bytes)
		return 0;
	bytes = (bytes + SPAN_SITE_BYTES - 1) / SPAN_SITE_BYTES * SPAN_SITE_BYTES;

	const uint64_t offset = (uint64_t)first + ADD(host->board->used, bytes);

	return offset + bytes <= host->board_bytes ? (uint32_t)offset : 0;
}

static bool is_async(const struct weft_site *site, const struct weft_label *labels, uint32_t count)
{
	bool has_track = false;

	for (uint32_t i = 0; i < count; i++)
		has_track |= labels[i].type == WEFT_TYPE_TRACK;
	return site->kind == WEFT_KIND_ASYNC || (has_track && site->kind < WEFT_KIND_ASYNC);
}

/* An entry of the table is a hash and a number in one word, so no thread waits for another. */
uint32_t site_find(const struct span_host *host, const struct weft_site *site,
		   const struct weft_label *labels, uint32_t count)
{
	const uint32_t slots = host->board_bytes / SPAN_BOARD_SHARE / sizeof(uint64_t);
	const bool is_apart = is_async(site, labels, count);
	struct span_description head = { 0, is_apart ? WEFT_KIND_ASYNC : site->kind, site->level,
					 site->line };
	struct description measured = { .hash = 0xcbf29ce484222325 };
	uint64_t *entry = NULL, found = 1;

	describe(&measured, head, site, labels, count);

	const uint64_t key =
		(measured.hash ^ measured.hash >> 29) * 0x9e3779b97f4a7c15 >> NUMBER_BITS |
		UINT64_C(1) << (63 - NUMBER_BITS);

	for (uint32_t i = 0; i < PROBE_LIMIT && found; i++)
		if ((found = LOAD(*(entry = &host->board->table[(key + i) % slots]))) >>
			    NUMBER_BITS ==
		    key)
			return found & (SPAN_ASYNC | SPAN_SITE_MASK);
	if (!log_filter_admits(host->filter, site->level, site->target ? site->target : "",
			       site->name ? site->name : ""))
		return SITE_MUTED;

	const uint32_t offset = make_room(host, measured.bytes);
	const uint32_t number = offset / SPAN_SITE_BYTES | (is_apart ? SPAN_ASYNC : 0);

	if (!offset)
		return SITE_UNPLACED;
	head.bytes = (uint16_t)measured.bytes;
	describe(&(struct description){ (uint8_t *)host->board + offset }, head, site, labels,
		 count);
	/* Release: whoever reads this number, here or in a cell, sees the description. */
	(void)SWAP_IF(*entry, 0, key << NUMBER_BITS | number);
	return number;
}
