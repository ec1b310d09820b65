/* Feeds cells to a nester, and reads back the recording that it wrote. */
#include "unit.h"

#include "query/track.h"
#include "source/calls/read/nester.h"

enum {
	LAP = 1,
	TOP = 0x7000000,
	CALLEES = 9
};

struct rig {
	struct scratch_file file;
	struct plan plan;
	struct known_module module;
	struct library library;
	struct tick_clock clock;
	struct nest_context context;
	struct family *family;
	struct nester nester;
};

/* There is one thread, so the nester only asks whether another has begun. */
static void catch_up(void *context, uint64_t until_ns)
{
	(void)context;
	assert_int_equal(until_ns, 0);
}

static void rig_begin(struct rig *rig)
{
	static const char *const names[CALLEES] = { "", "a", "b", "c", "d", "e", "f", "g", "h" };
	static char empty[] = "";
	struct error error;

	*rig = (struct rig){ .file = scratch_file(), .plan = { .path = empty, .build_id = empty } };
	rig->module.plan = &rig->plan;
	assert_int_equal(pipeline_create_file(rig->file.path, &rig->library.pipeline, &error), 0);
	for (size_t i = 0; i < CALLEES; i++)
		ARRAY_PUSH(rig->library.callees,
			   (struct callee){ .traits = (i >= 6 ? TRAIT_JUMPS : 0) |
						      (i == 8 ? TRAIT_LOOPS : 0),
					    .name = names[i],
					    .module = &rig->module });
	rig->clock.ns_per_tick = UINT64_C(1) << 32;
	rig->context = (struct nest_context){
		.library = &rig->library, .clock = &rig->clock, .catch_up = catch_up, .max_depth = 8
	};
	rig->family = memory_zeroed(1, sizeof(*rig->family));
	nester_init(&rig->nester, &rig->context, rig->family, 1, 0);
}

static void feed(struct rig *rig, uint32_t tag, uint64_t slot, uint64_t time_ns)
{
	const struct cell cell = { time_ns | slot << 48,
				   slot >> 16 | (uint64_t)(tag | LAP << RT_LAP_SHIFT) << 32 };

	assert_int_equal(nester_take(&rig->nester, &cell, 1, LAP, UINT64_MAX), 1);
}

/* "a(" is a call and "a[" a resumption; ")" is a return, "]" a leave and "." the end. */
static char *rig_finish(struct rig *rig)
{
	struct loss_totals losses = { 0 };
	struct store_reader *reader;
	struct buffer text = { 0 };
	struct error error;
	struct batch batch;
	uint64_t now_ns = 0;
	size_t count;

	nester_finish(&rig->nester);
	family_free(rig->family);
	map_free(&rig->context.forks, frames_free);
	assert_int_equal(pipeline_finish(rig->library.pipeline, &error), 0);
	library_free(&rig->library);
	assert_int_equal(store_reader_open(rig->file.path, &reader, &error), 0);

	struct track *track = track_open(reader, store_reader_tasks(reader, &count),
					 &(struct step_rules){ 0 }, &losses);

	while (track_next(track, &batch)) {
		for (const struct step *step = batch.steps;
		     !batch.event && step < batch.steps + batch.count; step++) {
			assert_true(step->time_ns >= now_ns &&
				    step->depth < rig->context.max_depth);
			now_ns = step->time_ns;
			if (step_opens_frame(step))
				buffer_put_text(&text, store_reader_catalog(reader)
							       ->functions.items[step->function]
							       .name);
			buffer_put_byte(&text, (uint8_t) "([[[[)]."[step->kind]);
		}
	}
	track_close(track);
	loss_totals_free(&losses);
	store_reader_close(reader);
	file_close(rig->file.fd);
	return buffer_string(&text);
}

/* Pairs of characters: a name to call, its capital for a loose call, '-' to return or '?' to return
 * unsurely, and then a depth. Only f, g and h make tail calls, and only h loops. */
static void check(const char *script, const char *expected)
{
	struct rig rig;

	rig_begin(&rig);
	for (const char *at = script; *at; at += 2) {
		const uint32_t tag = at[0] == '-'   ? RT_KIND_EXIT
				     : at[0] == '?' ? RT_KIND_EXIT | RT_EXIT_UNSURE
						    : (at[0] < 'a' ? RT_KIND_LOOSE : 0U) |
							      (uint32_t)(at[0] & 0x1f);

		/* Time jumps about, as an unsteady clock's would. */
		feed(&rig, tag, TOP - 64 * (uint64_t)(at[1] - '0'),
		     1000 + (uint64_t)(at - script) * 37 % 11);
	}

	char *found = rig_finish(&rig);

	assert_string_equal(found, expected);
	free(found);
}

TEST(frames_are_matched_by_their_slots)
{
	check("a0b1-1c1d2-2-1-0", "a(b()c(d()))");
	check("a0b1c2d1-1", "a(b(c(]]d().");
	check("a0b1c2-0", "a(b(c(]])");
	check("-3a0-5-0", "a()");
	check("a0b1c2d1-1-2-1", "a(b(c(]]d()]b[c[))");
}

TEST(tail_calls_nest_but_cycles_do_not)
{
	check("f0g0c0-0", "f(g(c()))");
	check("h0h0h0-0", "h()");
	check("a0f1g1f1g1-1-0", "a(f(g())f(g()))");
	check("a0b1c1-1-0", "a(b(]c())");
}

TEST(an_unsure_exit_ends_only_an_open_frame)
{
	check("a0b1?2?1?1-0", "a(b())");
	check("a0b1c2d1-1?2-0", "a(b(c(]]d())");
}

TEST(a_ring_full_of_nonsense_gives_a_valid_recording)
{
	uint64_t seed = 3;
	struct rig rig;

	rig_begin(&rig);
	for (int i = 0; i < 300000; i++) {
		const uint32_t kind = (uint32_t)next_random(&seed) & RT_KIND_MASK;
		const uint32_t number =
			(uint32_t)(next_random(&seed) % (i % 50 ? CALLEES + 1 : RT_FUNCTION_MASK));

		feed(&rig, kind | number, TOP - next_random(&seed) % 16 * (i % 7 ? 64 : 65536),
		     next_random(&seed));
	}

	char *found = rig_finish(&rig);

	assert_true(strlen(found) > 100000);
	free(found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_are_matched_by_their_slots),
		cmocka_unit_test(tail_calls_nest_but_cycles_do_not),
		cmocka_unit_test(an_unsure_exit_ends_only_an_open_frame),
		cmocka_unit_test(a_ring_full_of_nonsense_gives_a_valid_recording),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
