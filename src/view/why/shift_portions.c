#include "view/why/shift_portions.h"

#include "view/why/explain.h"

enum {
	NAMED_LIMIT = 3,
	LEAST_UNSURE_PERCENT = 25
};

/* The shifts for requests of one name; or, with no name, for none. */
struct group {
	struct portion portion;
	uint32_t schema;
	uint64_t ns;
	struct map requests;
	struct stretches stretches;
};

struct groups {
	ARRAY(struct group) list;
};

static uint32_t schema_of(const struct shift *shift)
{
	return shift->request ? shift->request->schema : 0;
}

static struct group *find_group(const struct groups *groups, uint32_t schema)
{
	ARRAY_EACH(group, groups->list)
		if (group->schema == schema)
			return group;
	return NULL;
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE(((const struct group *)right)->ns, ((const struct group *)left)->ns);
}

/* The last group is for all the other names. */
static struct groups choose_groups(const struct service *service, const struct shift *shifts,
				   size_t count)
{
	struct groups groups = { 0 };

	for (const struct shift *shift = shifts; shift < shifts + count; shift++) {
		if (shift->request && shift->request == service->focus)
			continue;
		if (!find_group(&groups, schema_of(shift)))
			ARRAY_PUSH(groups.list, (struct group){ .schema = schema_of(shift) });
		find_group(&groups, schema_of(shift))->ns += shift->to_ns - shift->from_ns;
	}
	ARRAY_SORT(groups.list, longest_first);
	groups.list.count = MIN(groups.list.count, NAMED_LIMIT);
	ARRAY_EACH(group, groups.list)
		group->portion.name =
			group->schema ? service->explainer->schema_names[group->schema] : NULL;
	ARRAY_PUSH(groups.list, (struct group){ .portion.name = "", .schema = UINT32_MAX });
	return groups;
}

static void add_shift(struct group *group, const struct shift *shift)
{
	stretches_add(&group->stretches, shift->from_ns, shift->to_ns);
	if (!shift->request)
		return;
	map_put(&group->requests, (uintptr_t)shift->request, group);
	group->portion.peer = group->requests.count == 1 ? shift->request->peer : NULL;
}

/* One that is for no other request is the same on every thread. */
static size_t find_portion(struct explanation *explanation, struct portion wanted)
{
	for (size_t i = 0; !wanted.name && i < explanation->portions.count; i++)
		if (explanation->portions.items[i].kind == wanted.kind &&
		    !explanation->portions.items[i].name)
			return i + 1;
	return explanation_add_portion(explanation, wanted);
}

size_t shift_portions_own(struct explanation *explanation)
{
	return find_portion(explanation,
			    (struct portion){ PORTION_OWN, .task = explanation->task });
}

void shift_portions_add(struct explanation *explanation, const struct service *service,
			const struct task_chunks *chunks, const struct shift *shifts, size_t count,
			enum portion_kind kind)
{
	SCOPED struct groups groups = choose_groups(service, shifts, count);
	SCOPED struct stretches own = { 0 };

	for (const struct shift *shift = shifts; shift < shifts + count; shift++) {
		struct group *group = find_group(&groups, schema_of(shift));

		if (shift->request && shift->request == service->focus)
			stretches_add(&own, shift->from_ns, shift->to_ns);
		else
			add_shift(group ? group : &groups.list.items[groups.list.count - 1], shift);
		if (shift->is_unsure && service->focus &&
		    explanation_percent(explanation, shift->to_ns - shift->from_ns) >=
			    LEAST_UNSURE_PERCENT)
			explanation->doubts |= DOUBT_OWNER;
	}
	if (own.list.count)
		explain_into(explanation, shift_portions_own(explanation), service->explainer,
			     chunks, &own);
	ARRAY_EACH(group, groups.list) {
		group->portion.kind = kind;
		group->portion.task = chunks->task;
		group->portion.count = group->requests.count;
		if (group->stretches.list.count)
			explain_into(explanation, find_portion(explanation, group->portion),
				     service->explainer, chunks, &group->stretches);
		map_free(&group->requests, NULL);
		free(group->stretches.list.items);
	}
}

struct explanation *explain_thread(const struct explainer *explainer,
				   const struct task_chunks *chunks, uint64_t from_ns,
				   uint64_t to_ns)
{
	if (!explainer->has_requests)
		return explain(explainer, chunks, from_ns, to_ns, 0);

	struct service service = service_load(explainer, chunks->task->pid, from_ns, to_ns, NULL);
	struct thread_service thread = thread_service_load(&service, chunks, from_ns, to_ns);
	const struct shift *last = thread.marks.count && thread.shifts.count
					   ? &thread.shifts.items[thread.shifts.count - 1]
					   : NULL;
	struct explanation *out = last ? explanation_create(explainer->reading->labels.catalog,
							    chunks->task, from_ns, to_ns)
				       : explain(explainer, chunks, from_ns, to_ns, 0);

	if (last) {
		shift_portions_add(out, &service, chunks, thread.shifts.items, thread.shifts.count,
				   PORTION_SERVING);
		out->last_request =
			last->request ? explainer->schema_names[last->request->schema] : NULL;
		explanation_finish(out);
	}
	thread_service_free(&thread);
	service_free(&service);
	return out;
}
