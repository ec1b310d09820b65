#include "source/languages/walks.h"

#include <xxhash.h>

#include "base/duration.h"
#include "base/thread.h"
#include "event/stack.h"
#include "kernel/futex.h"

#define READ_NS (10 * NS_PER_MS)

enum {
	/* A filter may drop the events of all of a task's walks. */
	QUEUE_LIMIT_BYTES = 16 << 20
};

struct walk_queue {
	struct buffer records;
	size_t first; /* of those that are left */
};

struct known_code {
	struct language_code code;
	struct map ids; /* by position */
};

void walks_start(struct walks *walks, struct bpf_ring ring)
{
	walks->ring = ring;
	__atomic_store_n(&walks->has_started, true, __ATOMIC_RELEASE);
}

bool walks_have_started(const struct walks *walks)
{
	return __atomic_load_n(&walks->has_started, __ATOMIC_ACQUIRE);
}

static void take_code(struct walks *walks, const struct walk_code_head *head, size_t size)
{
	struct known_code known = { 0 };

	if (map_get(&walks->codes, head->key) ||
	    !languages[head->language]->read_code(cursor_over(head + 1, size - sizeof(*head)),
						  (pid_t)head->pid, &known.code))
		return;
	map_put(&walks->codes, head->key, memory_copy(&known, sizeof(known)));
}

static uint64_t queue_key(enum walk_kind kind, uint32_t tid)
{
	return (uint64_t)tid * WALK_KINDS + kind;
}

static void *read_on(void *context)
{
	struct walks *walks = context;

	while (!__atomic_load_n(&walks->is_stopped, __ATOMIC_ACQUIRE)) {
		walks_read(walks);
		futex_wait_any(&(struct futex_watch){ &walks->is_stopped, 0 }, 1, READ_NS);
	}
	return NULL;
}

static void take_record(void *context, const void *record, size_t size)
{
	struct walks *walks = context;
	const struct walk_head *head = record;

	if (head->kind == WALK_CODE && languages[head->language]->read_place) {
		if (!walks->has_reader)
			walks->has_reader = thread_start(&walks->reader, read_on, walks) == 0;
		places_take(&walks->places, record, size);
		return;
	}
	if (head->kind == WALK_CODE) {
		take_code(walks, record, size);
		return;
	}

	struct walk_queue *queue =
		map_ensure(&walks->queues, queue_key(head->kind, head->tid), sizeof(*queue));

	if (queue->first > queue->records.size / 2) {
		memmove(queue->records.data, queue->records.data + queue->first,
			queue->records.size -= queue->first);
		queue->first = 0;
	}
	if (queue->records.size - queue->first > QUEUE_LIMIT_BYTES)
		queue->first +=
			sizeof(*head) +
			((const struct walk_head *)(queue->records.data + queue->first))->count *
				sizeof(struct walked_frame);
	buffer_put(&queue->records, record, size);
}

void walks_read(struct walks *walks)
{
	if (!walks_have_started(walks))
		return;
	pthread_mutex_lock(&walks->lock);
	bpf_ring_read(&walks->ring, SIZE_MAX, take_record, walks);
	pthread_mutex_unlock(&walks->lock);
}

static uint32_t id_of(struct walks *walks, uint64_t key, struct function function)
{
	const uint64_t file_key = XXH3_64bits(function.file, strlen(function.file));

	if (map_get(&walks->ids, key))
		return (uint32_t)(uintptr_t)map_get(&walks->ids, key);
	if (!map_get(&walks->modules, file_key))
		map_put(&walks->modules, file_key,
			(void *)(uintptr_t)pipeline_module(walks->pipeline,
							   &(struct module){ function.file, "" }));
	function.module = (uint32_t)(uintptr_t)map_get(&walks->modules, file_key);

	const uint32_t id = pipeline_function(walks->pipeline, &function);

	map_put(&walks->ids, key, (void *)(uintptr_t)id);
	return id;
}

/* The function's own record comes first, so views that join records by name show its declaration.
 */
static uint32_t id_at_line(struct walks *walks, const struct language_code *code, uint32_t line)
{
	struct function function = language_code_function(code);
	const uint64_t hash = language_code_hash(code);
	const uint32_t own_id = id_of(walks, hash, function);

	function.flags |= FUNCTION_AT_LINE;
	function.line = line;
	return line ? id_of(walks, hash + line, function) : own_id;
}

static uint32_t id_at(struct walks *walks, const struct language *language,
		      struct known_code *known, uint32_t position)
{
	uint32_t id = (uint32_t)(uintptr_t)map_get(&known->ids, position);

	if (!id) {
		id = id_at_line(walks, &known->code, language->line_at(&known->code, position));
		map_put(&known->ids, position, (void *)(uintptr_t)id);
	}
	return id;
}

static void add_stand_in(struct walks *walks, uint32_t *id, const char *name, uint32_t flags)
{
	if (!*id)
		*id = pipeline_function(walks->pipeline,
					&(struct function){ name, .flags = flags });
	ARRAY_PUSH(walks->taken.frames, (struct named_frame){ *id });
}

static void add_place(struct walks *walks, uint64_t key)
{
	struct known_place *place = places_find(&walks->places, key);

	if (!place) {
		add_stand_in(walks, &walks->unknown_id, "[unknown]", 0);
		return;
	}
	ARRAY_EACH(one, place->frames) {
		if (one->frame.code->is_hidden)
			continue;
		if (!walks->taken.innermost_name)
			walks->taken.innermost_name = one->frame.code->name;
		if (!one->function_id)
			one->function_id = id_at_line(walks, one->frame.code, one->frame.line);
		ARRAY_PUSH(walks->taken.frames, (struct named_frame){ one->function_id });
	}
}

static void name_frames(struct walks *walks, const struct walk_head *head)
{
	const struct walked_frame *frames = (const struct walked_frame *)(head + 1);
	struct named_walk *out = &walks->taken;

	out->language = languages[head->language];
	out->flags = head->flags;
	out->innermost_name = NULL;
	out->other_tid = head->other_tid;
	out->frames.count = out->returns.count = out->frame_pointers.count = 0;
	for (size_t i = 0; out->language->is_compiled && i < head->count; i++) {
		ARRAY_PUSH(out->returns, frames[i].key);
		ARRAY_PUSH(out->frame_pointers, frames[i].position);
	}
	if (out->language->is_compiled)
		return;
	if ((head->flags & WALK_COLLECTS) && head->kind == WALK_SAMPLE &&
	    (head->count || out->language->read_place))
		add_stand_in(walks, &walks->collector_id, "[garbage collection]",
			     FUNCTION_COLLECTS);
	for (const struct walked_frame *frame = frames; frame < frames + head->count; frame++) {
		struct known_code *known = map_get(&walks->codes, frame->key);

		if (out->language->read_place)
			add_place(walks, frame->key);
		else if (known && !known->code.is_hidden)
			ARRAY_PUSH(out->frames, (struct named_frame){ id_at(walks, out->language,
									    known, frame->position),
								      frame->anchor });
	}
	if (out->frames.count > WALK_FRAME_LIMIT + 1) {
		out->frames.count = WALK_FRAME_LIMIT;
		out->flags |= WALK_IS_CUT;
	}
	if ((out->flags & WALK_IS_CUT) && out->frames.count)
		add_stand_in(walks, &walks->cut_id, "[truncated]", 0);
}

static void free_queue(void *queue)
{
	buffer_free(&((struct walk_queue *)queue)->records);
	free(queue);
}

const struct named_walk *walks_take(struct walks *walks, enum walk_kind kind, uint32_t tid,
				    uint64_t from_ns, uint64_t to_ns)
{
	if (!walks || !walks_have_started(walks))
		return NULL;
	walks_read(walks);
	pthread_mutex_lock(&walks->lock);

	struct walk_queue *queue = map_get(&walks->queues, queue_key(kind, tid));
	const struct named_walk *found = NULL;

	while (queue && queue->first < queue->records.size && !found) {
		const struct walk_head *head =
			(const struct walk_head *)(queue->records.data + queue->first);

		if (head->start_ns + (uint64_t)walks->clock_offset_ns > to_ns)
			break;
		queue->first += sizeof(*head) + head->count * sizeof(struct walked_frame);
		if (head->end_ns + (uint64_t)walks->clock_offset_ns < from_ns)
			continue;
		name_frames(walks, head);
		found = &walks->taken;
	}
	if (queue && queue->first == queue->records.size)
		free_queue(map_remove(&walks->queues, queue_key(kind, tid)));
	pthread_mutex_unlock(&walks->lock);
	return found;
}

struct value walks_stack(struct walks *walks)
{
	walks->stack.size = 0;
	ARRAY_EACH(frame, walks->taken.frames)
		stack_put_frame(&walks->stack, (struct stack_frame){ frame->function });
	return (struct value){ walks->stack.size, (const char *)walks->stack.data };
}

struct cursor named_walk_returns(const struct named_walk *walk, uint64_t frame_pointer)
{
	for (size_t i = 0; walk && i < walk->returns.count; i++)
		if ((walk->flags & WALK_IS_ELSEWHERE) ||
		    walk->frame_pointers.items[i] == (uint32_t)frame_pointer)
			return cursor_over(walk->returns.items + i,
					   (walk->returns.count - i) * sizeof(uint64_t));
	return (struct cursor){ 0 };
}

void walks_stop(struct walks *walks)
{
	__atomic_store_n(&walks->is_stopped, 1, __ATOMIC_RELEASE);
	futex_wake(&walks->is_stopped);
	if (walks->has_reader)
		pthread_join(walks->reader, NULL);
	walks->has_reader = walks->has_started = false;
	bpf_ring_unmap(&walks->ring);
}

static void free_code(void *pointer)
{
	struct known_code *known = pointer;

	language_code_free(&known->code);
	map_free(&known->ids, NULL);
	free(known);
}

void walks_free(struct walks *walks)
{
	map_free(&walks->queues, free_queue);
	map_free(&walks->codes, free_code);
	places_free(&walks->places);
	map_free(&walks->ids, NULL);
	map_free(&walks->modules, NULL);
	free(walks->taken.frames.items);
	free(walks->taken.returns.items);
	free(walks->taken.frame_pointers.items);
	buffer_free(&walks->stack);
}
