#include "source/tasks/tracepoint_set.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "kernel/tracefs.h"
#include "select/name_pattern.h"
#include "source/tasks/return_probes.h"

struct search {
	struct tracepoint_set *set;
	struct name_pattern system, name;
	size_t matches;
	const char *pattern;
	char *nearest;
};

void tracepoint_set_prepare(struct tracepoint_set *set)
{
	if (!set->formats.parser)
		tracepoints_init(&set->formats, false, sizeof(long));
}

static int open_root(struct tracepoint_set *set, struct error *error)
{
	const int root = set->root ? set->root : tracefs_open(error);

	tracepoint_set_prepare(set);
	set->root = MAX(root, 0);
	return MIN(root, 0);
}

static void choose(struct search *search, const char *system, const char *name)
{
	struct tracepoint_set *set = search->set;
	char *path = string_format("events/%s/%s/format", system, name);
	const size_t known = set->formats.by_id.count;
	struct buffer text = { 0 };
	const struct tracepoint *found =
		tracefs_read(set->root, path, &text) == 0
			? tracepoints_add(&set->formats, system, cursor_over(text.data, text.size))
			: NULL;

	search->matches += found != NULL;
	if (set->formats.by_id.count > known)
		ARRAY_PUSH(set->chosen, found);
	buffer_free(&text);
	free(path);
}

static void consider(void *context, const char *system, const char *name)
{
	struct search *search = context;

	if (name_pattern_matches(&search->system, system) &&
	    name_pattern_matches(&search->name, name))
		choose(search, system, name);
}

static void weigh(void *context, const char *system, const char *name)
{
	struct search *search = context;
	char *whole = string_format("%s:%s", system, name);
	const bool is_nearer = text_nearer(search->pattern, search->nearest, whole) == whole;

	free(is_nearer ? search->nearest : whole);
	search->nearest = is_nearer ? whole : search->nearest;
}

static int init_part(struct name_pattern *pattern, const char *text, bool is_glob,
		     struct error *error)
{
	return name_pattern_init(pattern, text,
				 is_glob || (strchr(text, '*') && !strstr(text, ".*")), error);
}

static bool is_return_probe(const struct tracepoint *tracepoint)
{
	return tracepoint->schema.field_count &&
	       strcmp(tracepoint->schema.fields[0].name, "__probe_func") == 0;
}

int tracepoint_set_add(struct tracepoint_set *set, const char *pattern, bool is_glob,
		       struct error *error)
{
	char *copy = string_copy(pattern), *name = copy;
	const char *system = strsep(&name, ":");
	struct search search = { set, .pattern = pattern };
	const size_t known = set->chosen.count;
	int result;

	if ((result = open_root(set, error)) == 0 &&
	    (result = init_part(&search.system, system, is_glob, error)) == 0 &&
	    (result = init_part(&search.name, name ? name : "*", is_glob, error)) == 0) {
		if (search.system.kind == PATTERN_EXACT && search.name.kind == PATTERN_EXACT &&
		    !strchr(pattern, '/'))
			choose(&search, system, name);
		else
			tracefs_each_event(set->root, consider, &search);
		if (!search.matches) {
			tracefs_each_event(set->root, weigh, &search);
			result = error_set(error, ENOENT,
					   "the kernel has no event %s (the nearest is %s; see "
					   "`weft list`)",
					   pattern, search.nearest ? search.nearest : "none");
		}
	}
	for (size_t i = known; result == 0 && i < set->chosen.count; i++)
		if (is_return_probe(set->chosen.items[i]))
			result = return_probes_check_tracepoint(set->chosen.items[i]->id, error);
	name_pattern_free(&search.system);
	name_pattern_free(&search.name);
	free(search.nearest);
	free(copy);
	return result;
}

bool tracepoint_set_has_system(struct tracepoint_set *set, const char *pattern)
{
	char *path = string_format("events/%.*s/enable", (int)strcspn(pattern, ":/"), pattern);
	struct error error;
	const bool has_system = pattern[0] != ':' && open_root(set, &error) == 0 &&
				faccessat(set->root, path, F_OK, 0) == 0;

	free(path);
	return has_system;
}

void tracepoint_set_free(struct tracepoint_set *set)
{
	if (set->root)
		close(set->root);
	if (set->formats.parser)
		tracepoints_free(&set->formats);
	ARRAY_EACH(probe, set->probes)
		free(probe->place);
	free(set->probes.items);
	free(set->chosen.items);
}
