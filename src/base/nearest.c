#include "base/nearest.h"

#include <strings.h>

#include "base/text.h"

enum {
	/* A name that is further than this behind the best is no help. */
	SLACK = 1,
	LEAST_PART = 4
};

/* A name that lacks only its namespace, its class or its capitals is as good as found. */
static size_t distance_of(const char *wanted, const char *name, size_t worst)
{
	const size_t wanted_size = strlen(wanted), size = strlen(name);

	if (strcasecmp(wanted, name) == 0 || (size > wanted_size && text_ends_with(name, wanted) &&
					      strchr(":.", name[size - wanted_size - 1])))
		return 0;
	/* A JIT puts a name between its own marks. */
	if (wanted_size >= LEAST_PART && strstr(name, wanted))
		return 1;
	return MAX(size, wanted_size) - MIN(size, wanted_size) >= worst
		       ? worst
		       : text_distance(wanted, name);
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	size_t at = NEAREST_LIMIT - 1;
	const size_t worst = nearest->best[at].name ? nearest->best[at].distance : SIZE_MAX,
		     distance = distance_of(nearest->wanted, name, worst);

	if (distance >= worst)
		return;
	for (size_t i = 0; i < NEAREST_LIMIT && nearest->best[i].name; i++)
		if (strcmp(nearest->best[i].name, name) == 0)
			return;
	free(nearest->best[at].name);
	for (; at && (!nearest->best[at - 1].name || nearest->best[at - 1].distance > distance);
	     at--)
		nearest->best[at] = nearest->best[at - 1];
	nearest->best[at].name = string_copy(name);
	nearest->best[at].distance = distance;
}

char *nearest_finish(struct nearest *nearest)
{
	SCOPED struct buffer list = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < NEAREST_LIMIT && nearest->best[i].name; i++) {
		if (nearest->best[i].distance <= nearest->best[0].distance + SLACK) {
			buffer_put_text(&list, count++ ? ", " : "");
			text_escape(&list, nearest->best[i].name, strlen(nearest->best[i].name));
		}
		free(nearest->best[i].name);
		nearest->best[i].name = NULL;
	}

	return count ? string_format("the nearest %s %s", count > 1 ? "are" : "is",
				     buffer_string(&list))
		     : string_copy("no function there has a name");
}
