#include "source/languages/places.h"

enum {
	/* A collector may be moving what a place needs. */
	TRY_LIMIT = 8
};

static void read_place(struct places *places, struct known_place *place)
{
	const struct walk_code_head *head = (const struct walk_code_head *)place->record.data;

	language_reader_begin(&places->reader, (pid_t)head->pid);

	const bool is_read = languages[head->language]->read_place(
		cursor_over(head + 1, place->record.size - sizeof(*head)), &places->reader);

	for (size_t i = 0; is_read && i < places->reader.frames.count; i++)
		ARRAY_PUSH(place->frames, (struct place_frame){ places->reader.frames.items[i] });
	if (is_read || ++place->tries == TRY_LIMIT)
		buffer_free(&place->record);
}

void places_take(struct places *places, const struct walk_code_head *head, size_t size)
{
	struct known_place *place = map_ensure(&places->by_key, head->key, sizeof(*place));

	if (place->frames.count)
		return;
	place->record.size = place->tries = 0;
	buffer_put(&place->record, head, size);
	read_place(places, place);
}

struct known_place *places_find(struct places *places, uint64_t key)
{
	struct known_place *place = map_get(&places->by_key, key);

	if (place && place->record.size)
		read_place(places, place);
	return place && place->frames.count ? place : NULL;
}

static void free_place(void *pointer)
{
	struct known_place *place = pointer;

	free(place->frames.items);
	buffer_free(&place->record);
	free(place);
}

void places_free(struct places *places)
{
	map_free(&places->by_key, free_place);
	language_reader_free(&places->reader);
}
