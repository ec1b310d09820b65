/*
 * A slot only grows while its task lives, and each event holds the difference from the last. So a
 * read that meets a half-made update loses nothing: the next one takes the rest.
 */
#include "source/tasks/sums.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/duration.h"
#include "event/syscall_sum.h"

#define READ_NS (5 * NS_PER_MS)
#define WRITE_NS (50 * NS_PER_MS)
#define SYSCALL_MASK ((1ULL << TASKS_SUM_SERIAL_SHIFT) - 1)

struct known_sum {
	size_t index;
	uint64_t read_count;
	struct tasks_sum told;
	uint64_t idle_ns; /* when it was last seen to have nothing untold */
};

struct gain {
	uint64_t key, count, errors, total_ns, from_ns, to_ns;
};

int syscall_sums_map(struct syscall_sums *sums, const struct bpf_programs *programs,
		     size_t slot_count, struct task_records *records)
{
	if (!slot_count)
		return 0;

	void *slots = mmap(NULL, slot_count * sizeof(*sums->slots), PROT_READ | PROT_WRITE,
			   MAP_SHARED, bpf_programs_map(programs, "syscall_sums"), 0);

	if (slots == MAP_FAILED)
		return -errno;
	madvise(slots, slot_count * sizeof(*sums->slots), MADV_DONTFORK);
	*sums = (struct syscall_sums){ .records = records,
				       .slots = slots,
				       .slot_count = slot_count,
				       .claims = &programs->control->sum_claims,
				       .is_known = memory_zeroed(slot_count, sizeof(bool)) };
	return 0;
}

void syscall_sums_note_exit(struct syscall_sums *sums, const struct tasks_life *life)
{
	if (life->sum_serial)
		map_put(&sums->ended, (uint64_t)life->head.tid << 32 | life->sum_serial, sums);
}

static void find_new_slots(struct syscall_sums *sums)
{
	const uint64_t claims = __atomic_load_n(sums->claims, __ATOMIC_ACQUIRE);

	for (size_t i = 0; claims != sums->seen_claims && i < sums->slot_count; i++) {
		if (sums->is_known[i] || !sums->slots[i].key)
			continue;
		sums->is_known[i] = true;
		ARRAY_PUSH(sums->known, (struct known_sum){ i });
	}
	sums->seen_claims = claims;
}

static void take_gain(struct syscall_sums *sums, struct known_sum *known)
{
	const volatile struct tasks_sum *slot = &sums->slots[known->index];
	struct tasks_sum *told = &known->told;
	const uint64_t count = known->read_count - told->count;
	const struct gain gain = {
		.key = slot->key,
		.count = count,
		.errors = MIN(slot->errors - told->errors, count),
		.total_ns = slot->total_ns - told->total_ns,
		.from_ns = MAX(MAX(slot->first_ns, told->last_ns), known->idle_ns),
		/* A task's events come in order, though its slots are read one after another. */
		.to_ns = MAX(slot->last_ns, sums->latest_ns),
	};

	ARRAY_PUSH(sums->gains, gain);
	told->count += count;
	told->errors += gain.errors;
	told->total_ns += gain.total_ns;
	told->last_ns = gain.to_ns;
}

static void free_slot(struct syscall_sums *sums, size_t index)
{
	volatile struct tasks_sum *slot = &sums->slots[index];

	slot->count = slot->errors = slot->total_ns = 0;
	__atomic_store_n(&slot->key, 0, __ATOMIC_RELEASE);
	sums->is_known[index] = false;
}

static int earliest_first(const void *left, const void *right)
{
	const struct gain *a = left, *b = right;

	return (a->to_ns > b->to_ns) - (a->to_ns < b->to_ns);
}

static void write_gain(struct task_records *records, const struct gain *gain)
{
	const uint32_t syscall = gain->key & SYSCALL_MASK;
	const struct syscall_type *type =
		syscall_table_find(&records->syscalls.table, syscall / TASKS_SYSCALL_LIMIT,
				   syscall % TASKS_SYSCALL_LIMIT);
	const uint64_t spread_ns = gain->to_ns - MIN(gain->from_ns, gain->to_ns);
	struct event event = { .schema = &schema_syscall_sum,
			       .time_ns = gain->to_ns + (uint64_t)records->clock_offset_ns,
			       .tid = (uint32_t)(gain->key >> 32),
			       .cpu = EVENT_NO_CPU,
			       .values = { [SYSCALL_SUM_NAME] = value_of_text(type->schema.name),
					   [SYSCALL_SUM_COUNT] = { gain->count },
					   [SYSCALL_SUM_ERRORS] = { gain->errors },
					   [SYSCALL_SUM_TOTAL_NS] = { gain->total_ns },
					   [SYSCALL_SUM_SPREAD_NS] = {
						   MAX(spread_ns, gain->total_ns) } } };

	pipeline_event(records->sink->pipeline, &event);
}

/* Writes the sums of the tasks that have exited, or of all. */
static void read_slots(struct syscall_sums *sums, bool writes_all)
{
	size_t kept = 0;

	find_new_slots(sums);
	sums->gains.count = 0;
	ARRAY_EACH(known, sums->known) {
		const volatile struct tasks_sum *slot = &sums->slots[known->index];
		const uint64_t count = __atomic_load_n(&slot->count, __ATOMIC_ACQUIRE);
		const bool has_ended = map_get(&sums->ended, slot->key & ~SYSCALL_MASK);

		sums->count += count - known->read_count;
		known->read_count = count;
		if (count == known->told.count)
			known->idle_ns = sums->read_ns - TASKS_LONGEST_SUMMED_NS;
		else if (writes_all || has_ended)
			take_gain(sums, known);
		if (has_ended)
			free_slot(sums, known->index);
		else
			sums->known.items[kept++] = *known;
	}
	sums->known.count = kept;
	map_free(&sums->ended, NULL);
	ARRAY_SORT(sums->gains, earliest_first);
	ARRAY_EACH(gain, sums->gains) {
		write_gain(sums->records, gain);
		if (writes_all)
			sums->latest_ns = gain->to_ns;
	}
}

void syscall_sums_tend(struct syscall_sums *sums, uint64_t now_ns)
{
	const bool writes_all = now_ns >= sums->written_ns + WRITE_NS;

	if (!sums->slots || (now_ns < sums->read_ns + READ_NS && !sums->ended.count))
		return;
	sums->read_ns = now_ns;
	sums->written_ns = writes_all ? now_ns : sums->written_ns;
	read_slots(sums, writes_all);
}

void syscall_sums_finish(struct syscall_sums *sums)
{
	if (sums->slots)
		read_slots(sums, true);
}

void syscall_sums_unmap(struct syscall_sums *sums)
{
	if (sums->slots)
		munmap((void *)sums->slots, sums->slot_count * sizeof(*sums->slots));
	free(sums->is_known);
	free(sums->known.items);
	free(sums->gains.items);
	map_free(&sums->ended, NULL);
	*sums = (struct syscall_sums){ .count = sums->count };
}
