/* A row of blocks is a flat list: the start, end, name and count of each. */
#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "base/work.h"
#include "store/chunk_range.h"
#include "view/web/event_rows.h"
#include "view/web/frame_rows.h"
#include "view/web/questions.h"

struct drawing {
	struct reading *reading;
	struct outline empty; /* it has the time and the resolution */
	ARRAY(const struct task_chunks *) tasks;
	struct task_rows *rows; /* by task */
	struct map places;	/* of the names, by their addresses; plus one */
	struct buffer names;
	size_t name_count;
};

static void find_rows(void *context, size_t job, size_t worker)
{
	const struct drawing *drawing = context;
	struct store_reader *reader = store_reader_split(drawing->reading->reader);
	struct task_rows *rows = &drawing->rows[job];

	(void)worker;
	for (enum lane_kind lane = 0; lane < LANE_COUNT; lane++)
		rows->lanes[lane] = drawing->empty;
	frame_rows_find(&rows->lanes[LANE_FRAMES], reader, drawing->tasks.items[job]);
	event_rows_find(rows, reader, drawing->tasks.items[job]);
	store_reader_rejoin(NULL, reader);

	const struct chunk_range waits =
		chunk_range_of(drawing->tasks.items[job], CHUNK_EVENTS, EVENT_SCHED);

	/* An empty row of states says that it ran all the time. */
	if ((rows->has_states = waits.first < waits.end))
		outline_row_at(&rows->lanes[LANE_FRAMES], 0);
}

static const char *name_of(const struct drawing *drawing, const struct task_rows *rows,
			   enum lane_kind lane, bool is_state, uint32_t id)
{
	static const char *const states[OUTLINE_STATE_COUNT] = { "sleeping", "uninterruptible",
								 "runnable" };
	const struct catalog *catalog = drawing->reading->labels.catalog;

	if (is_state)
		return states[id];
	if (lane_has_texts(lane))
		return rows->texts.items[id];
	if (id < catalog->functions.count)
		return labels_function(&drawing->reading->labels, id)->text;

	const char *name = catalog->schemas.items[id - catalog->functions.count].name;

	return name ? name : "";
}

static size_t place_of(struct drawing *drawing, const char *name)
{
	const size_t place = (size_t)map_get(&drawing->places, (uintptr_t)name);

	if (place)
		return place - 1;
	text_json_after(&drawing->names, drawing->name_count ? "," : "", name);
	map_put(&drawing->places, (uintptr_t)name, (void *)++drawing->name_count);
	return drawing->name_count - 1;
}

static void put_comma(struct buffer *out)
{
	if (out->data[out->size - 1] != '[')
		buffer_put_byte(out, ',');
}

static void put_lane(struct drawing *drawing, const struct task_rows *rows, enum lane_kind lane)
{
	static const char *const kinds[LANE_COUNT] = { "loss", "request", "frame", "upstream",
						       "disk", "mark",	  "sample" };
	struct buffer *out = &drawing->reading->output->text;

	ARRAY_EACH(row, rows->lanes[lane].rows) {
		const bool is_state = lane == LANE_FRAMES && row == rows->lanes[lane].rows.items;

		if (!row->count && !(is_state && rows->has_states))
			continue;
		put_comma(out);
		buffer_printf(out, "{\"kind\":\"%s\",\"blocks\":[",
			      is_state ? "state" : kinds[lane]);
		ARRAY_EACH(block, *row) {
			const int64_t numbers[] = { since_start(drawing->reading, block->start_ns),
						    since_start(drawing->reading, block->end_ns),
						    (int64_t)place_of(drawing,
								      name_of(drawing, rows, lane,
									      is_state, block->id)),
						    (int64_t)block->count };

			for (size_t i = 0; i < COUNT_OF(numbers); i++) {
				put_comma(out);
				number_put_signed(out, numbers[i]);
			}
		}
		buffer_put_text(out, "]}");
	}
}

static void put_counter(struct buffer *out, const struct reading *reading,
			const struct counter_row *row)
{
	put_comma(out);
	text_json_after(out, "{\"title\":", row->title);
	text_json_after(out, ",\"unit\":", row->unit);
	buffer_put_text(out, ",\"points\":[");
	ARRAY_EACH(point, row->points) {
		put_comma(out);
		buffer_printf(out, "[%" PRId64 ",%.10g,%.10g]",
			      since_start(reading, point->time_ns), (double)point->least / 1000,
			      (double)point->most / 1000);
	}
	buffer_put_text(out, "]}");
}

static void put_track(void *context, size_t job)
{
	struct drawing *drawing = context;
	struct buffer *out = &drawing->reading->output->text;
	struct task_rows *rows = &drawing->rows[job];

	put_comma(out);
	buffer_printf(out, "{\"tid\":%" PRIu32 ",\"rows\":[", drawing->tasks.items[job]->task->tid);
	for (enum lane_kind lane = 0; lane < LANE_COUNT; lane++)
		put_lane(drawing, rows, lane);
	buffer_put_text(out, "],\"counters\":[");
	ARRAY_EACH(row, rows->counters)
		put_counter(out, drawing->reading, *row);
	buffer_put_text(out, "]}");
	ARRAY_EACH(text, rows->texts)
		map_remove(&drawing->places, (uintptr_t)*text);
	task_rows_free(rows);
}

int answer_timeline(struct reading *reading, const struct question *question, struct error *error)
{
	struct buffer *out = &reading->output->text;
	struct drawing drawing = { reading };

	if (question->to_ns <= question->from_ns || !question->columns)
		return error_set(error, EINVAL, "a timeline needs a range of time and a width");
	outline_init(&drawing.empty, question->from_ns, question->to_ns, question->columns);
	ARRAY_EACH(chunks, reading_tasks(reading))
		if (map_get(&question->tids, chunks->task->tid))
			ARRAY_PUSH(drawing.tasks, chunks);
	drawing.rows = memory_zeroed(drawing.tasks.count, sizeof(*drawing.rows));
	buffer_printf(out, "{\"from\":%" PRId64 ",\"to\":%" PRId64 ",\"tracks\":[",
		      since_start(reading, question->from_ns),
		      since_start(reading, question->to_ns));
	work_run(&(struct work){ drawing.tasks.count, &drawing, find_rows, put_track });
	buffer_printf(out, "],\"names\":[%s]}", buffer_string(&drawing.names));
	buffer_free(&drawing.names);
	map_free(&drawing.places, NULL);
	free(drawing.rows);
	free(drawing.tasks.items);
	return 0;
}
