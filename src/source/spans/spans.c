#include "source/spans/spans.h"

#include <weft.h>
#include <xxhash.h>

#include "event/labels.h"
#include "source/calls/read/step_output.h"

enum {
	BATCH_CELLS = 2048
};

struct span_site {
	enum weft_kind kind;
	uint32_t callee;   /* of a span that nests */
	uint32_t plain_op; /* that begins it, if it has no labels; or 0 */
	uint8_t traits;
	const struct schema *schema; /* of one that does not, or of an instant */
	uint32_t level, count;
	const char *target, *name;
	struct {
		enum weft_type type;
		const char *key;
	} labels[SPAN_LABEL_LIMIT];
	char description[];
};

void spans_open(struct nest_context *context, void *board, uint32_t board_bytes)
{
	context->board = board;
	context->board_bytes = board_bytes;
	context->serial = pipeline_serial(context->library->pipeline);
	context->library->counters.pipeline = context->library->pipeline;
	context->library->counters.source = "user";
}

/* A label of the same name takes precedence. */
static const char *own_name(const struct span_site *site, const char *prefixed)
{
	const char *name = prefixed + strlen("weft_");

	for (uint32_t i = 0; i < site->count; i++)
		if (strcmp(site->labels[i].key, name) == 0)
			return prefixed;
	return name;
}

static const struct schema *schema_for(struct pipeline *pipeline, const struct span_site *site,
				       const char *name)
{
	struct schema schema = { 0, name,
				 site->kind == WEFT_KIND_ASYNC ? EVENT_ASYNC : EVENT_MARK };

	if (site->kind == WEFT_KIND_ASYNC) {
		schema.fields[schema.field_count] = schema_async_end.fields[0];
		schema.fields[schema.field_count++].name = own_name(site, "weft_span");
	}
	for (uint32_t i = 0; i < site->count; i++)
		schema.fields[schema.field_count++] =
			label_field(site->labels[i].key, site->labels[i].type);
	schema.fields[schema.field_count++] =
		(struct field){ own_name(site, "weft_target"), FIELD_TEXT, "target" };
	schema.fields[schema.field_count++] =
		(struct field){ own_name(site, "weft_level"), FIELD_TEXT, "bare" };
	return pipeline_keep_schema(pipeline, &schema);
}

/* Returns false if it makes no sense. */
static bool parse(struct library *library, struct span_site *site, struct span_description head)
{
	struct cursor text =
		cursor_over(site->description + sizeof(head), head.bytes - sizeof(head));

	site->kind = head.kind;
	site->level = head.level;
	site->target = cursor_terminated(&text);
	site->name = cursor_terminated(&text);

	const char *file = cursor_terminated(&text);

	for (; cursor_left(&text) && site->count < SPAN_LABEL_LIMIT; site->count++) {
		site->labels[site->count].type = cursor_byte(&text);
		site->labels[site->count].key = cursor_terminated(&text);
	}
	if (text.failed || head.kind < WEFT_KIND_SCOPE || head.kind > WEFT_KIND_COUNTER ||
	    (head.kind == WEFT_KIND_COUNTER && !site->count))
		return false;

	SCOPED char *name = string_format(
		"%s%s", head.kind == WEFT_KIND_INSTANT ? INSTANT_PREFIX : SPAN_PREFIX, site->name);

	if (head.kind < WEFT_KIND_ASYNC)
		site->callee = library_add_named(
			library,
			&(struct function){ name, head.level, 0, FUNCTION_SPAN, .file = file,
					    head.line },
			site->target,
			TRAIT_SPAN | (head.kind == WEFT_KIND_SCOPE ? TRAIT_SCOPE : 0));
	else if (head.kind != WEFT_KIND_COUNTER)
		site->schema = schema_for(library->pipeline, site, name);
	if (site->callee && !site->count) {
		site->plain_op = OP_ENTER + library->callees.items[site->callee].store_id;
		site->traits = library->callees.items[site->callee].traits;
	}
	return head.kind >= WEFT_KIND_ASYNC || site->callee;
}

/* The program may change the board at any time, so only a copy is parsed. */
static const struct span_site *read_site(struct nest_context *context, uint32_t number)
{
	struct cursor board = cursor_over(context->board, context->board_bytes);
	struct span_description head = { 0 };

	cursor_take(&board, (uint64_t)number * SPAN_SITE_BYTES);
	if (cursor_left(&board) >= sizeof(head))
		memcpy(&head, board.at, sizeof(head));
	if (head.bytes <= sizeof(head) || head.bytes > cursor_left(&board) ||
	    head.bytes > (SPAN_LABEL_LIMIT + 4) * (SPAN_NAME_BYTES + 2))
		return NULL;

	struct span_site *site = memory_zeroed(1, sizeof(*site) + head.bytes);
	const uint64_t key =
		XXH3_64bits(memcpy(site->description, board.at, head.bytes), head.bytes);
	struct span_site *known = map_get(&context->library->span_sites, key);

	if (!known && parse(context->library, site, head))
		map_put(&context->library->span_sites, key, known = site);
	else
		free(site);
	if (known)
		ARRAY_RESERVE(context->sites, number + 1)[number] = known;
	return known;
}

/* A string that was cut ends with "...". The texts last until the next record. */
static bool take_labels(struct nester *nester, const struct span_site *site, struct value *values)
{
	struct cursor data = site->count ? data_cells_pop(&nester->data) : (struct cursor){ 0 };

	for (uint32_t i = 0; i < site->count; i++) {
		const uint64_t word = cursor_unsigned(&data, sizeof(word)), length = (uint32_t)word;
		const bool is_text = label_field("", site->labels[i].type).type == FIELD_TEXT;

		cursor_take(&data, RT_DATA_BYTES - sizeof(word));
		values[i] =
			is_text ? (struct value){ length,
						  (const char *)cursor_take(
							  &data, ROUND_UP(length, RT_DATA_BYTES))
							  .at }
				: (struct value){ word };
		if (is_text && word >> 32 && length >= 3 && !data.failed)
			memset((char *)values[i].text + length - 3, '.', 3);
		if (is_text && length > SPAN_STRING_BYTES)
			return false;
	}
	return !data.failed;
}

static void put_counter(struct nester *nester, const struct span_site *site,
			const struct value *values)
{
	SCOPED char *unit = NULL, *group = NULL;
	double value;

	memcpy(&value, &values[0].number, sizeof(value));
	for (uint32_t i = 1; i < site->count; i++) {
		char **text = site->labels[i].type == WEFT_TYPE_TRACK	 ? &group
			      : strcmp(site->labels[i].key, "unit") == 0 ? &unit
									 : NULL;

		if (text && !*text && values[i].text)
			*text = string_format("%.*s", (int)values[i].number, values[i].text);
	}
	series_put(&nester->shared->library->counters,
		   (struct series_owner){ "process", nester->out.encoder.tid,
					  group ? group : site->target },
		   nester->now_ns,
		   (struct series_point){ site->name, unit ? unit : "", "sample", value });
}

static void put_event(struct nester *nester, const struct span_site *site, uint64_t id,
		      const struct value *labels)
{
	struct event event = {
		site->schema, nester->now_ns, 0, nester->out.encoder.tid, EVENT_NO_CPU, 0,
		{ { id } }
	};
	struct value *at = mempcpy(event.values + (site->kind == WEFT_KIND_ASYNC), labels,
				   site->count * sizeof(*labels));

	at[0] = value_of_text(site->target);
	at[1] = value_of_text(level_name(site->level));
	if (site->kind == WEFT_KIND_ASYNC)
		pipeline_event(nester->shared->library->pipeline, &event);
	else
		step_output_put_instant(nester, &event);
}

static uint32_t begin(struct nester *nester, const struct span_site *site, uint64_t id)
{
	struct value labels[SPAN_LABEL_LIMIT];

	labels[0].number = 0; /* gcc cannot tell that every counter has one */
	if (!take_labels(nester, site, labels)) {
		nester->garbled++;
	} else if (site->kind == WEFT_KIND_COUNTER) {
		put_counter(nester, site, labels);
	} else if (!site->callee) {
		put_event(nester, site, id, labels);
	} else {
		nester->values.size = 0;
		for (uint32_t i = 0; i < site->count; i++)
			label_put(&nester->values, site->labels[i].key, site->labels[i].type,
				  labels[i]);
		return site->callee;
	}
	return 0;
}

const struct span_site *spans_site(struct nest_context *context, uint32_t note)
{
	const uint32_t index = note & SPAN_SITE_MASK;

	return index < context->sites.capacity && context->sites.items[index]
		       ? context->sites.items[index]
		       : read_site(context, index);
}

uint32_t spans_take(struct nester *nester, const struct span_site *site, uint32_t note,
		    uint64_t value)
{
	const uint64_t id = (uint64_t)nester->shared->serial << 32 | (uint32_t)value;

	if (!site) {
		nester->garbled++;
		return 0;
	}
	if (!(note & SPAN_ENDS))
		return begin(nester, site, id);
	if (site->kind == WEFT_KIND_ASYNC)
		pipeline_event(nester->shared->library->pipeline,
			       &(struct event){ &schema_async_end, nester->now_ns,
						.tid = nester->out.encoder.tid, EVENT_NO_CPU,
						.values = { { id } } });
	return site->callee;
}

size_t spans_take_plain(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
			uint64_t until_ns)
{
	struct call_encoder *encoder = &nester->out.encoder;
	const struct nest_context *context = nester->shared;
	size_t depth = nester->stack.frames.count;

	if (nester->filter || call_encoder_needs_chunk(encoder) || nester->too_deep ||
	    nester->spans_too_deep || nester->signal_depth)
		return 0;
	count = MIN(count, BATCH_CELLS);

	struct frame *const frames =
		ARRAY_RESERVE(nester->stack.frames, MIN(depth + count, context->max_depth));
	const uint64_t holder = depth ? frames[depth - 1].slot : ROOT_SLOT;
	/* How far below its holder a span's slot may lie, for settle_for_span() to have
	 * nothing to do. */
	const uint64_t reach = depth && (frames[depth - 1].traits & TRAIT_SWITCHES_STACK) ? 0
			       : holder == ROOT_SLOT && !nester->family->parked_by_area.count
				       ? UINT64_MAX
				       : PARKING_NEAR_BYTES;
	const struct tick_clock clock = *context->clock;
	const struct span_site *const *const sites = context->sites.items;
	const uint64_t site_count = context->sites.capacity,
		       offset_ns = (uint64_t)context->clock_offset_ns, deepest = context->max_depth;
	uint8_t *ops = buffer_reserve(&encoder->ops, count * VARINT_MAX_BYTES),
		*times = buffer_reserve(&encoder->times, count * VARINT_MAX_BYTES);
	uint64_t last_ns = encoder->last_ns, now_ns = nester->now_ns;
	size_t taken = 0;

	for (; taken < count; taken++) {
		const uint64_t high = __atomic_load_n(&cells[taken].high, __ATOMIC_ACQUIRE),
			       low = __atomic_load_n(&cells[taken].low, __ATOMIC_RELAXED);
		const uint32_t number = (uint32_t)(high >> 32) ^
					((uint32_t)lap << RT_LAP_SHIFT | RT_KIND_NOTE | SPAN_NOTE),
			       index = number & ~(uint32_t)SPAN_ENDS;
		const struct span_site *site = index < site_count ? sites[index] : NULL;
		const uint64_t time_ns = tick_clock_ns_from(&clock, clock.latest, low - offset_ns);

		if (!site || !site->plain_op || time_ns > until_ns ||
		    !tick_clock_is_near(&clock, low - offset_ns) ||
		    holder - cell_slot(low, high) - 1 >= reach ||
		    (number & SPAN_ENDS ? !depth || frames[depth - 1].callee != site->callee
					: depth >= deepest))
			break;
		now_ns = MAX(now_ns, time_ns);
		if (number & SPAN_ENDS)
			depth--;
		else
			frames[depth++] =
				(struct frame){ holder,	      0,     now_ns,	 site->callee,
						site->traits, false, ENDING_SEEN };
		ops = varint_write(ops, number & SPAN_ENDS ? OP_RETURN : site->plain_op);
		times = varint_write(times, now_ns - last_ns);
		last_ns = now_ns;
	}
	buffer_commit(&encoder->ops, ops);
	buffer_commit(&encoder->times, times);
	encoder->steps += (uint32_t)taken;
	encoder->last_ns = last_ns;
	nester->now_ns = now_ns;
	nester->stack.frames.count = depth;
	return taken;
}

void spans_tell_unplaced(const struct nest_context *context, uint32_t tid, const char *reason)
{
	uint64_t *count = &context->board->unplaced;

	if (__atomic_load_n(count, __ATOMIC_RELAXED)) {
		const struct event loss = event_loss(
			tid, context->clock->latest.ns, 0,
			__atomic_exchange_n(count, 0, __ATOMIC_SEQ_CST), "spans", reason);

		pipeline_event(context->library->pipeline, &loss);
	}
}
