#include "unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "export/exports.h"
#include "pipeline/backlog.h"
#include "pipeline/call_encoder.h"
#include "pipeline/extent_notes.h"
#include "query/call_scan.h"
#include "store/event_codec.h"
#include "store/names.h"
#include "view/views.h"

enum {
	TID = 7
};

static void put_calls(struct call_encoder *encoder)
{
	encoder->tid = TID;
	call_encoder_begin(encoder, NULL, 1000);
	call_encoder_put(encoder, OP_ENTER + 1, 0, 1000);
	call_encoder_put(encoder, OP_ENTER + 2, 0, 2000);
	call_encoder_put(encoder, OP_RETURN, 0, 5000);
	call_encoder_put(encoder, OP_RETURN, 0, 9000);
}

static struct pipeline *begin_recording(const struct scratch_file *file)
{
	struct pipeline *pipeline;
	struct error error;

	assert_int_equal(pipeline_create_file(file->path, &pipeline, &error), 0);
	pipeline_module(pipeline, &(struct module){ "/bin/x", "" });
	pipeline_function(pipeline, &(struct function){ .name = "outer", .module = 1 });
	pipeline_function(pipeline, &(struct function){ .name = "", .module = 1, .address = 0x40 });
	return pipeline;
}

static void show(const struct scratch_file *file, int fd, struct step_rules rules,
		 void (*view)(struct reading *, const void *))
{
	struct output output = { .fd = fd };
	struct reading reading = { .rules = rules, .output = &output };
	struct error error;

	assert_int_equal(store_reader_open(file->path, &reading.reader, &error), 0);
	labels_init(&reading.labels, store_reader_catalog(reading.reader), NULL, NAME_SIMPLE);
	view(&reading, view == view_replay   ? (const void *)&REPLAY_DEFAULTS
		       : view == view_report ? (const void *)&REPORT_DEFAULTS
		       : view == view_graph  ? (const void *)&GRAPH_DEFAULTS
					     : (const void *)&(struct flame_options){ 0 });
	assert_int_equal(output_finish(&output), 0);
	loss_totals_free(&reading.losses);
	labels_free(&reading.labels);
	store_reader_close(reading.reader);
}

static void check_view(const struct scratch_file *file, struct step_rules rules,
		       void (*view)(struct reading *, const void *), const char *ending)
{
	const struct scratch_file shown = scratch_file();
	struct buffer text = { 0 };

	show(file, shown.fd, rules, view);
	assert_int_equal(file_load(&text, "%s", shown.path), 0);
	assert_string_equal(buffer_string(&text) + text.size - MIN(text.size, strlen(ending)),
			    ending);
	buffer_free(&text);
	close(shown.fd);
}

TEST(planted_times_come_back_and_unknown_chunks_are_skipped)
{
	const struct scratch_file file = scratch_file();
	struct pipeline *pipeline = begin_recording(&file);
	struct call_encoder encoder = { 0 };
	struct error error;

	put_calls(&encoder);
	pipeline_chunk(pipeline, (struct chunk_header){ .kind = 999, .tid = TID }, &encoder.times,
		       NULL);
	call_encoder_flush(&encoder, pipeline);
	call_encoder_free(&encoder);
	pipeline_event(pipeline,
		       &(struct event){ &schema_schedule, 3000, 500, TID, 0, 0, { { 1, NULL } } });
	assert_int_equal(pipeline_finish(pipeline, &error), 0);
	check_view(&file, (struct step_rules){ 0 }, view_report,
		   "    8.000 us    5.000 us           1  outer\n"
		   "    3.000 us    2.500 us           1  x+0x40\n"
		   "    0.500 us    0.500 us           1  linux:schedule\n");
	check_view(&file, (struct step_rules){ .shortest_ns = 3000 }, view_replay,
		   "            [     7] | outer() {\n"
		   "   3.000 us [     7] |   x+0x40();\n"
		   "   8.000 us [     7] | } /* outer */\n");
	check_view(&file, (struct step_rules){ .from_ns = 4000, .to_ns = 6000 }, view_report,
		   "    2.000 us    1.000 us           0  outer\n"
		   "    1.000 us    1.000 us           0  x+0x40\n");
	close(file.fd);
}

static void mutate(struct buffer *bytes, uint64_t *seed)
{
	while (next_random(seed) % 2)
		bytes->data[next_random(seed) % bytes->size] =
			(uint8_t)(next_random(seed) % 2 ? next_random(seed) % 12
							: next_random(seed));
}

/* Checksums catch accidents. These chunks have good checksums and bad contents. */
TEST(no_view_fails_on_malformed_chunks)
{
	void (*const views[])(struct reading *,
			      const void *) = { view_graph,	 chrome_export, flame_export,
						graphviz_export, view_replay,	view_report,
						view_info,	 view_patches,	perfetto_export };
	const int sink = open("/dev/null", O_WRONLY);
	uint64_t seed = 4;

	for (int round = 0; round < 1500; round++) {
		const struct scratch_file file = scratch_file();
		struct pipeline *pipeline = begin_recording(&file);
		const struct event loss = event_loss(TID, 2500, 0, 3, "calls", "planted");
		struct buffer names = { 0 }, events = { 0 };
		struct call_encoder encoder = { 0 };
		struct error error;

		names_put_schema(&names, 1, &schema_schedule);
		names_put_schema(&names, 2, &schema_loss);
		names_put_function(&names, 5, &(struct function){ .name = "far", .module = 1 });
		names_put_tally(&names, &(struct patch_tally){ 1, 2, 2, 0 });
		names_put_skip(&names,
			       &(struct patch_skip){ { .name = "f", .module = 1 }, "reason" });
		event_encode(&events, &loss, 2, 0);
		event_encode(
			&events,
			&(struct event){ &schema_schedule, 3000, 500, TID, 0, 0, { { 1, NULL } } },
			1, 2500);
		put_calls(&encoder);
		mutate(&names, &seed);
		mutate(&events, &seed);
		mutate(&encoder.ops, &seed);
		mutate(&encoder.times, &seed);
		pipeline_chunk(pipeline, (struct chunk_header){ .kind = CHUNK_NAMES }, &names,
			       NULL);
		for (uint16_t class = 0; class < 6; class += 2)
			pipeline_chunk(pipeline,
				       (struct chunk_header){
					       .kind = CHUNK_EVENTS, .class = class, .tid = TID },
				       &events, NULL);
		call_encoder_flush(&encoder, pipeline);
		assert_int_equal(pipeline_finish(pipeline, &error), 0);
		for (size_t i = 0; i < COUNT_OF(views); i++)
			show(&file, sink, (struct step_rules){ .depth = (uint32_t)round % 3 },
			     views[i]);
		call_encoder_free(&encoder);
		buffer_free(&names);
		buffer_free(&events);
		close(file.fd);
	}
	close(sink);
}

static bool hold(void *backlog, const struct chunk_header *header, const struct buffer *chunk)
{
	return backlog_hold(backlog, header, chunk);
}

/* The recorder reads the clock first, and the rings after that. */
static void a_saved_window_covers_calls_that_are_ahead_of_the_clock(void **state)
{
	const struct scratch_file file = scratch_file();
	struct pipeline *pipeline = begin_recording(&file);
	struct backlog *backlog = backlog_create(pipeline, SIZE_MAX);
	struct call_encoder encoder = { 0 };
	struct error error;

	(void)state;
	store_writer_hold(pipeline_file(pipeline), hold, backlog);
	put_calls(&encoder);
	call_encoder_flush(&encoder, pipeline);
	assert_int_equal(backlog_save(backlog, 500, 3000).to_ns, 9000);
	assert_int_equal(backlog_save(backlog, 20000, 30000).to_ns, 30000);
	store_writer_hold(pipeline_file(pipeline), NULL, NULL);
	backlog_destroy(backlog);
	call_encoder_free(&encoder);
	assert_int_equal(pipeline_finish(pipeline, &error), 0);
	close(file.fd);
}

static void a_call_within_one_tick_of_a_rotation_counts_in_the_new_file(void **state)
{
	const struct scratch_file file = scratch_file();
	struct pipeline *pipeline = begin_recording(&file);
	struct call_encoder encoder = { .tid = TID };
	struct store_reader *reader;
	const struct whole_call *calls;
	struct error error;
	size_t task_count;

	(void)state;
	extent_write_window(pipeline, 0, &(struct kept_span){ 900, 2000, "one file of --rotate" });
	call_encoder_begin(&encoder, NULL, 1000);
	call_encoder_open_frame(&encoder, 1, 1000);
	call_encoder_put(&encoder, OP_RETURN, 0, 1000);
	call_encoder_flush(&encoder, pipeline);
	call_encoder_free(&encoder);
	assert_int_equal(pipeline_finish(pipeline, &error), 0);
	assert_int_equal(store_reader_open(file.path, &reader, &error), 0);

	const struct call_query query = { .to_ns = UINT64_MAX,
					  .openings =
						  call_openings_in(store_reader_catalog(reader)) };
	struct call_scan *scan = call_scan_open(reader, store_reader_tasks(reader, &task_count),
						CALLS_OF_PROGRAM, &query);

	assert_int_equal(call_scan_next(scan, &calls), 1);
	assert_int_equal(calls->closing, STEP_RETURN);
	call_scan_close(scan);
	store_reader_close(reader);
	close(file.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(planted_times_come_back_and_unknown_chunks_are_skipped),
		cmocka_unit_test(no_view_fails_on_malformed_chunks),
		cmocka_unit_test(a_saved_window_covers_calls_that_are_ahead_of_the_clock),
		cmocka_unit_test(a_call_within_one_tick_of_a_rotation_counts_in_the_new_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
