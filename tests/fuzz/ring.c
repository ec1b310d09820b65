/*
 * The memory that a traced program can write. An input is a byte of options, a board of span sites,
 * and then the cells of two threads' rings. The recording that results must be whole.
 */
#include "source/calls/read/ring.h"

#include "fuzz.h"
#include "query/reading.h"
#include "source/spans/spans.h"

enum {
	THREADS = 2,
	RING_SHIFT = 16,
	BOARD_BYTES = 512,
	DEPTH_LIMIT = 12
};

enum {
	TAKES_VALUES = 1,
	ESTIMATES = 2,
	FILTERS = 4,
	ONLY_SPANS = 8
};

static const struct {
	const char *name;
	uint8_t traits;
	const char *arguments, *result;
} callees[] = {
	{ "" },
	{ "plain" },
	{ "other", TRAIT_JUMPS | TRAIT_LOOPS },
	{ "plain", TRAIT_IMPORT },
	{ "setjmp", TRAIT_RETURNS_TWICE },
	{ "swapcontext", TRAIT_SWITCHES_STACK },
	{ "words", 0, "words@arg1,arg2/p", "words@retval" },
	{ "texts", 0, "texts@arg1/s,fparg1/80,arg2/S", "texts@retval/s" },
};

struct rig {
	struct plan plan;
	struct known_module module;
	struct choice choice;
	struct library library;
	struct tick_clock clock;
	struct nest_context context;
	struct ring rings[THREADS];
};

static void add_callees(struct rig *rig, bool takes_values)
{
	struct error error;

	for (size_t i = 0; takes_values && i < COUNT_OF(callees); i++) {
		if (callees[i].arguments) {
			function_rules_add(&rig->choice.filters, 'A', callees[i].arguments, true,
					   &error);
			function_rules_add(&rig->choice.filters, 'R', callees[i].result, true,
					   &error);
		}
	}
	for (size_t i = 0; i < COUNT_OF(callees); i++) {
		const bool has_values = takes_values && callees[i].arguments;
		const struct detail_request request = {
			&rig->choice, { callees[i].name }, "", NULL, &rig->library.type_names
		};

		ARRAY_PUSH(rig->library.callees,
			   (struct callee){
				   .traits = has_values ? TRAIT_HAS_VALUES : callees[i].traits,
				   .name = callees[i].name,
				   .module = &rig->module,
				   .detail = has_values ? detail_create(&request) : NULL });
	}
	ARRAY_PUSH(rig->library.probes, &schema_task_exit);
}

static void catch_up(void *context, uint64_t until_ns)
{
	struct rig *rig = context;

	for (size_t i = 0; i < THREADS; i++)
		ring_drain(&rig->rings[i], until_ns, false);
}

/* A cell's last byte says whose it is, and whether it is left as a hole. */
static void fill(struct rig *rig, struct cursor input)
{
	size_t used[THREADS] = { 0 };

	while (cursor_left(&input) >= sizeof(struct cell)) {
		const uint64_t low = cursor_unsigned(&input, 8), high = cursor_unsigned(&input, 8),
			       choice = high >> 56, lap = choice < 0xf0;

		if (used[choice % THREADS] < (1 << RING_SHIFT) / sizeof(struct cell))
			rig->rings[choice % THREADS].cells[used[choice % THREADS]++] =
				(struct cell){ low, (high << 8 >> 8) | lap << 56 };
	}
}

static void check_recording(void)
{
	struct reading reading = { 0 };
	struct error error;

	if (store_reader_open("output", &reading.reader, &error) < 0)
		abort();
	reading_pass_over(&reading, &(struct step_rules){ .keeps_values = true });
	if (!store_reader_is_whole(reading.reader))
		abort();
	loss_totals_free(&reading.losses);
	store_reader_close(reading.reader);
}

void fuzz_ring(struct cursor input)
{
	static char empty[] = "";
	const uint8_t options = cursor_byte(&input);
	const struct cursor board = cursor_take(&input, BOARD_BYTES);
	struct rig rig = { .plan = { .path = empty, .build_id = empty },
			   .clock.ns_per_tick = UINT64_C(1) << 32 };
	struct error error;

	if (board.failed || pipeline_create_file("output", &rig.library.pipeline, &error) < 0)
		return;

	struct family *family = memory_zeroed(1, sizeof(*family));
	void *shared_board = memory_copy(board.at, BOARD_BYTES);

	rig.module.plan = &rig.plan;
	rig.library.choice = &rig.choice;
	rig.choice.steps = (struct step_rules){ .shortest_ns = 5, .keeps_values = true };
	rig.context = (struct nest_context){ options & TAKES_VALUES,
					     options & ESTIMATES,
					     &rig.library,
					     &rig.clock,
					     .rules = options & FILTERS ? &rig.choice.steps : NULL,
					     .max_depth = DEPTH_LIMIT,
					     .has_only_spans = options & ONLY_SPANS,
					     .catch_up = catch_up,
					     .context = &rig };
	add_callees(&rig, options & TAKES_VALUES);
	spans_open(&rig.context, shared_board, BOARD_BYTES);
	for (uint32_t i = 0; i < THREADS; i++) {
		rig.rings[i] = (struct ring){ memory_zeroed(1, sizeof(struct rt_ring)),
					      memory_zeroed(1 << RING_SHIFT, 1),
					      i,
					      RING_SHIFT,
					      -1,
					      .position = 1 << RING_SHIFT,
					      .nester = memory_zeroed(1, sizeof(struct nester)) };
		nester_init(rig.rings[i].nester, &rig.context, family, i + 1, i);
	}
	fill(&rig, input);
	for (size_t i = 0; i < THREADS; i++)
		ring_drain(&rig.rings[i], UINT64_MAX, true);
	for (size_t i = 0; i < THREADS; i++) {
		nester_finish(rig.rings[i].nester);
		free(rig.rings[i].nester);
		free(rig.rings[i].cells);
		free(rig.rings[i].shared);
	}
	family_free(family);
	map_free(&rig.context.forks, frames_free);
	free(rig.context.sites.items);
	free(shared_board);
	pipeline_finish(rig.library.pipeline, &error);
	library_free(&rig.library);
	choice_free(&rig.choice);
	check_recording();
	fuzz_empty(".");
}
