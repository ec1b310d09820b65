#include "view/why/explanation.h"

#include <xxhash.h>

enum {
	/* What is not known of a smaller portion does not matter. */
	LEAST_DOUBTED_PERCENT = 10,
	LEAST_WEFT_PERCENT = 20
};

const char *const part_names[PART_COUNT] = { "cpu",  "runqueue", "disk", "network",
					     "lock", "sleep",	 "other" };
const char *const portion_names[PORTION_KINDS] = { "own", "queued", "upstream", "serving",
						   "process" };

struct explanation *explanation_create(const struct catalog *catalog, const struct task *task,
				       uint64_t from_ns, uint64_t to_ns)
{
	return memory_copy(&(struct explanation){ task, from_ns, to_ns,
						  .calls = memory_zeroed(catalog->functions.count,
									 sizeof(uint64_t)) },
			   sizeof(struct explanation));
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed + 1);
}

static uint64_t key_of(const struct evidence *evidence, const struct portion *portion)
{
	const char *const texts[] = { evidence->function,
				      evidence->syscall,
				      evidence->remark,
				      evidence->lock,
				      evidence->file,
				      evidence->peer,
				      evidence->task_name,
				      portion ? portion->name : NULL,
				      portion ? portion_names[portion->kind] : NULL };
	uint64_t key = XXH3_64bits_withSeed(
		evidence->stack.functions,
		evidence->is_only_lock ? 0 : evidence->stack.count * sizeof(uint32_t),
		evidence->part | (uint64_t)evidence->tid << 8);

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		key = hash_text(key, texts[i]);
	return key;
}

static void join(struct evidence *known, struct evidence *given)
{
	known->ns += given->ns;
	known->waits += given->waits;
	known->marks |= given->marks;
	known->requests += given->requests;
	known->request_bytes += given->request_bytes;
	known->retransmits += given->retransmits;
	ARRAY_EACH(stretch, given->held.list)
		ARRAY_PUSH(known->held.list, *stretch);
	if (given->to_ns - given->from_ns > known->to_ns - known->from_ns) {
		struct explanation *shorter = known->waker;

		known->stack = given->stack;
		known->waker_stack = given->waker_stack;
		known->from_ns = given->from_ns;
		known->to_ns = given->to_ns;
		known->waker = given->waker;
		given->waker = shorter;
	}
	if (given->function_id_ns > known->function_id_ns) {
		known->function_id = given->function_id;
		known->function_id_ns = given->function_id_ns;
	}
	if (!known->device)
		known->device = given->device, given->device = NULL;
}

void explanation_add(struct explanation *explanation, struct evidence *given)
{
	given->key = key_of(given, evidence_portion(explanation, given));
	given->thread = given->thread ? given->thread : explanation->task;

	const uint64_t key = given->key + given->portion;
	const uintptr_t place = (uintptr_t)map_get(&explanation->by_key, key);

	explanation->parts[given->part] += given->ns;
	if (given->portion)
		explanation->portions.items[given->portion - 1].ns += given->ns;
	if (!place && given->ns) {
		ARRAY_PUSH(explanation->evidence, *given);
		map_put(&explanation->by_key, key, (void *)explanation->evidence.count);
		return;
	}
	if (place)
		join(&explanation->evidence.items[place - 1], given);
	evidence_free(given);
}

size_t explanation_add_portion(struct explanation *explanation, struct portion portion)
{
	ARRAY_PUSH(explanation->portions, portion);
	return explanation->portions.count;
}

void explanation_absorb(struct explanation *into, size_t portion, struct explanation *from,
			const struct catalog *catalog)
{
	const enum portion_kind kind = into->portions.items[portion - 1].kind;
	uint64_t ns = 0;

	ARRAY_EACH(evidence, from->evidence) {
		ns += evidence->ns;
		evidence->portion = portion;
		explanation_add(into, evidence);
	}
	from->evidence.count = 0;
	into->doubts |= explanation_percent(into, ns) < LEAST_DOUBTED_PERCENT
				? from->doubts & ~(uint32_t)(DOUBT_NO_CALLS | DOUBT_UNKNOWN_WAIT)
				: from->doubts;
	sampled_places_join(&into->places, &from->places);
	for (size_t id = 0; kind == PORTION_OWN && id < catalog->functions.count; id++)
		into->calls[id] += from->calls[id];
	if (from->to_ns == into->to_ns) {
		into->last_stack = from->last_stack;
		into->last_syscall = from->last_syscall;
		into->ends_on_socket = from->ends_on_socket;
	}
	explanation_destroy(from);
}

static int by_time(const void *left, const void *right)
{
	const struct evidence *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->key, b->key);
}

void explanation_finish(struct explanation *explanation)
{
	map_free(&explanation->by_key, NULL);
	ARRAY_SORT(explanation->evidence, by_time);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void evidence_free(struct evidence *evidence)
{
	free(evidence->file);
	free(evidence->peer);
	free(evidence->device);
	free(evidence->task_name);
	free(evidence->held.list.items);
	explanation_destroy(evidence->waker);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void explanation_destroy(struct explanation *explanation)
{
	if (!explanation)
		return;
	ARRAY_EACH(evidence, explanation->evidence)
		evidence_free(evidence);
	ARRAY_EACH(portion, explanation->portions)
		free(portion->command);
	map_free(&explanation->by_key, NULL);
	sampled_places_free(&explanation->places);
	free(explanation->portions.items);
	free(explanation->evidence.items);
	free(explanation->calls);
	free(explanation);
}

static bool is_leftover(const struct portion *portion)
{
	return portion->kind == PORTION_PROCESS && !portion->task && !portion->command;
}

const struct portion *explanation_main_portion(const struct explanation *explanation,
					       uint64_t *kind_ns)
{
	uint64_t kinds[PORTION_KINDS] = { 0 };
	const struct portion *found = NULL;

	ARRAY_EACH(portion, explanation->portions)
		kinds[portion->kind] += portion->ns;
	ARRAY_EACH(portion, explanation->portions)
		if (!found ||
		    (portion->kind == found->kind ? portion->ns > found->ns && !is_leftover(portion)
						  : kinds[portion->kind] > kinds[found->kind]))
			found = portion;
	ARRAY_EACH(portion, explanation->portions)
		if (found && portion->task && portion->task == explanation->series.longest &&
		    !found->task && found->command &&
		    strcmp(found->command, portion->task->name) == 0)
			found = portion;
	*kind_ns = found ? kinds[found->kind] : 0;
	return found;
}

const struct evidence *explanation_main_evidence(const struct explanation *explanation,
						 const struct portion *portion)
{
	uint64_t parts[PART_COUNT] = { 0 };
	const struct evidence *found = NULL;

	ARRAY_EACH(evidence, explanation->evidence)
		if (!portion || evidence_portion(explanation, evidence) == portion)
			parts[evidence->part] += evidence->ns;
	ARRAY_EACH(evidence, explanation->evidence) {
		/* It is the sum over all functions, so it may be more than any one of them. */
		const bool is_wefts = evidence->part == PART_CPU && evidence->is_wefts &&
				      evidence->ns < parts[PART_CPU] / 10 * 9;

		if ((!portion || evidence_portion(explanation, evidence) == portion) && !is_wefts &&
		    (!found || parts[evidence->part] > parts[found->part]))
			found = evidence;
	}
	return found;
}

uint64_t explanation_wefts_ns(const struct explanation *explanation)
{
	uint64_t ns = 0;

	ARRAY_EACH(evidence, explanation->evidence)
		ns += evidence->is_wefts ? evidence->ns : 0;
	return explanation_percent(explanation, ns) < LEAST_WEFT_PERCENT ? 0 : ns;
}

unsigned explanation_percent(const struct explanation *explanation, uint64_t ns)
{
	return (unsigned)(100.0 * (double)ns / (double)MAX(explanation_ns(explanation), 1) + 0.5);
}
