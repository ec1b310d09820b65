/* Records that only hardware makes, laid out as perf_event_open(2) says. */
#include "unit.h"

#include <unistd.h>

#include "kernel/perf_counts.h"
#include "source/sampler/events.h"
#include "view/views.h"

TEST(every_read_format_is_parsed)
{
	for (uint64_t format = 0; format < 2 * PERF_FORMAT_LOST; format++) {
		const bool is_group = format & PERF_FORMAT_GROUP;
		uint64_t words[16] = { is_group ? 2 : 100 }, *at = words + 1;
		struct perf_counts counts;

		if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
			*at++ = 40;
		if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
			*at++ = 10;
		for (uint64_t i = 0; i <= is_group; i++) {
			if (is_group)
				*at++ = 100 + i;
			if (format & PERF_FORMAT_ID)
				*at++ = 200 + i;
			if (format & PERF_FORMAT_LOST)
				*at++ = 300 + i;
		}

		struct cursor bytes = cursor_over(words, (size_t)(at - words) * sizeof(*at));

		perf_counts_parse(&counts, &bytes, format);
		assert_true(!bytes.failed && !cursor_left(&bytes) && counts.count == 1U + is_group);
		assert_int_equal(counts.enabled_ns,
				 format & PERF_FORMAT_TOTAL_TIME_ENABLED ? 40 : 0);
		assert_int_equal(counts.running_ns,
				 format & PERF_FORMAT_TOTAL_TIME_RUNNING ? 10 : 0);
		assert_int_equal(counts.members[is_group].value, 100 + is_group);
		assert_int_equal(counts.members[is_group].id,
				 format & PERF_FORMAT_ID ? 200 + is_group : 0);
		assert_int_equal(counts.members[is_group].lost,
				 format & PERF_FORMAT_LOST ? 300 + is_group : 0);
	}
}

TEST(a_shared_counter_is_scaled)
{
	assert_int_equal((int)perf_count_scaled(100, 40, 10), 400);
	assert_int_equal((int)perf_count_scaled(100, 40, 40), 100);
}

static __attribute__((noinline)) int branch_source(int value)
{
	return value * 3;
}

static __attribute__((noinline)) int branch_target(int value)
{
	return value * 5;
}

static void take_branches(struct pipeline *pipeline)
{
	struct perf_kind kind = {
		{ .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				 PERF_SAMPLE_READ | PERF_SAMPLE_BRANCH_STACK,
		  .read_format = PERF_FORMAT_LOST,
		  .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_HW_INDEX }
	};
	struct perf_session session = { .space_options.is_live = true,
					.space_options.timeout_ns = UINT32_MAX };
	struct perf_events events = { &session,
				      pipeline,
				      { pipeline, address_spaces_create(&session.space_options) } };
	const uint64_t from = (uintptr_t)branch_source + 1, to = (uintptr_t)branch_target;
	struct {
		struct perf_event_header header;
		uint64_t ip;
		pid_t pid, tid;
		uint64_t time_ns, value, lost, count, index;
		struct perf_branch_entry branches[3];
	} record = { { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP,
		       sizeof(record) },
		     to,
		     getpid(),
		     getpid(),
		     1000,
		     .count = 3,
		     .branches = { { from, to, .mispred = 1 },
				   { to, from, .predicted = 1 },
				   { from, to, .predicted = 1 } } };

	ARRAY_PUSH(session.kinds, memory_copy(&kind, sizeof(kind)));
	address_spaces_adopt(events.stacks.spaces, (uint32_t)getpid());
	perf_events_take(&events, cursor_over(&record, sizeof(record)));
	assert_false(session.is_damaged);
	record.count = 4;
	perf_events_take(&events, cursor_over(&record, sizeof(record)));
	assert_true(session.is_damaged);
	perf_events_finish(&events);
	address_spaces_destroy(events.stacks.spaces);
	perf_session_free(&session);
}

TEST(branches_are_reported_as_pairs)
{
	const struct scratch_file file = scratch_file();
	struct output output = { .fd = -1 };
	struct reading reading = { .output = &output };
	struct pipeline *pipeline;
	struct error error;

	assert_int_equal(pipeline_create_file(file.path, &pipeline, &error), 0);
	take_branches(pipeline);
	assert_int_equal(pipeline_finish(pipeline, &error), 0);
	assert_int_equal(store_reader_open(file.path, &reading.reader, &error), 0);
	labels_init(&reading.labels, store_reader_catalog(reading.reader), NULL, NAME_SIMPLE);
	view_sources(&reading, NULL);
	assert_string_equal(buffer_string(&output.text),
			    "\n# branches\n       Count  Mispredicted  From -> To\n"
			    "           2             1  branch_source+0x1 -> branch_target+0x0\n"
			    "           1             0  branch_target+0x0 -> branch_source+0x1\n");
	buffer_free(&output.text);
	labels_free(&reading.labels);
	store_reader_close(reading.reader);
	close(file.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_read_format_is_parsed),
					    cmocka_unit_test(a_shared_counter_is_scaled),
					    cmocka_unit_test(branches_are_reported_as_pairs) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
