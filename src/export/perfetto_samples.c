/* Stack samples. A function's record is one frame, and each id is one more than that in the
 * recording. */
#include <xxhash.h>

#include "base/text.h"
#include "event/stack.h"
#include "export/perfetto_fields.h"
#include "export/perfetto_tracks.h"
#include "export/protobuf.h"
#include "query/event_walk.h"

struct samples {
	struct reading *reading;
	struct buffer *out;
	uint64_t boot_offset_ns, path_parts;
	struct map modules, functions, stacks;
	struct map totals; /* of the periods so far, by CPU */
};

static void intern_text(struct buffer *out, uint32_t field, uint64_t id, const char *text)
{
	PROTO_MESSAGE(out, field) {
		proto_number(out, INTERNED_ID, id);
		proto_string(out, INTERNED_TEXT, text);
	}
}

static void put_build_id(struct buffer *out, uint32_t field, const char *hex)
{
	SCOPED struct buffer bytes = { 0 };

	for (; hex[0] && hex[1]; hex += 2)
		buffer_put_byte(&bytes, (uint8_t)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16));
	proto_bytes(out, field, bytes.data, bytes.size);
}

/* Perfetto finds a frame's line by its address, so each line of a function needs its own. */
static uint64_t address_of(const struct function *function, uint32_t id)
{
	return function->flags & FUNCTION_AT_LINE ? (uint64_t)id << 32 | (uint32_t)function->address
						  : function->address;
}

static void intern_module(struct samples *samples, uint64_t id)
{
	const struct module *module = catalog_module(samples->reading->labels.catalog, id);
	SCOPED char *path = text_escaped(module->path);
	const uint64_t first = samples->path_parts + 1;

	for (char *rest = path, *part; (part = strsep(&rest, "/"));)
		if (part[0])
			intern_text(samples->out, INTERNED_PATH_PART, ++samples->path_parts, part);
	PROTO_MESSAGE(samples->out, INTERNED_BUILD_ID) {
		proto_number(samples->out, INTERNED_ID, id + 1);
		put_build_id(samples->out, INTERNED_TEXT, module->build_id);
	}
	PROTO_MESSAGE(samples->out, INTERNED_MAPPING) {
		proto_number(samples->out, INTERNED_ID, id + 1);
		proto_number(samples->out, MAPPING_BUILD_ID, id + 1);
		for (uint64_t part = first; part <= samples->path_parts; part++)
			proto_number(samples->out, MAPPING_PATH_PART, part);
	}
	map_put(&samples->modules, id, samples);
}

static void intern_function(struct samples *samples, uint32_t id)
{
	const struct function *function = &samples->reading->labels.catalog->functions.items[id];

	if (!map_get(&samples->modules, function->module))
		intern_module(samples, function->module);
	intern_text(samples->out, INTERNED_FUNCTION_NAME, id + 1,
		    labels_function(&samples->reading->labels, id)->text);
	PROTO_MESSAGE(samples->out, INTERNED_FRAME) {
		proto_number(samples->out, INTERNED_ID, id + 1);
		proto_number(samples->out, FRAME_NAME, id + 1);
		proto_number(samples->out, FRAME_MAPPING, (uint64_t)function->module + 1);
		proto_number(samples->out, FRAME_ADDRESS, address_of(function, id));
	}
	map_put(&samples->functions, id, samples);
}

static uint64_t intern_stack(struct samples *samples, const uint32_t *ids, size_t count)
{
	const uint64_t hash = XXH3_64bits(ids, count * sizeof(*ids));
	uint64_t id = (uintptr_t)map_get(&samples->stacks, hash);

	if (id)
		return id;
	id = samples->stacks.count + 1;
	map_put(&samples->stacks, hash, (void *)(uintptr_t)id);
	PROTO_MESSAGE(samples->out, PACKET_INTERNED_DATA) {
		for (size_t i = 0; i < count; i++)
			if (!map_get(&samples->functions, ids[i]))
				intern_function(samples, ids[i]);
		PROTO_MESSAGE(samples->out, INTERNED_CALLSTACK) {
			proto_number(samples->out, INTERNED_ID, id);
			while (count-- > 0)
				proto_number(samples->out, CALLSTACK_FRAME, ids[count] + 1);
		}
	}
	return id;
}

static void visit(void *context, const struct task *task, const struct event *event)
{
	struct samples *samples = context;
	const struct catalog *catalog = samples->reading->labels.catalog;
	struct buffer *out = samples->out;
	uint32_t ids[STACK_FRAME_LIMIT];
	const size_t count = stack_functions(event->stack, catalog, ids);

	if (!count || !perfetto_has_own_track(event))
		return;

	const uint64_t cpu = catalog_cpu(catalog, task->tid, (uint64_t)MAX(event->cpu, 0));
	const uint64_t total =
		(uintptr_t)map_get(&samples->totals, cpu) + event->values[SAMPLE_PERIOD].number;
	const bool is_kernel = catalog->functions.items[ids[0]].flags & FUNCTION_KERNEL;

	PROTO_MESSAGE(out, TRACE_PACKET) {
		proto_number(out, PACKET_TIMESTAMP, event->time_ns + samples->boot_offset_ns);
		proto_number(out, PACKET_SEQUENCE, SEQUENCE_OF_SAMPLES);
		proto_number(out, PACKET_FLAGS,
			     FLAG_NEEDS_STATE | (samples->stacks.count ? 0 : FLAG_STATE_CLEARED));

		const uint64_t stack = intern_stack(samples, ids, count);

		PROTO_MESSAGE(out, PACKET_PERF_SAMPLE) {
			proto_number(out, SAMPLE_CPU, cpu);
			proto_number(out, SAMPLE_PID, task->pid);
			proto_number(out, SAMPLE_TID, task->tid);
			proto_number(out, SAMPLE_CALLSTACK, stack);
			proto_number(out, SAMPLE_TOTAL, total);
			proto_number(out, SAMPLE_MODE, is_kernel ? MODE_KERNEL : MODE_USER);
		}
	}
	map_put(&samples->totals, cpu, (void *)(uintptr_t)MAX(total, 1));
	output_step(samples->reading->output);
}

static void put_line(struct samples *samples, uint32_t id)
{
	const struct labels *labels = &samples->reading->labels;
	const struct function *function = &labels->catalog->functions.items[id];
	const struct module *module = catalog_module(labels->catalog, function->module);
	SCOPED char *path = text_escaped(module->path), *file = text_escaped(function->file);
	struct buffer *out = samples->out;

	PROTO_MESSAGE(out, TRACE_PACKET)
		PROTO_MESSAGE(out, PACKET_MODULE_SYMBOLS) {
			proto_string(out, SYMBOLS_PATH, path);
			put_build_id(out, SYMBOLS_BUILD_ID, module->build_id);
			PROTO_MESSAGE(out, SYMBOLS_OF_ADDRESS) {
				proto_number(out, ADDRESS_VALUE, address_of(function, id));
				PROTO_MESSAGE(out, ADDRESS_LINE) {
					proto_string(out, LINE_FUNCTION,
						     labels_function(labels, id)->text);
					proto_string(out, LINE_FILE, file);
					proto_number(out, LINE_NUMBER, function->line);
				}
			}
		}
	output_step(samples->reading->output);
}

void perfetto_put_samples(struct reading *reading, uint64_t boot_offset_ns)
{
	struct samples samples = { reading, &reading->output->text, boot_offset_ns };

	event_walk(reading, 1U << EVENT_SAMPLE, visit, &samples);
	for (uint32_t id = 1; id < reading->labels.catalog->functions.count; id++)
		if ((reading->labels.catalog->functions.items[id].flags & FUNCTION_AT_LINE) &&
		    map_get(&samples.functions, id))
			put_line(&samples, id);
	map_free(&samples.modules, NULL);
	map_free(&samples.functions, NULL);
	map_free(&samples.stacks, NULL);
	map_free(&samples.totals, NULL);
}
