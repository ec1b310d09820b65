#include "query/name_groups.h"

#include "base/color.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "select/function_names.h"

struct named_id {
	char *name;
	size_t id;
	const struct host *host;
};

static const struct host *host_of(const struct catalog *catalog, size_t id, bool is_schema)
{
	const struct host *found = NULL;

	ARRAY_EACH(host, catalog->hosts)
		found = id >= (is_schema ? host->first_schema : host->first_function) ? host
										      : found;
	return found;
}

static void show_name(const struct catalog *catalog, struct name_group *group)
{
	static const char *const words[] = { "sampled", "estimated", "summed", "partial" };
	struct buffer text = { 0 };
	const char *before = " [";

	if (group->shown != group->name)
		free(group->shown);
	buffer_put_text(&text, group->name);
	if (group->host) {
		buffer_put_text(&text, " [");
		text_escape(&text, group->host->name, strlen(group->host->name));
		buffer_put_byte(&text, ']');
	}
	if (group->dropped_ns) {
		buffer_put_text(&text, " [dropped at ");
		duration_put(&text, group->dropped_ns - MIN(group->dropped_ns, catalog->origin_ns));
		before = ", ";
	}
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (group->marks >> i & 1) {
			buffer_printf(&text, "%s%s", before, words[i]);
			before = ", ";
		}
	}
	buffer_put_text(&text, group->dropped_ns || group->marks ? "]" : "");
	group->shown = buffer_string(&text);
}

void name_groups_mark(struct name_groups *names, uint32_t group, unsigned marks)
{
	if (!(marks & ~names->groups.items[group].marks))
		return;
	names->groups.items[group].marks |= marks;
	show_name(names->catalog, &names->groups.items[group]);
}

static void describe_groups(struct name_groups *names)
{
	for (size_t id = 0; id < names->function_count; id++) {
		const struct function *function = &names->catalog->functions.items[id];
		struct name_group *group = &names->groups.items[names->by_id[id]];

		group->dropped_ns = group->dropped_ns ? group->dropped_ns : function->dropped_ns;
		group->is_import |= (function->flags & FUNCTION_IMPORT) != 0;
	}
	if (catalog_property(names->catalog, "kernel.unhooked_ns"))
		for (size_t id = 0; id < names->catalog->schemas.count; id++)
			if (names->catalog->schemas.items[id].class == EVENT_SYSCALL)
				name_groups_mark(names, names->by_id[names->function_count + id],
						 MARK_PARTIAL);
	ARRAY_EACH(group, names->groups) {
		group->is_preemption =
			!group->function && strcmp(group->name, schema_preempted.name) == 0;
		if (group->host || group->dropped_ns)
			show_name(names->catalog, group);
	}
}

static int by_name(const void *left, const void *right)
{
	const struct named_id *a = left, *b = right;
	const int order = strcmp(a->name, b->name);

	return order ? order : COMPARE(a->id, b->id);
}

void name_groups_init(struct name_groups *names, const struct labels *labels)
{
	const struct catalog *catalog = labels->catalog;
	const size_t functions = catalog->functions.count,
		     count = functions + catalog->schemas.count;
	struct named_id *ids = memory_zeroed(count, sizeof(*ids));
	const char *latest = NULL;

	*names = (struct name_groups){ .by_id = memory_zeroed(count, sizeof(uint32_t)),
				       .function_count = functions,
				       .catalog = catalog,
				       .hides_samples = labels->hides_samples,
				       .has_calls = catalog_property(catalog, "calls.clock") ||
						    catalog_property(catalog, "samples.role") };
	for (size_t id = 0; id < functions; id++)
		ids[id] = (struct named_id){ labels_describe(labels, &catalog->functions.items[id]),
					     id, host_of(catalog, id, false) };
	for (size_t id = functions; id < count; id++) {
		const char *name = catalog->schemas.items[id - functions].name;

		ids[id] = (struct named_id){ text_escaped(name ? name : ""), id,
					     host_of(catalog, id - functions, true) };
		if (labels->hides_samples && labels->hides_samples[id - functions])
			notice("the samples of %s are left out (see --sampled)", ids[id].name);
	}
	qsort(ids, count, sizeof(*ids), by_name);
	for (size_t i = 0; i < count; i++) {
		if (latest && strcmp(latest, ids[i].name) == 0 && ids[i].host == ids[i - 1].host) {
			free(ids[i].name);
		} else {
			latest = ids[i].name;
			ARRAY_PUSH(
				names->groups,
				(struct name_group){ ids[i].name, ids[i].name,
						     ids[i].id < functions
							     ? &catalog->functions.items[ids[i].id]
							     : NULL,
						     ids[i].host });
		}
		names->by_id[ids[i].id] = (uint32_t)names->groups.count - 1;
	}
	free(ids);
	describe_groups(names);
}

bool *name_groups_called(const struct name_groups *names, const char *name)
{
	bool *is_called = memory_zeroed(names->groups.count, sizeof(*is_called));
	struct name_pattern pattern = name_pattern_exactly(name);

	for (size_t i = 0; i < names->groups.count; i++)
		is_called[i] = strcmp(names->groups.items[i].name, name) == 0;
	for (size_t id = 1; id < names->function_count; id++)
		is_called[names->by_id[id]] |= function_is_named(
			names->catalog, &names->catalog->functions.items[id], &pattern);
	name_pattern_free(&pattern);
	return is_called;
}

static bool has_calls(const struct name_groups *names, const struct sample_sum *sample)
{
	struct cursor stack = cursor_over(sample->stack.text, sample->stack.number);
	struct stack_frame frame;

	if (!names->has_calls || !stack_next_frame(&stack, names->catalog, &frame))
		return names->has_calls;

	const struct host *host = host_of(names->catalog, frame.function, false);

	return !host || !host->lacks_calls;
}

size_t name_groups_of_sample(const struct name_groups *names, const struct sample_sum *sample,
			     uint32_t groups[STACK_FRAME_LIMIT])
{
	if ((names->hides_samples && names->hides_samples[sample->schema]) ||
	    has_calls(names, sample))
		return 0;

	const size_t count = stack_functions(sample->stack, names->catalog, groups);

	for (size_t i = 0; i < count; i++)
		groups[i] = names->by_id[groups[i]];
	return count;
}

void name_group_put_source(struct buffer *out, const struct name_group *group,
			   const struct labels *labels, bool has_color)
{
	if (!group->function || !group->function->file[0])
		return;
	color_begin(out, has_color ? COLOR_GRAY : COLOR_NONE);
	buffer_printf(out, " [%s]",
		      labels_function(labels, (uint32_t)(group->function -
							 labels->catalog->functions.items))
			      ->source);
	color_end(out, has_color ? COLOR_GRAY : COLOR_NONE);
}

void name_groups_split_lines(struct name_groups *names)
{
	for (size_t id = 0; id < names->function_count; id++) {
		const struct function *function = &names->catalog->functions.items[id];
		const struct name_group whole = names->groups.items[names->by_id[id]];

		if (!(function->flags & FUNCTION_AT_LINE))
			continue;
		names->by_id[id] = (uint32_t)names->groups.count;
		ARRAY_PUSH(names->groups,
			   (struct name_group){ string_copy(whole.name), string_copy(whole.shown),
						function, whole.host, whole.dropped_ns });
	}
}

void name_groups_free(struct name_groups *names)
{
	ARRAY_EACH(group, names->groups) {
		if (group->shown != group->name)
			free(group->shown);
		free(group->name);
	}
	free(names->groups.items);
	free(names->by_id);
}
