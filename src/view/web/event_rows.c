#include "view/web/event_rows.h"

#include <xxhash.h>

#include "base/text.h"
#include "event/request.h"
#include "store/event_scan.h"

enum {
	OVERLAP_ROWS = 8,
	COUNTER_LIMIT = 300,
	SAMPLED_DEPTH = OUTLINE_ROW_LIMIT
};

struct finding {
	struct task_rows *rows;
	const struct catalog *catalog;
	/* The frames that the latest samples have had in common, outermost first. */
	struct block sampled[SAMPLED_DEPTH];
	size_t depth;
	uint64_t sampled_ns;
};

/* Takes the text. */
static uint32_t id_of_text(struct task_rows *rows, char *text)
{
	const uint64_t hash = XXH3_64bits(text, strlen(text));

	if (map_get(&rows->texts_by_hash, hash)) {
		free(text);
	} else {
		ARRAY_PUSH(rows->texts, text);
		map_put(&rows->texts_by_hash, hash, (void *)rows->texts.count);
	}
	return (uint32_t)(uintptr_t)map_get(&rows->texts_by_hash, hash) - 1;
}

static uint64_t row_end_ns(const struct outline *lane, size_t index)
{
	const struct outline_row *row = index < lane->rows.count ? &lane->rows.items[index] : NULL;

	return row && row->count ? row->items[row->count - 1].end_ns : 0;
}

/* For what overlaps. The short ones share the first row. In a crowd, a start may be cut off. */
static void add_overlapping(struct outline *lane, uint64_t start_ns, uint64_t end_ns, uint32_t id)
{
	size_t row = end_ns - start_ns > lane->resolution_ns;

	if (start_ns > lane->to_ns || end_ns < lane->from_ns)
		return;
	while (row && row < OVERLAP_ROWS && row_end_ns(lane, row) > start_ns)
		row++;

	const uint64_t free_ns = MAX(start_ns, row_end_ns(lane, row));

	outline_add(lane, row,
		    (struct block){ free_ns, MAX(end_ns, free_ns), 1, end_ns - start_ns, id });
}

static uint32_t id_of_schema(const struct finding *finding, const struct event *event)
{
	return (uint32_t)finding->catalog->functions.count + event->schema->id;
}

static void add_request(struct finding *finding, const struct event *event)
{
	if (event_is_request(event))
		add_overlapping(&finding->rows->lanes[event->schema->class == EVENT_REQUEST
							      ? LANE_REQUESTS
							      : LANE_UPSTREAMS],
				request_start_ns(event), request_end_ns(event),
				id_of_schema(finding, event));
}

static void add_disk_request(struct finding *finding, const struct event *event)
{
	if (!event_is(event, &schema_disk_request))
		return;

	SCOPED char *disk = value_escaped(event->values[DISK_DEVICE]),
		    *operation = value_escaped(event->values[DISK_OPERATION]);

	add_overlapping(&finding->rows->lanes[LANE_DISKS],
			event->time_ns - MIN(event->values[DISK_TOTAL_NS].number, event->time_ns),
			event->time_ns,
			id_of_text(finding->rows, string_format("%s %s", disk, operation)));
}

static void add_loss(struct finding *finding, const struct event *event)
{
	if (event_is(event, &schema_loss))
		add_overlapping(&finding->rows->lanes[LANE_LOSSES], event->time_ns,
				event->time_ns + event->values[LOSS_SPREAD_NS].number,
				id_of_text(finding->rows, loss_describe(event)));
}

static void add_mark(struct finding *finding, const struct event *event)
{
	add_overlapping(&finding->rows->lanes[LANE_MARKS], event->time_ns, event->time_ns,
			id_of_schema(finding, event));
}

static void end_sampled(struct finding *finding, size_t depth)
{
	while (finding->depth > depth) {
		struct block *block = &finding->sampled[--finding->depth];

		block->end_ns = finding->sampled_ns;
		block->longest_ns = block->end_ns - block->start_ns;
		outline_add(&finding->rows->lanes[LANE_SAMPLES], finding->depth, *block);
	}
}

/* A function has an id for each of its lines. */
static bool is_same_function(const struct catalog *catalog, uint32_t one, uint32_t other)
{
	const struct function *a = &catalog->functions.items[one],
			      *b = &catalog->functions.items[other];

	return one == other || (a->address == b->address && strcmp(a->name, b->name) == 0);
}

/* A sample of the CPU stands for the time before it, and one of a wait for the time after. */
static void add_sample(struct finding *finding, const struct event *event)
{
	uint32_t ids[STACK_FRAME_LIMIT];

	if (!event_is(event, &schema_sample))
		return;

	const size_t count = stack_functions(event->stack, finding->catalog, ids);
	const uint64_t ns = MIN(event->values[SAMPLE_WEIGHT_NS].number, event->time_ns),
		       end_ns = event->time_ns + (event->values[SAMPLE_PERIOD].number ? 0 : ns),
		       start_ns = MAX(end_ns - ns, finding->sampled_ns);
	size_t same = 0;

	while (start_ns - finding->sampled_ns <= MAX(ns, finding->rows->lanes->resolution_ns) &&
	       same < MIN(count, finding->depth) &&
	       is_same_function(finding->catalog, finding->sampled[same].id, ids[count - 1 - same]))
		same++;
	end_sampled(finding, same);
	for (; finding->depth < MIN(count, SAMPLED_DEPTH); finding->depth++)
		finding->sampled[finding->depth] = (struct block){
			.start_ns = start_ns, .count = 1, .id = ids[count - 1 - finding->depth]
		};
	finding->sampled_ns = MAX(start_ns, end_ns);
}

/* Returns NULL past the limit. */
static struct counter_row *counter_of(struct task_rows *rows, const struct event *event)
{
	const struct value group = event->values[COUNTER_GROUP];
	const uint64_t key = XXH3_64bits_withSeed(group.text, group.number,
						  event->values[COUNTER_INSTANCE].number << 16 ^
							  event->schema->id);
	struct counter_row *row = map_get(&rows->counters_by_key, key);

	if (row || rows->counters.count == COUNTER_LIMIT)
		return row;

	SCOPED char *owner = value_escaped(group);

	row = map_ensure(&rows->counters_by_key, key, sizeof(*row));
	row->title = string_format("%s%s%s", event->schema->name, owner[0] ? ", " : "", owner);
	row->unit = value_escaped(event->values[COUNTER_UNIT]);
	ARRAY_PUSH(rows->counters, row);
	return row;
}

/* It keeps one point on each side of the time, for the line to go to. */
static void add_point(struct finding *finding, const struct event *event)
{
	const struct outline *lane = finding->rows->lanes;
	struct counter_row *row =
		event_is(event, &schema_counter) ? counter_of(finding->rows, event) : NULL;
	const int64_t value = (int64_t)event->values[COUNTER_VALUE].number;

	if (!row)
		return;
	if (event->time_ns < lane->from_ns)
		row->points.count = 0;

	if (row->points.count) {
		struct counter_point *last = &row->points.items[row->points.count - 1];

		if (last->time_ns > lane->to_ns)
			return;
		if (event->time_ns - last->time_ns < lane->resolution_ns) {
			*last = (struct counter_point){ last->time_ns, MIN(last->least, value),
							MAX(last->most, value) };
			return;
		}
	}
	ARRAY_PUSH(row->points, (struct counter_point){ event->time_ns, value, value });
}

static const struct {
	enum event_class class;
	enum {
		NEAR,
		UNTIL_END, /* it is told when it ends */
		FROM_START
	} reach;
	void (*add)(struct finding *finding, const struct event *event);
} classes[] = {
	{ EVENT_LOSS, FROM_START, add_loss },
	{ EVENT_REQUEST, UNTIL_END, add_request },
	{ EVENT_UPSTREAM, UNTIL_END, add_request },
	{ EVENT_DISK, UNTIL_END, add_disk_request },
	{ EVENT_SAMPLE, NEAR, add_sample },
	{ EVENT_COUNTER, NEAR, add_point },
	{ EVENT_MARK, NEAR, add_mark },
};

void event_rows_find(struct task_rows *rows, struct store_reader *reader,
		     const struct task_chunks *chunks)
{
	struct finding finding = { rows, store_reader_catalog(reader) };
	const char *role = catalog_property(finding.catalog, "samples.role");

	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		struct event_scan scan = { chunk_range_around(
			chunk_range_of(chunks, CHUNK_EVENTS, classes[i].class),
			classes[i].reach == FROM_START ? 0 : rows->lanes->from_ns,
			classes[i].reach == UNTIL_END ? UINT64_MAX : rows->lanes->to_ns) };

		if (classes[i].class == EVENT_SAMPLE && role && strcmp(role, "time") != 0)
			continue;
		while (event_scan_next(&scan, reader))
			classes[i].add(&finding, &scan.event);
		event_scan_free(&scan);
	}
	end_sampled(&finding, 0);
}

void task_rows_free(struct task_rows *rows)
{
	for (enum lane_kind lane = 0; lane < LANE_COUNT; lane++)
		outline_free(&rows->lanes[lane]);
	ARRAY_EACH(row, rows->counters) {
		free((*row)->title);
		free((*row)->unit);
		free((*row)->points.items);
	}
	ARRAY_EACH(text, rows->texts)
		free(*text);
	map_free(&rows->counters_by_key, free);
	map_free(&rows->texts_by_hash, NULL);
	free(rows->counters.items);
	free(rows->texts.items);
}
