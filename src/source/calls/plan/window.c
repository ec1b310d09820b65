/*
 * Chooses the instructions that make way for a jump.
 *
 * If every instruction is as long as a jump, a window is one instruction. Otherwise the jump takes
 * five bytes. Where those cannot be had, a two-byte jump leads to an island: five
 * bytes nearby that hold the long jump. An island is padding, or else the spare bytes of a window
 * that is made to host it.
 *
 * A window lies within one page with its island, so that a page can lose its patches alone.
 */
#include "base/page.h"
#include "source/calls/plan/survey.h"

enum {
	LOOK_BACK = 4,
	HOST_BYTES = 2 * JUMP_BYTES
};

static bool is_movable(const struct survey *survey, uint64_t address, struct window_rules rules)
{
	const struct shape shape = survey_shape(survey, address);

	if (!shape.length || shape.kind == SHAPE_BARRIER || shape.kind == SHAPE_NEAR_CALL ||
	    survey_any(survey, BYTE_PINNED, address, 1))
		return false;
	return rules.moves_wild || (shape.kind != SHAPE_WILD && shape.kind != SHAPE_WILD_END);
}

static bool is_all_padding(const struct survey *survey, uint64_t address, uint64_t end)
{
	for (; address < end; address++)
		if (!survey_any(survey, BYTE_PADDING, address, 1))
			return false;
	return true;
}

static bool share_page(uint64_t a, uint64_t b)
{
	return a / SMALLEST_PAGE_BYTES == b / SMALLEST_PAGE_BYTES;
}

/* The size of a window at `start` that holds the instruction at `last`, and `room` bytes; or 0. */
static uint8_t measure(const struct survey *survey, uint64_t start, uint64_t last, uint64_t room,
		       struct window_rules rules)
{
	uint64_t end = start, count = 0;
	bool has_ended = false;

	for (; !has_ended && (end <= last || end < start + room); count++) {
		if (!is_movable(survey, end, rules) || (rules.ends_there && end > last))
			return 0;
		has_ended = survey_shape(survey, end).kind >= SHAPE_NEAR_JUMP;
		end += survey_shape(survey, end).length;
	}

	const uint64_t taken = MAX(end - start, room);
	/* A uprobe runs the file's own first instruction, goes on after it, and at last puts its
	 * first byte back. So a lone return is safe, and other lone instructions are until then. */
	const bool may_start = !survey_any(survey, BYTE_START, start, 1) ||
			       (has_ended && end == start + SHORTEST_INSN_BYTES) ||
			       (rules.takes_start && count == 1);

	return may_start && end > last && taken <= WINDOW_LIMIT_BYTES &&
			       share_page(start, start + room - 1) &&
			       is_all_padding(survey, end, start + room) &&
			       !survey_any(survey, BYTE_TARGET, start + 1, taken - 1) &&
			       !survey_any(survey, BYTE_TAKEN, start, taken)
		       ? (uint8_t)(end - start)
		       : 0;
}

static void take(struct survey *survey, struct window window)
{
	const size_t size = window.kind == WINDOW_MOVED
				    ? MAX(window.size, window_jump_size(&window))
				    : window.size;
	const struct cursor bytes = elf_file_at(survey->file, window.address);

	window.is_exposed = window.kind == WINDOW_MOVED && window.size > SHORTEST_INSN_BYTES &&
			    survey_any(survey, BYTE_START, window.address, 1);
	memcpy(window.original, bytes.at, MIN(size, cursor_left(&bytes)));
	survey_set(survey, BYTE_TAKEN, window.address, size);
	if (window.kind != WINDOW_LOAD)
		survey_set(survey, BYTE_COVERED, window.address, window.size);
	if (window.island)
		survey_set(survey, BYTE_TAKEN, window.island, JUMP_BYTES);
	ARRAY_PUSH(survey->plan->windows, window);
}

/* A return needs the padding just after it for its own jump. */
static bool is_free_island(const struct survey *survey, uint64_t address, bool takes_any)
{
	if (!is_all_padding(survey, address, address + JUMP_BYTES) ||
	    survey_any(survey, BYTE_TAKEN, address, JUMP_BYTES) ||
	    survey_any(survey, BYTE_TARGET, address, JUMP_BYTES))
		return false;
	return takes_any || survey_any(survey, BYTE_PADDING, address - 1, 1) ||
	       survey_any(survey, BYTE_TAKEN, address - 1, 1);
}

/* The lowest and the highest address that a short jump can use for an island. */
static struct elf_range reach_of(const struct window *window)
{
	const uint64_t from = window->address + SHORT_JUMP_BYTES,
		       page = window->address - window->address % SMALLEST_PAGE_BYTES;

	return (struct elf_range){ MAX(from, page + SHORT_REACH) - SHORT_REACH,
				   MIN(from + SHORT_REACH,
				       page + SMALLEST_PAGE_BYTES - JUMP_BYTES) };
}

static bool overlaps(const struct window *window, uint64_t address, uint64_t size)
{
	return address < window->address + MAX(window->size, SHORT_JUMP_BYTES) &&
	       window->address < address + size;
}

static uint64_t find_island(const struct survey *survey, const struct window *window,
			    bool takes_any)
{
	const struct elf_range reach = reach_of(window);

	for (uint64_t at = reach.end + 1; at-- > reach.start;)
		if (is_free_island(survey, at, takes_any) && !overlaps(window, at, JUMP_BYTES))
			return at;
	return 0;
}

/* At an attach, a thread may be about to return from the call of a mark. */
static bool holds_mark(const struct survey *survey, uint64_t start, uint64_t size)
{
	struct insn insn;

	for (uint64_t at = start; at < start + size && survey_decode(survey, at, &insn);
	     at = insn_end(&insn))
		if (insn_is_call(&insn))
			return true;
	return false;
}

static uint64_t make_host(struct survey *survey, const struct window *guest)
{
	const struct elf_range reach = reach_of(guest);

	for (uint64_t island = reach.start; island <= reach.end; island++) {
		const uint64_t start = island - JUMP_BYTES;
		const uint8_t size = survey_shape(survey, start).length
					     ? measure(survey, start, start, HOST_BYTES,
						       (struct window_rules){ 0 })
					     : 0;

		if (size >= HOST_BYTES && !overlaps(guest, start, size) &&
		    !holds_mark(survey, start, size)) {
			take(survey,
			     (struct window){ .address = start, .size = size, .is_host = true });
			return island;
		}
	}
	return 0;
}

bool window_redirect(struct survey *survey, const struct insn *insn, enum window_kind kind)
{
	if (survey_any(survey, BYTE_TAKEN, insn->address, insn->length) ||
	    survey_any(survey, BYTE_TARGET, insn->address + 1, insn->length - 1U))
		return false;
	take(survey, (struct window){ .address = insn->address,
				      .kind = (uint8_t)kind,
				      .size = insn->length });
	return true;
}

static bool cover_from(struct survey *survey, uint64_t start, uint64_t address,
		       struct window_rules rules)
{
	struct window window = {
		.address = start,
		.size = measure(survey, start, address,
				rules.reach == REACH_LONG ? JUMP_BYTES : SHORT_JUMP_BYTES, rules),
	};

	if (!window.size)
		return false;
	if (rules.reach != REACH_LONG)
		window.island = find_island(survey, &window, rules.reach == REACH_HOSTED);
	if (rules.reach == REACH_HOSTED && !window.island)
		window.island = make_host(survey, &window);
	if (rules.reach != REACH_LONG && !window.island)
		return false;
	take(survey, window);
	return true;
}

bool window_cover(struct survey *survey, uint64_t address, struct window_rules rules)
{
	const struct shape shape = survey_shape(survey, address);
	const uint64_t end = address + shape.length;

	if (!shape.length || (rules.reach != REACH_LONG && SHORT_REACH == 0) ||
	    (shape.kind == SHAPE_NEAR_CALL && rules.keeps_link && CALL_PUSHES_WORDS == 0))
		return false;
	if (survey_any(survey, BYTE_COVERED, address, 1))
		return !rules.ends_there;
	if ((shape.kind == SHAPE_NEAR_CALL || shape.kind == SHAPE_NEAR_JUMP) &&
	    share_page(end - sizeof(uint32_t), end - 1))
		return window_redirect(survey,
				       &(struct insn){ .address = address, .length = shape.length },
				       shape.kind == SHAPE_NEAR_CALL ? WINDOW_CALL : WINDOW_JUMP);
	for (uint64_t start = address, i = 0; start && i <= LOOK_BACK; i++) {
		if (cover_from(survey, start, address, rules))
			return true;
		start = survey_any(survey, BYTE_TARGET, start, 1) ? 0
								  : survey_before(survey, start);
	}
	return false;
}
