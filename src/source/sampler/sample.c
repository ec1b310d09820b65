#include "source/sampler/sample.h"
#include "kernel/perf_counts.h"

#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FROM_ID (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
/* Headers before Linux 6.19 lack it. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define TRAILER (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | FROM_ID | PERF_SAMPLE_IDENTIFIER)

static uint64_t words_of(uint64_t bits)
{
	return (uint64_t)__builtin_popcountll(bits);
}

static uint64_t word_if(struct cursor *body, uint64_t is_there)
{
	return is_there ? cursor_unsigned(body, 8) : 0;
}

static struct cursor take_words(struct cursor *body, uint64_t count, uint64_t each)
{
	return cursor_take(body, count > UINT32_MAX ? UINT64_MAX : 8 * count * each);
}

/* Every kind has its id in the same place. perf's own records have the id 0. */
static struct perf_kind *kind_of(const struct perf_session *session, bool is_sample,
				 struct cursor body)
{
	struct perf_kind *first = session->kinds.items[0];
	const uint64_t fields = first->attributes.sample_type;
	const bool is_at_edge = fields & PERF_SAMPLE_IDENTIFIER;

	if (session->kinds.count == 1 || !(is_at_edge || (fields & PERF_SAMPLE_ID)))
		return first;
	if (is_sample)
		take_words(&body, is_at_edge ? 0 : words_of(fields & BEFORE_ID), 1);
	else
		cursor_take(&body,
			    cursor_left(&body) - 8 * (is_at_edge ? 1 : words_of(fields & FROM_ID)));

	struct perf_kind *found = map_get(&session->kinds_by_id, cursor_unsigned(&body, 8));

	return found || is_sample ? found : first;
}

static void read_chain(struct perf_sample *sample, struct cursor chain)
{
	struct stack_sample *stack = &sample->stack;
	struct cursor *part = NULL;

	while (cursor_left(&chain)) {
		const uint64_t word = cursor_unsigned(&chain, 8);

		if (word == CONTEXT_USER_DEFERRED) {
			sample->cookie = cursor_unsigned(&chain, 8);
			part = NULL;
		} else if (word >= (uint64_t)PERF_CONTEXT_MAX) {
			part = word == (uint64_t)PERF_CONTEXT_KERNEL ? &stack->kernel_frames
			       : word == (uint64_t)PERF_CONTEXT_USER ? &stack->user_frames
								     : NULL;
			if (part)
				*part = cursor_over(chain.at, 0);
		} else if (part) {
			part->end = chain.at;
		}
	}
}

static void read_registers(struct stack_sample *stack, struct cursor *body, uint64_t mask)
{
	const uint64_t abi = cursor_unsigned(body, 8);
	uint64_t values[64];

	for (size_t i = 0; i < COUNT_OF(values); i++)
		values[i] = word_if(body, abi && (mask >> i & 1));
	stack->registers = unwind_registers_of_perf(values);
	stack->has_registers = stack->registers.values[CFI_RETURN_ADDRESS];
}

static void read_rest(struct perf_sample *sample, const struct perf_event_attr *attributes,
		      struct cursor *body)
{
	const uint64_t fields = attributes->sample_type;

	sample->period =
		fields & PERF_SAMPLE_PERIOD ? cursor_unsigned(body, 8) : attributes->sample_period;
	if (fields & PERF_SAMPLE_READ) {
		const uint8_t *start = body->at;

		perf_counts_parse(&(struct perf_counts){ 0 }, body, attributes->read_format);
		sample->totals = cursor_over(start, (size_t)(body->at - start));
	}
	if (fields & PERF_SAMPLE_CALLCHAIN)
		read_chain(sample, take_words(body, cursor_unsigned(body, 8), 1));
	if (fields & PERF_SAMPLE_RAW)
		sample->raw = cursor_take(body, cursor_unsigned(body, 4));
	if (fields & PERF_SAMPLE_BRANCH_STACK) {
		const uint64_t count = cursor_unsigned(body, 8);

		word_if(body, attributes->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);

		const struct cursor branches =
			take_words(body, count, sizeof(struct perf_branch_entry) / 8);

		if (attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
			sample->stack.branches = branches;
		else
			sample->branches = branches;
	}
	if (fields & PERF_SAMPLE_REGS_USER)
		read_registers(&sample->stack, body, attributes->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER) {
		struct cursor room = cursor_take(body, cursor_unsigned(body, 8));

		sample->stack.memory = cursor_take(&room, word_if(body, cursor_left(&room)));
	}
	if (sample->kind->role == ROLE_SINGLE && (fields & PERF_SAMPLE_REGS_INTR))
		sample->registers = cursor_take(body, cursor_left(body));
}

bool perf_sample_read(struct perf_sample *sample, const struct perf_session *session, uint32_t type,
		      struct cursor body)
{
	const bool is_sample = type == PERF_RECORD_SAMPLE;

	*sample = (struct perf_sample){ session->kinds.count ? kind_of(session, is_sample, body)
							     : NULL };
	if (!sample->kind)
		return false;

	const struct perf_event_attr *attributes = &sample->kind->attributes;
	const uint64_t fields =
		attributes->sample_type & (is_sample		       ? ~0ULL
					   : attributes->sample_id_all ? (uint64_t)TRAILER
								       : 0);

	cursor_take(&body, is_sample ? 8 * words_of(fields & PERF_SAMPLE_IDENTIFIER)
				     : cursor_left(&body) - 8 * words_of(fields));
	sample->ip = word_if(&body, fields & PERF_SAMPLE_IP);

	const uint64_t ids = word_if(&body, fields & PERF_SAMPLE_TID);

	sample->pid = (uint32_t)ids;
	sample->tid = (uint32_t)(ids >> 32);
	sample->time_ns = word_if(&body, fields & PERF_SAMPLE_TIME);
	sample->address = word_if(&body, fields & PERF_SAMPLE_ADDR);
	take_words(&body, words_of(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)), 1);
	sample->cpu = fields & PERF_SAMPLE_CPU ? (int32_t)cursor_unsigned(&body, 8) : EVENT_NO_CPU;
	if (is_sample)
		read_rest(sample, attributes, &body);
	if (session->is_foreign) {
		sample->stack.registers = (struct unwind_registers){ 0 };
		sample->stack.has_registers = false;
		sample->registers = (struct cursor){ 0 };
	}
	return !body.failed;
}
