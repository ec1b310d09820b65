/*
 * Chooses the instructions that make way for a jump.
 *
 * The jump takes five bytes. Where those cannot be had, a two-byte jump leads to an island: five
 * bytes of nearby padding that hold the long jump.
 */
#include "source/calls/survey.h"

enum {
	SHORT_REACH = 127,
	LOOK_BACK = 6
};

static const char *why_immovable(const struct insn *insn, uint64_t jump_end)
{
	if (insn->kind == INSN_SYSCALL || insn->kind == INSN_IMMOVABLE || insn->kind == INSN_TRAP ||
	    (insn->kind == INSN_CALL_INDIRECT && insn->base == BASE_RSP))
		return "it starts with an instruction that cannot be moved";
	if (insn_is_call(insn) && insn_end(insn) < jump_end)
		return "a call returns into its first bytes";
	return NULL;
}

static bool is_all_padding(const struct survey *survey, uint64_t address, uint64_t size)
{
	for (uint64_t at = address; at < address + size; at++)
		if (!survey_any(survey, BYTE_PADDING, at, 1))
			return false;
	return true;
}

/* Filler that aligns a label inside a function. */
static bool is_dead_filler(const struct survey *survey, uint64_t address, uint64_t end)
{
	struct insn insn;

	for (; address < end; address = insn_end(&insn))
		if (!survey_decode(survey, address, &insn) || insn.kind != INSN_NOP)
			return false;
	return true;
}

/* Sets the window's address and size. It must reach at least to `through`. */
static const char *measure(const struct survey *survey, uint64_t address, uint64_t jump_bytes,
			   uint64_t through, struct window *window)
{
	const uint64_t jump_end = address + jump_bytes;
	struct insn insn = { .address = address };

	while (insn_end(&insn) < MAX(jump_end, through) && !insn_ends_flow(&insn)) {
		if (insn_is_call(&insn) || !survey_decode(survey, insn_end(&insn), &insn))
			return "it has an instruction that cannot be decoded";

		const char *reason = why_immovable(&insn, jump_end);

		if (reason)
			return reason;
	}

	const uint64_t end = insn_end(&insn), taken = MAX(end, jump_end) - address;

	if (end < through || taken > WINDOW_LIMIT_BYTES ||
	    (end < jump_end && !is_all_padding(survey, end, jump_end - end) &&
	     !is_dead_filler(survey, end, jump_end)))
		return "it is too short, and has no padding nearby";
	if (survey_any(survey, BYTE_TARGET, address + 1, taken - 1))
		return plan_function_at(survey->plan, jump_end - 1) ==
				       plan_function_at(survey->plan, address)
			       ? "a jump leads into its first bytes"
			       : "it is too short, and has no padding nearby";
	if (survey_any(survey, BYTE_TAKEN, address, taken))
		return "weft hooks it for its own work";
	*window = (struct window){ .address = address, .size = (uint8_t)(end - address) };
	return NULL;
}

static bool is_free_island(const struct survey *survey, uint64_t address)
{
	if (!is_all_padding(survey, address, JUMP_BYTES) ||
	    survey_any(survey, BYTE_TAKEN, address, JUMP_BYTES) ||
	    survey_any(survey, BYTE_TARGET, address, JUMP_BYTES))
		return false;

	/* A function of a few bytes needs the padding after it for its own jump. */
	const struct planned_function *before = NULL;

	for (uint64_t back = 1; back < JUMP_BYTES && !before; back++)
		before = plan_function_at(survey->plan, address - back);
	return !before || address >= before->address + JUMP_BYTES;
}

static uint64_t find_island(const struct survey *survey, const struct window *window)
{
	const uint64_t from = window->address + SHORT_JUMP_BYTES;
	const uint64_t own_end = window->address + MAX(window->size, SHORT_JUMP_BYTES);

	for (uint64_t at = from - MIN(from, SHORT_REACH); at <= from + SHORT_REACH; at++)
		if ((at + JUMP_BYTES <= window->address || at >= own_end) &&
		    is_free_island(survey, at))
			return at;
	return 0;
}

static void take(struct survey *survey, struct window *window)
{
	const size_t size = MAX(window->size, window_jump_size(window));
	const struct cursor bytes = elf_file_at(survey->file, window->address);

	memcpy(window->original, bytes.at, MIN(size, cursor_left(&bytes)));
	survey_set(survey, BYTE_TAKEN, window->address, size);
	if (window->island)
		survey_set(survey, BYTE_TAKEN, window->island, JUMP_BYTES);
}

static bool measure_short(const struct survey *survey, uint64_t address, uint64_t through,
			  struct window *window)
{
	return !measure(survey, address, SHORT_JUMP_BYTES, through, window) &&
	       (window->island = find_island(survey, window)) != 0;
}

const char *window_at(struct survey *survey, uint64_t address, struct window *window)
{
	const char *reason = measure(survey, address, JUMP_BYTES, address, window);

	if (reason && !measure_short(survey, address, address, window))
		return reason;
	take(survey, window);
	return NULL;
}

/* The starts of the last few instructions, latest first. */
struct recent {
	uint64_t starts[LOOK_BACK];
};

static void remember(struct recent *recent, uint64_t address)
{
	memmove(recent->starts + 1, recent->starts,
		sizeof(recent->starts) - sizeof(recent->starts[0]));
	recent->starts[0] = address;
}

/* Takes a window that ends with the latest instruction, which ends at `end`. */
static bool take_ending_at(struct survey *survey, const struct recent *recent, uint64_t end,
			   struct window *window)
{
	for (int is_short = 0; is_short < 2; is_short++) {
		for (size_t i = 0; i < LOOK_BACK && recent->starts[i]; i++) {
			const bool fits =
				is_short ? measure_short(survey, recent->starts[i], end, window)
					 : !measure(survey, recent->starts[i], JUMP_BYTES, end,
						    window);

			if (fits && window->address + window->size == end) {
				take(survey, window);
				return true;
			}
		}
	}
	return false;
}

const char *window_before_syscall(struct survey *survey, struct elf_range function,
				  uint64_t syscall, struct window *window)
{
	struct recent recent = { 0 };
	struct insn insn = { .address = function.start };

	while (insn_end(&insn) < syscall && survey_decode(survey, insn_end(&insn), &insn))
		remember(&recent, insn.address);
	if (insn_end(&insn) != syscall || insn.kind != INSN_PLAIN)
		return "it is not a syscall";
	return take_ending_at(survey, &recent, syscall, window) ? NULL
								: "there is no room before it";
}

static bool holds(const struct window *window, uint64_t address)
{
	return address - window->address < window->size;
}

const char *window_reads(struct survey *survey, struct elf_range function,
			 const struct function_facts *facts, struct window *entry)
{
	struct plan *plan = survey->plan;
	struct recent recent = { 0 };
	struct insn insn = { .address = function.start };
	struct window *latest = entry, window;

	for (uint32_t i = 0; i < facts->read_count; i++) {
		const uint64_t read = survey->reads.items[facts->first_read + i];

		while (insn_end(&insn) <= read && survey_decode(survey, insn_end(&insn), &insn))
			remember(&recent, insn.address);
		if (!holds(latest, read)) {
			if (window_at(survey, read, &window) &&
			    !take_ending_at(survey, &recent, insn_end(&insn), &window))
				return "it reads its return address where there is no room for a "
				       "patch";
			ARRAY_PUSH(plan->reads, window);
			latest = &plan->reads.items[plan->reads.count - 1];
		}
		latest->reads |= 1U << (read - latest->address);
	}
	return NULL;
}

const char *window_each_return(struct survey *survey, struct elf_range function,
			       const struct window *entry,
			       void (*visit)(struct plan *plan, const struct window *window))
{
	struct recent recent = { 0 };
	struct window window;
	struct insn insn;

	for (uint64_t at = entry->address + entry->size;
	     at < function.end && survey_decode(survey, at, &insn); at = insn_end(&insn)) {
		remember(&recent, at);
		if (insn.kind != INSN_RETURN)
			continue;
		if (!take_ending_at(survey, &recent, insn_end(&insn), &window))
			return "one of its returns has no room for a patch";
		visit(survey->plan, &window);
	}
	return NULL;
}

bool window_for_probe(struct survey *survey, uint64_t address)
{
	struct planned_function *function = plan_function_at(survey->plan, address);
	struct recent recent = { 0 };
	struct window window;

	if (!function || survey->facts[function - survey->plan->functions.items].is_undecodable)
		return false;

	struct insn insn = { .address = function->address };

	while (insn_end(&insn) <= address && survey_decode(survey, insn_end(&insn), &insn))
		remember(&recent, insn.address);
	if (insn.address != address || insn.kind != INSN_NOP)
		return false;
	function->entry.holds_probe |= holds(&function->entry, address);
	if (survey_any(survey, BYTE_TAKEN, address, 1))
		return true;
	if (window_at(survey, address, &window) &&
	    !take_ending_at(survey, &recent, insn_end(&insn), &window))
		return false;
	ARRAY_PUSH(survey->plan->reads, window);
	return true;
}
