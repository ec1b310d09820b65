/* libweft's writer and the collector's reader on the same addresses, so that ThreadSanitizer sees
 * both. */
#include "unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <regex.h>
#include <sys/mman.h>
#include <unistd.h>

#include "event/labels.h"
#include "libweft/library.h"
#include "libweft/pattern.h"
#include "query/track.h"
#include "source/collect/app_rings.h"

enum {
	THREADS = 4,
	KEPT_BY_EACH = 20000,
	TEXT_LIMIT = 300
};

static uint64_t written, running = THREADS;

static const char *text_for(uint64_t seed, char *text)
{
	const size_t length = next_random(&seed) % TEXT_LIMIT;

	for (size_t i = 0; i < length; i++)
		text[i] = (char)('a' + next_random(&seed) % 26);
	text[length] = 0;
	return text;
}

/* Records of random sizes go round a small ring hundreds of times, past the wrap of its lap's
 * count. */
static void *write_spans(void *number)
{
	uint64_t seed = (uintptr_t)number;
	char text[TEXT_LIMIT];

	for (size_t kept = 0; kept < KEPT_BY_EACH; ADD(written, 1)) {
		const uint64_t key = next_random(&seed);
		const weft_span span = WEFT_BEGIN(WEFT_INFO, "test", "span", WEFT_UINT("key", key),
						  WEFT_STRING("text", text_for(key, text)));

		WEFT_END(span);
		kept += span != 0;
		if (!span)
			sched_yield();
	}
	ADD(running, UINT64_MAX);
	return NULL;
}

static void record(const char *path)
{
	const struct span_layout layout = app_rings_layout(0, THREADS);
	const int fd = memfd_create("test", MFD_ALLOW_SEALING);
	static struct choice choice;
	struct library library = { .choice = &choice };
	pthread_t threads[THREADS];
	struct error error;

	assert_int_equal(ftruncate(fd, (off_t)span_ring_offset(&layout, layout.ring_count)), 0);
	assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	assert_int_equal(pipeline_create_file(path, &library.pipeline, &error), 0);
	assert_null(session_start(fd, &layout, "info"));

	struct app_rings *rings =
		app_rings_create(&library, host_of(weft_epoch)->board, layout, getpid());

	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, write_spans, (void *)i);
	while (__atomic_load_n(&running, __ATOMIC_RELAXED))
		if (!app_rings_drain(rings))
			sched_yield();
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	app_rings_destroy(rings);
	session_stop();
	library_free(&library);
	assert_int_equal(pipeline_finish(library.pipeline, &error), 0);
	close(fd);
}

static void check_labels(struct cursor values)
{
	struct value key = { 0 }, found = { 0 };
	char text[TEXT_LIMIT];
	struct field field;

	assert_true(label_next(&values, &field, &key) && label_next(&values, &field, &found));
	assert_true(value_is(found, text_for(key.number, text)));
}

TEST(what_wraps_around_is_intact_or_counted)
{
	const struct scratch_file file = scratch_file();
	struct loss_totals losses = { 0 };
	struct store_reader *reader;
	uint64_t steps[STEP_INSTANT + 1] = { 0 };
	struct error error;
	struct batch batch;
	size_t count;

	record(file.path);
	assert_int_equal(store_reader_open(file.path, &reader, &error), 0);

	const struct task_chunks *tasks = store_reader_tasks(reader, &count);

	for (size_t i = 0; i < count; i++) {
		struct track *track = track_open(
			reader, &tasks[i], &(struct step_rules){ .keeps_values = true }, &losses);

		while (track_next(track, &batch)) {
			for (const struct step *step = batch.steps;
			     step < batch.steps + batch.count; step++) {
				steps[step->kind]++;
				if (step->kind == STEP_ENTER)
					check_labels(batch_values(&batch, step));
			}
		}
		track_close(track);
	}
	assert_int_equal(steps[STEP_ENTER], THREADS * KEPT_BY_EACH);
	assert_int_equal(steps[STEP_RETURN], THREADS * KEPT_BY_EACH);
	assert_int_equal(steps[STEP_ENTER] +
				 (losses.totals.count ? losses.totals.items[0].count : 0),
			 written);
	loss_totals_free(&losses);
	store_reader_close(reader);
	close(file.fd);
}

TEST(patterns_match_as_libcs_do)
{
	static const char *const parts[] = {
		"a",  "b",  ".",      "[ab]",	"[^a]",		"[a-c]", "\\.", "a*",
		"b+", "c?", "(a|bc)", "(ab*)+", "(a|(b|c)*c)?", "a|b",	 "\\w"
	};
	uint64_t seed = 1;

	for (int round = 0; round < 3000; round++) {
		struct buffer pattern = { 0 };
		char text[8] = { 0 };
		regex_t theirs;

		buffer_put_text(&pattern, next_random(&seed) % 2 ? "^" : "");
		for (uint64_t left = 1 + next_random(&seed) % 4; left; left--)
			buffer_put_text(&pattern, parts[next_random(&seed) % COUNT_OF(parts)]);
		buffer_put_text(&pattern, next_random(&seed) % 2 ? "$" : "");
		for (uint64_t left = next_random(&seed) % sizeof(text); left; left--)
			text[left - 1] = "abc."[next_random(&seed) % 4];
		assert_null(pattern_check(buffer_string(&pattern)));
		assert_int_equal(
			regcomp(&theirs, buffer_string(&pattern), REG_EXTENDED | REG_NOSUB), 0);
		assert_int_equal(pattern_matches(buffer_string(&pattern), text),
				 regexec(&theirs, text, 0, NULL, 0) == 0);
		regfree(&theirs);
		buffer_free(&pattern);
	}
	for (const char *const *bad = (const char *const[]){ "(", ")", "[a", "*", "a{2}", "\\",
							     "\\b", "(((((a)))))", NULL };
	     *bad; bad++)
		assert_non_null(pattern_check(*bad));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
						    what_wraps_around_is_intact_or_counted),
					    cmocka_unit_test(patterns_match_as_libcs_do) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
