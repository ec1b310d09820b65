#include "store/call_decoder.h"

static uint32_t known_function(const struct call_decoder *decoder, uint64_t id)
{
	return id < decoder->catalog->functions.count ? (uint32_t)id : 0;
}

static struct step pop(struct call_decoder *decoder, enum step_kind kind, uint64_t time_ns)
{
	const struct open_frame frame = decoder->stack.items[--decoder->stack.count];

	return (struct step){ time_ns, frame.start_ns, frame.function,
			      (uint16_t)decoder->stack.count, (uint8_t)kind };
}

static void give_up_chunk(struct call_decoder *decoder)
{
	if (decoder->reader)
		store_reader_count_damage(decoder->reader);
	cursor_fail(&decoder->ops);
	decoder->reconciling = false;
}

static void begin_chunk(struct call_decoder *decoder, struct chunk_header header)
{
	struct cursor chunk = cursor_over(decoder->payload.data, decoder->payload.size);
	const uint64_t depth = cursor_varint(&chunk);

	decoder->wanted.count = decoder->agreed = 0;
	for (uint64_t i = 0; i < MIN(depth, STEP_DEPTH_LIMIT) && !chunk.failed; i++) {
		const uint32_t function = known_function(decoder, cursor_varint(&chunk));

		ARRAY_PUSH(
			decoder->wanted,
			(struct open_frame){ header.first_ns - cursor_varint(&chunk), function });
	}
	/* A frame that starts no earlier here than in the file is the same one, perhaps moved. */
	while (decoder->agreed < MIN(decoder->wanted.count, decoder->stack.count)) {
		const struct open_frame *have = &decoder->stack.items[decoder->agreed];
		const struct open_frame *want = &decoder->wanted.items[decoder->agreed];

		if (have->function != want->function || have->start_ns < want->start_ns)
			break;
		decoder->agreed++;
	}
	decoder->ops = cursor_sized(&chunk);
	decoder->times = chunk;
	decoder->time_ns = header.first_ns;
	decoder->reconciling = true;
	if (chunk.failed || depth > STEP_DEPTH_LIMIT)
		give_up_chunk(decoder);
}

bool call_decoder_load(struct call_decoder *decoder, const struct index_entry *entry)
{
	struct chunk_header header;

	decoder->ops = (struct cursor){ 0 };
	decoder->reconciling = false;
	if (store_reader_load(decoder->reader, entry->offset, &header, &decoder->payload))
		begin_chunk(decoder, header);
	return decoder->reconciling;
}

void call_decoder_give(struct call_decoder *decoder, const struct chunk_header *header,
		       const struct buffer *payload, const struct buffer *noise)
{
	decoder->payload.size = 0;
	buffer_put(&decoder->payload, payload->data, payload->size);
	buffer_put(&decoder->payload, noise->data, noise->size);
	begin_chunk(decoder, *header);
}

/* One step from the stack that is open to the one that the chunk starts with, if any is needed. */
static size_t reconcile(struct call_decoder *decoder, struct step *step, uint64_t floor_ns)
{
	const uint64_t time_ns = MAX(decoder->time_ns, floor_ns);

	if (decoder->stack.count > decoder->agreed) {
		*step = pop(decoder, STEP_LEAVE, floor_ns);
		return 1;
	}
	if (decoder->agreed == decoder->wanted.count) {
		decoder->reconciling = false;
		return 0;
	}

	struct open_frame frame = decoder->wanted.items[decoder->agreed++];

	frame.start_ns = decoder->keeps_starts ? MIN(frame.start_ns, time_ns) : time_ns;
	*step = (struct step){ time_ns, frame.start_ns, frame.function,
			       (uint16_t)decoder->stack.count, STEP_RESUME };
	ARRAY_PUSH(decoder->stack, frame);
	return 1;
}

/* A varint of one or two bytes, which are known to be there. Returns false for a longer one. */
static inline bool read_short(const uint8_t **at, uint32_t *value)
{
	const uint8_t *bytes = *at;

	if (LIKELY(bytes[0] < 0x80)) {
		*value = bytes[0];
		*at = bytes + 1;
		return true;
	}
	*value = (bytes[0] & 0x7fU) | (uint32_t)bytes[1] << 7;
	*at = bytes + 2;
	return bytes[1] < 0x80;
}

/*
 * The hot loop of every view: calls and returns with short numbers. It checks its bounds once, and
 * works on copies, which the compiler can keep in registers.
 */
static __attribute__((noinline)) size_t
decode_plain(struct call_decoder *decoder, struct step *steps, size_t room, uint64_t until_ns)
{
	const uint32_t functions = (uint32_t)decoder->catalog->functions.count;
	struct open_frame *const stack = ARRAY_RESERVE(decoder->stack, decoder->stack.count + room);
	const size_t there = MIN(cursor_left(&decoder->ops), cursor_left(&decoder->times)) / 2;
	const uint8_t *ops = decoder->ops.at, *times = decoder->times.at;
	size_t depth = decoder->stack.count;
	struct step *step = steps, *const end =
					   steps + MIN(MIN(room, there), STEP_DEPTH_LIMIT - depth);
	uint64_t time_ns = decoder->time_ns;

	for (; step < end; step++) {
		const uint8_t *next_op = ops, *next_time = times;
		uint32_t op, delta_ns;

		if (UNLIKELY(!read_short(&next_op, &op) || !read_short(&next_time, &delta_ns) ||
			     time_ns + delta_ns > until_ns))
			break;
		if (op == OP_RETURN && LIKELY(depth > 0)) {
			depth--;
			time_ns += delta_ns;
			*step = (struct step){ time_ns, stack[depth].start_ns,
					       stack[depth].function, (uint16_t)depth,
					       STEP_RETURN };
		} else if (LIKELY(op - OP_ENTER < functions)) {
			time_ns += delta_ns;
			*step = (struct step){ time_ns, time_ns, op - OP_ENTER, (uint16_t)depth,
					       STEP_ENTER };
			stack[depth++] = (struct open_frame){ time_ns, op - OP_ENTER };
		} else {
			break;
		}
		ops = next_op;
		times = next_time;
	}
	decoder->ops.at = ops;
	decoder->times.at = times;
	decoder->time_ns = time_ns;
	decoder->stack.count = depth;
	return (size_t)(step - steps);
}

/* Any step at all. */
static size_t decode(struct call_decoder *decoder, struct step *steps, size_t room,
		     uint64_t floor_ns, uint64_t until_ns)
{
	static const uint8_t kinds[] = { [OP_RESUME] = STEP_RESUME,
					 [OP_INHERIT] = STEP_INHERIT,
					 [OP_FOUND] = STEP_FOUND,
					 [OP_UNSEEN] = STEP_UNSEEN };
	const uint64_t functions = decoder->catalog->functions.count;
	struct open_frame *stack = ARRAY_RESERVE(decoder->stack, decoder->stack.count + room);
	struct cursor ops = decoder->ops, times = decoder->times;
	size_t depth = decoder->stack.count, count = 0;
	uint64_t time_ns = decoder->time_ns;
	bool damaged = false;

	while (count < room && ops.at < ops.end) {
		const uint8_t *before = times.at;
		const uint64_t next_ns = time_ns + cursor_varint(&times);

		if (UNLIKELY(next_ns > until_ns)) {
			times.at = before;
			break;
		}

		uint64_t op = cursor_varint(&ops);

		if (op == OP_VALUES) {
			const struct cursor values = cursor_sized(&ops);

			if (decoder->keeps_values)
				buffer_put(&decoder->values, values.at, cursor_left(&values));
			op = cursor_varint(&ops);
		}
		decoder->value_ends[count] = (uint32_t)decoder->values.size;

		decoder->unmoved_ns[count] = time_ns = next_ns;
		decoder->may_have_moved |= time_ns < floor_ns;
		floor_ns = MAX(floor_ns, time_ns);
		if (op <= OP_LEAVE && LIKELY(depth > 0)) {
			depth--;
			steps[count++] = (struct step){ floor_ns, stack[depth].start_ns,
							stack[depth].function, (uint16_t)depth,
							(uint8_t)(STEP_RETURN + op) };
			continue;
		}

		const bool is_call = op >= OP_ENTER;

		if (UNLIKELY(depth == STEP_DEPTH_LIMIT ||
			     (!is_call && (op < OP_RESUME || op > OP_UNSEEN)))) {
			damaged = true;
			break;
		}

		const uint64_t id = is_call ? op - OP_ENTER : cursor_varint(&ops);
		const uint32_t function = id < functions ? (uint32_t)id : 0;

		steps[count++] = (struct step){ floor_ns, floor_ns, function, (uint16_t)depth,
						is_call ? STEP_ENTER : kinds[op] };
		stack[depth++] = (struct open_frame){ floor_ns, function };
	}
	decoder->ops = ops;
	decoder->times = times;
	decoder->time_ns = time_ns;
	decoder->stack.count = depth;
	if (damaged || ops.failed || times.failed)
		give_up_chunk(decoder);
	return count;
}

size_t call_decoder_read(struct call_decoder *decoder, struct step *steps, size_t room,
			 uint64_t floor_ns, uint64_t until_ns)
{
	for (;;) {
		decoder->values.size = 0;
		decoder->may_have_moved = false;
		if (decoder->reconciling && reconcile(decoder, steps, floor_ns))
			return 1;
		if (cursor_left(&decoder->ops)) {
			size_t count = decoder->time_ns >= floor_ns
					       ? decode_plain(decoder, steps, room, until_ns)
					       : 0;

			if (!count)
				count = decode(decoder, steps, MIN(room, CALL_DECODER_RUN),
					       floor_ns, until_ns);

			if (count || cursor_left(&decoder->ops))
				return count;
		}
		if (decoder->next_chunk == decoder->end_chunk ||
		    decoder->next_chunk->first_ns > until_ns)
			return 0;
		call_decoder_load(decoder, decoder->next_chunk++);
	}
}

size_t call_decoder_finish(struct call_decoder *decoder, struct step *steps, size_t room,
			   uint64_t time_ns)
{
	size_t count = 0;

	while (count < room && decoder->stack.count)
		steps[count++] = pop(decoder, STEP_STILL_OPEN, time_ns);
	return count;
}

void call_decoder_free(struct call_decoder *decoder)
{
	buffer_free(&decoder->payload);
	buffer_free(&decoder->values);
	free(decoder->stack.items);
	free(decoder->wanted.items);
}
