#include "source/sampler/singles.h"

#include <inttypes.h>

#include "source/sampler/data_watch.h"

struct schema singles_access_schema(bool has_data, bool has_registers)
{
	struct schema schema = { .name = "breakpoint",
				 .class = EVENT_SAMPLE,
				 .field_count = 2,
				 .fields = { { "address", FIELD_UNSIGNED, "hex" },
					     { "ip", FIELD_UNSIGNED, "hex" } } };

	if (has_data)
		schema.fields[schema.field_count++] = (struct field){ "data", FIELD_UNSIGNED, "" };
	if (has_registers)
		schema.fields[schema.field_count++] =
			(struct field){ "registers", FIELD_TEXT, "bare" };
	return schema;
}

static struct value registers_text(struct buffer *text, struct cursor registers)
{
	static const char *const names[] = { MACHINE_SAMPLED_NAMES };
	const bool has_values = cursor_unsigned(&registers, sizeof(uint64_t));

	text->size = 0;
	for (size_t i = 0; has_values && i < COUNT_OF(names); i++)
		buffer_printf(text, "%s%s=%#" PRIx64, i ? " " : "", names[i],
			      cursor_unsigned(&registers, sizeof(uint64_t)));
	return value_of_text(buffer_string(text));
}

static void describe_access(struct singles *singles, struct perf_sample *sample,
			    struct event *event)
{
	const bool has_data = cursor_left(&sample->raw);
	struct value *value = event->values;

	value++->number = has_data ? cursor_unsigned(&sample->raw, sizeof(uint64_t))
				   : sample->kind->attributes.bp_addr;
	value++->number = sample->ip;
	if (has_data)
		value++->number = cursor_unsigned(&sample->raw, sizeof(uint64_t));
	*value = registers_text(&singles->registers, sample->registers);
	singles->accesses++;
}

static void describe_tick(struct singles *singles, const struct perf_sample *sample,
			  struct event *event)
{
	const size_t cpu = (size_t)sample->cpu % CPU_LIMIT;
	uint64_t *last_ns = &ARRAY_RESERVE(singles->ticks_ns, cpu + 1)[cpu];

	event->values[SAMPLE_PERIOD].number = sample->period;
	event->values[SAMPLE_WEIGHT_NS].number =
		*last_ns ? sample->time_ns - MIN(sample->time_ns, *last_ns) : 0;
	*last_ns = sample->time_ns;
}

void singles_take(struct singles *singles, struct stacks *stacks, struct perf_sample *sample,
		  struct event *event)
{
	struct perf_kind *kind = sample->kind;
	const uint64_t fields = kind->attributes.sample_type;
	const bool is_access =
		kind->attributes.type == PERF_TYPE_BREAKPOINT || (fields & PERF_SAMPLE_RAW);

	if (!kind->schema) {
		struct schema schema =
			is_access ? singles_access_schema(fields & PERF_SAMPLE_RAW,
							  fields & PERF_SAMPLE_REGS_INTR)
				  : schema_sample;

		schema.name = kind->name;
		kind->schema = pipeline_keep_schema(stacks->pipeline, &schema);
	}
	event->schema = kind->schema;
	if (is_access)
		describe_access(singles, sample, event);
	else
		describe_tick(singles, sample, event);
	if (!(fields & PERF_SAMPLE_CALLCHAIN))
		*(sample->ip >> 63 ? &sample->stack.kernel_frames : &sample->stack.user_frames) =
			cursor_over(&sample->ip, sizeof(sample->ip));
	stacks_add_to(stacks, sample->pid, &sample->stack, event);
	pipeline_event(stacks->pipeline, event);
}

void singles_note_gap(struct singles *singles, int32_t cpu)
{
	if (cpu >= 0 && (size_t)cpu < singles->ticks_ns.capacity)
		singles->ticks_ns.items[cpu] = 0;
}

void singles_finish(struct singles *singles, struct pipeline *pipeline, uint64_t lost,
		    uint64_t now_ns)
{
	if (singles->counted > singles->accesses + lost) {
		const struct event loss = event_loss(
			0, now_ns, 0, singles->counted - singles->accesses - lost, "accesses",
			"they came before weft was ready, or inside a BPF program");

		pipeline_event(pipeline, &loss);
	}
	free(singles->ticks_ns.items);
	buffer_free(&singles->registers);
}
