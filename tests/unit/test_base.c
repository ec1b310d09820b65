#include "unit.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/duration.h"
#include "base/map.h"
#include "base/number.h"
#include "base/text.h"
#include "pipeline/reorder.h"

TEST(varints_match_the_dwarf_examples)
{
	const uint8_t bytes[] = { 0xe5, 0x8e, 0x26, 0xc0, 0xbb, 0x78, 0x80 };
	struct cursor cursor = cursor_over(bytes, sizeof(bytes));
	uint8_t written[VARINT_MAX_BYTES];

	assert_int_equal(cursor_varint(&cursor), 624485);
	assert_true(cursor_sleb128(&cursor) == -123456);
	assert_false(cursor.failed);
	assert_int_equal(cursor_varint(&cursor), 0);
	assert_true(cursor.failed);
	assert_int_equal(varint_write(written, 624485) - written, 3);
	assert_memory_equal(written, bytes, 3);
}

TEST(a_cursor_never_reads_past_its_end)
{
	struct cursor cursor = cursor_over("\x7f"
					   "abc",
					   4),
		      unended = cursor_over("abc", 3);

	assert_true(cursor_sized(&cursor).failed);
	assert_int_equal(cursor_unsigned(&cursor, 8), 0);
	assert_string_equal(cursor_terminated(&unended), "");
	assert_true(unended.failed);
}

TEST(a_map_agrees_with_an_array)
{
	enum {
		KEYS = 500
	};
	void *truth[KEYS] = { 0 };
	struct map map = { 0 };
	uint64_t seed = 1;

	for (int i = 0; i < 200000; i++) {
		const uint64_t key = next_random(&seed) % KEYS;

		assert_ptr_equal(map_get(&map, key << 12), truth[key]);
		if (next_random(&seed) % 2) {
			map_put(&map, key << 12, truth[key] = &truth[i % KEYS]);
		} else {
			assert_ptr_equal(map_remove(&map, key << 12), truth[key]);
			truth[key] = NULL;
		}
	}
	map_free(&map, NULL);
}

TEST(durations_are_read_as_typed)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} good[] = { { "5s", 5000000000 },	{ "1.5ms", 1500000 }, { ".25us", 250 },
		     { "2 MIN", 120000000000 }, { "7", 7000 },	      { "0.000000001s", 1 },
		     { "3\xc2\xb5s", 3000 } };
	static const char *const bad[] = { "",		 "s",	      "-1s",
					   "1.2.3",	 "5 parsecs", "99999999999999999999s",
					   "9999999999h" };
	uint64_t ns;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_true(duration_parse(good[i].text, strlen(good[i].text), NS_PER_US, &ns));
		assert_int_equal(ns, good[i].ns);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(duration_parse(bad[i], strlen(bad[i]), 1, &ns));
}

TEST(durations_are_written_in_ten_columns)
{
	static const struct {
		uint64_t ns;
		const char *text;
	} cases[] = { { 0, "  0.000 us" },
		      { 999999, "999.999 us" },
		      { 2069999, "  2.069 ms" },
		      { 61500000000, " 61.500  s" },
		      { 1230000000000, " 20.500  m" },
		      { UINT64_MAX, "584.542  y" } };
	uint8_t text[DURATION_WIDTH];

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_ptr_equal(duration_write(text, cases[i].ns), text + DURATION_WIDTH);
		assert_memory_equal(text, cases[i].text, DURATION_WIDTH);
	}
}

TEST(only_printable_utf8_is_left_as_it_is)
{
	static const char *const cases[][2] = {
		{ "caf\xc3\xa9 \xf0\x9f\xa7\xb5", "caf\xc3\xa9 \xf0\x9f\xa7\xb5" },
		{ "\x1b[0m\r\n\x7f", "\\x1b[0m\\x0d\\n\\x7f" },
		{ "\xc0\xaf", "\\xc0\\xaf" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
		{ "\xe2\x82", "\\xe2\\x82" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *escaped = text_escaped(cases[i][0]);

		assert_string_equal(escaped, cases[i][1]);
		free(escaped);
	}
}

TEST(numbers_are_written_as_printf_writes_them)
{
	struct buffer ours = { 0 }, theirs = { 0 };

	/* Around each power of two and of ten. */
	for (uint64_t base = 2; base <= 10; base += 8) {
		for (uint64_t power = 1, i = 0; i <= 64; i++, power *= base) {
			for (uint64_t value = power - 1; value != power + 2; value++) {
				number_put(&ours, value);
				number_put_signed(&ours, (int64_t)-value);
				number_put_hex(&ours, value);
				number_put_octal(&ours, value);
				number_put_thousandths(&ours, value, 10);
				buffer_printf(&theirs,
					      "%" PRIu64 "%" PRId64 "%#" PRIx64 "%#" PRIo64
					      "%6" PRIu64 ".%03" PRIu64,
					      value, (int64_t)-value, value, value, value / 1000,
					      value % 1000);
			}
		}
	}
	assert_string_equal(buffer_string(&ours), buffer_string(&theirs));
	buffer_free(&ours);
	buffer_free(&theirs);
}

struct released {
	uint64_t count, time_ns, serial;
};

static void check_order(void *context, uint64_t time_ns, uint32_t cpu, struct cursor record)
{
	struct released *last = context;
	const uint64_t serial = cursor_unsigned(&record, sizeof(serial));

	assert_int_equal(cpu, serial);
	assert_int_equal(cursor_left(&record), serial % 9);
	assert_true(time_ns > last->time_ns || (time_ns == last->time_ns && serial > last->serial));
	*last = (struct released){ last->count + 1, time_ns, serial };
}

TEST(late_records_come_out_in_order_and_the_queue_stays_small)
{
	enum {
		COUNT = 100000
	};

	for (uint64_t lateness = 1, seed = 1; lateness <= 1000; lateness *= 10) {
		struct reorder queue = { 0 };
		struct released last = { 0 };

		for (uint32_t i = 1; i <= COUNT; i++) {
			reorder_add(&queue, i + next_random(&seed) % lateness, i,
				    (uint64_t[2]){ i }, 8 + i % 9);
			if (i % 50)
				continue;
			reorder_release(&queue, i, check_order, &last);
			assert_true(reorder_next_ns(&queue) > i || !reorder_waiting_bytes(&queue));
			assert_in_range(queue.records.count, 0, 3 * lateness);
		}
		reorder_release(&queue, UINT64_MAX, check_order, &last);
		assert_int_equal(last.count, COUNT);
		reorder_free(&queue);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(varints_match_the_dwarf_examples),
		cmocka_unit_test(a_cursor_never_reads_past_its_end),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(durations_are_read_as_typed),
		cmocka_unit_test(durations_are_written_in_ten_columns),
		cmocka_unit_test(only_printable_utf8_is_left_as_it_is),
		cmocka_unit_test(numbers_are_written_as_printf_writes_them),
		cmocka_unit_test(late_records_come_out_in_order_and_the_queue_stays_small),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
