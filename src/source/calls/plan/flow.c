/* Follows a value from the register that it is loaded into, along every path of a function. */
#include "base/map.h"
#include "source/calls/plan/survey.h"

enum {
	STEP_LIMIT = 20000
};

struct path {
	uint64_t address;
	uint32_t holders; /* the registers that hold the value */
};

struct flow {
	const struct survey *survey;
	const struct planned_function *function;
	ARRAY(struct path) paths;
};

static bool leaves_function(const struct flow *flow, const struct insn *insn)
{
	return insn_is_call(insn) || insn->kind == INSN_JUMP_INDIRECT ||
	       (insn_is_direct_jump(insn) &&
		insn->target - flow->function->address >= flow->function->size);
}

/* Returns false if the value may be put to another use. */
static bool step(struct flow *flow, struct path path)
{
	struct register_use use;
	struct insn insn;

	if (!survey_decode(flow->survey, path.address, &insn) ||
	    !insn_register_use(elf_file_at(flow->survey->file, path.address), &use))
		return false;

	const bool is_target = use.is_whole_operand &&
			       (insn.kind == INSN_CALL_INDIRECT || insn.kind == INSN_JUMP_INDIRECT);
	const bool is_copy = use.is_whole_operand && !is_target;
	const bool is_read = path.holders & use.read;

	if (is_read && !is_copy && !is_target)
		return false;
	if (leaves_function(flow, &insn)) {
		const bool is_jump_table =
			insn.kind == INSN_JUMP_INDIRECT && insn.base != BASE_PC && !is_read;

		if (is_jump_table ||
		    (path.holders & ARGUMENT_REGISTERS & ~(is_target ? use.read : 0)))
			return false;
		path.holders &= insn_is_call(&insn) ? PRESERVED_REGISTERS : UINT32_MAX;
	} else if (insn_is_direct_jump(&insn)) {
		ARRAY_PUSH(flow->paths, (struct path){ insn.target, path.holders });
	} else if (insn.kind == INSN_RETURN) {
		return !(path.holders & RESULT_REGISTERS);
	}
	path.holders = is_copy && is_read ? path.holders | use.overwritten
					  : path.holders & ~use.overwritten;
	path.holders &= ~use.spent;
	if (!insn_ends_flow(&insn) && insn.kind != INSN_TRAP &&
	    insn_end(&insn) < flow->function->address + flow->function->size)
		ARRAY_PUSH(flow->paths, (struct path){ insn_end(&insn), path.holders });
	return true;
}

bool flow_is_only_called(const struct survey *survey, const struct planned_function *function,
			 const struct insn *load)
{
	struct flow flow = { survey, function };
	struct register_use use;
	struct map seen = { 0 };
	bool holds = load->is_load &&
		     insn_register_use(elf_file_at(survey->file, load->address), &use) &&
		     use.overwritten;

	if (holds)
		ARRAY_PUSH(flow.paths, (struct path){ insn_end(load), use.overwritten });
	while (holds && flow.paths.count) {
		const struct path path = flow.paths.items[--flow.paths.count];
		const uint64_t key = path.address << 32 | path.holders;

		if (!path.holders || map_get(&seen, key))
			continue;
		map_put(&seen, key, &flow);
		holds = seen.count < STEP_LIMIT && step(&flow, path);
	}
	map_free(&seen, NULL);
	free(flow.paths.items);
	return holds;
}
