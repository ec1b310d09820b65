#include "source/calls/diversions.h"

#include <stdlib.h>
#include <string.h>

void diversions_write(struct diversions *diversions, struct stage *stage,
		      struct diversion diversion, const uint8_t *bytes)
{
	const uint64_t place = diversion.address << 1 | diversion.is_import;

	if (diversions && diversion.callee) {
		/* What is staged there already, such as a hook, is to stay. */
		stage_read(stage, diversion.address, diversion.plain, diversion.size);
		memcpy(diversion.patched, bytes, diversion.size);
		free(map_get(&diversions->by_place, place));
		map_put(&diversions->by_place, place, memory_copy(&diversion, sizeof(diversion)));
	}
	stage_write(stage, diversion.address, bytes, diversion.size);
}

int diversions_undo_dropped(const struct diversions *diversions, const struct library *library,
			    const struct remote *remote)
{
	struct stage stage = { .remote = remote };
	const struct diversion *diversion;

	/* A function's jump may cover a call of an import, so functions go first. */
	for (int is_import = 0; is_import <= 1; is_import++)
		for (size_t at = 0; (diversion = map_next(&diversions->by_place, &at));) {
			uint8_t bytes[sizeof(diversion->patched)];

			if (diversion->is_import != is_import ||
			    !library->callees.items[diversion->callee].is_dropped)
				continue;
			stage_read(&stage, diversion->address, bytes, diversion->size);
			if (memcmp(bytes, diversion->patched, diversion->size) == 0)
				stage_write(&stage, diversion->address, diversion->plain,
					    diversion->size);
		}

	const int result = stage_commit(&stage);

	stage_free(&stage);
	return result;
}

void diversions_free(struct diversions *diversions)
{
	map_free(&diversions->by_place, free);
}
