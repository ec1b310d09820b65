/* What C leaves undefined has a value here: dividing by zero and reading outside a string give 0.
 */
#include <ctype.h>

#include "base/text.h"
#include "decode/tracepoint.h"
#include "select/expression_code.h"

static inline uint64_t convert(uint64_t number, enum type type)
{
	const unsigned spare = type >= TYPE_I64 ? 0 : 64 - (8U << type / 2);

	if (type == TYPE_BOOL)
		return number != 0;
	return type & 1 ? number << spare >> spare
			: (uint64_t)((int64_t)(number << spare) >> spare);
}

static uint64_t calculate(enum operation operation, enum type type, uint64_t a, uint64_t b)
{
	const bool is_signed = !(type & 1);
	const uint64_t sign = (uint64_t)is_signed << 63, distance = b % (type < TYPE_I64 ? 32 : 64);

	switch (operation) {
	case DO_MULTIPLY:
		return a * b;
	case DO_DIVIDE:
		return !b		 ? 0
		       : !is_signed	 ? a / b
		       : b == UINT64_MAX ? -a
					 : (uint64_t)((int64_t)a / (int64_t)b);
	case DO_REMAINDER:
		return !b		 ? 0
		       : !is_signed	 ? a % b
		       : b == UINT64_MAX ? 0
					 : (uint64_t)((int64_t)a % (int64_t)b);
	case DO_ADD:
		return a + b;
	case DO_SUBTRACT:
		return a - b;
	case DO_AND:
		return a & b;
	case DO_XOR:
		return a ^ b;
	case DO_OR:
		return a | b;
	case DO_LEFT:
		return a << distance;
	case DO_RIGHT:
		return is_signed ? (uint64_t)((int64_t)a >> distance) : a >> distance;
	case DO_LESS:
		return (a ^ sign) < (b ^ sign);
	case DO_GREATER:
		return (a ^ sign) > (b ^ sign);
	case DO_AT_MOST:
		return (a ^ sign) <= (b ^ sign);
	case DO_AT_LEAST:
		return (a ^ sign) >= (b ^ sign);
	default:
		return (a == b) == (operation == DO_EQUAL);
	}
}

/* An array is kept as it is shown: "[0x1, 0x2]". */
/* NOLINTBEGIN(clang-analyzer-core.*): the compiler has checked the use of the stack */
static uint64_t element_of(struct value array, uint64_t index)
{
	uint64_t element = 0, commas = 0;

	for (const char *at = array.text; at < array.text + array.number && commas <= index; at++) {
		commas += *at == ',';
		if (commas == index && isxdigit((unsigned char)*at))
			element = element << 4 |
				  (uint64_t)(*at <= '9' ? *at - '0' : (*at | ' ') - 'a' + 10);
	}
	return element;
}

static struct value combine(const struct instruction *instruction, struct value a, struct value b)
{
	const enum operation operation = instruction->operation;
	const enum type type = instruction->type;

	if (type < TYPE_TEXT)
		return (struct value){ convert(calculate(operation, type, convert(a.number, type),
							 convert(b.number, type)),
					       type) };
	if (!a.text)
		return (struct value){ operation == DO_UNEQUAL };
	if (operation == DO_INDEX)
		return (struct value){ type == TYPE_ARRAY ? element_of(a, b.number)
				       : b.number < a.number
					       ? (uint64_t)(int64_t)(int8_t)a.text[b.number]
					       : 0 };
	if (operation == DO_SKIP)
		return (struct value){ a.number - MIN(a.number, b.number),
				       a.text + MIN(a.number, b.number) };
	if (operation == DO_GLOB)
		return (struct value){ text_matches_glob(a.text, a.number, b.text, b.number) };
	return (struct value){ (a.number == b.number && memcmp(a.text, b.text, a.number) == 0) ==
			       (operation == DO_EQUAL) };
}

/* The kernel puts the strings one after another. */
static uint64_t offset_of(const struct event *event, uint64_t index)
{
	uint64_t offset =
		strtoull(event->schema->fields[index].format + strlen(DYNAMIC_FORMAT), NULL, 10);

	while (index-- > 0)
		if (text_starts_with(event->schema->fields[index].format, DYNAMIC_FORMAT))
			offset += event->values[index].number + 1;
	return offset;
}

static uint64_t whole_part(uint64_t bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value > -9e18 && value < 9e18 ? (uint64_t)(int64_t)value : 0;
}

static struct value load(const struct expression *expression, const struct instruction *instruction,
			 const struct event *event, const struct expression_world *world)
{
	struct value text;
	const struct task *task;

	switch ((enum operation)instruction->operation) {
	case DO_TEXT:
		return value_of_text(expression->texts.items[instruction->operand]);
	case DO_DOUBLE_FIELD:
		return (struct value){ whole_part(event->values[instruction->operand].number) };
	case DO_TEXT_FIELD:
	case DO_TAGGED_FIELD:
		text = event->values[instruction->operand];
		if (instruction->operation == DO_TAGGED_FIELD &&
		    field_untag(&text) == STRING_ADDRESS)
			text.number = 0;
		return text.number ? text : value_of_text("");
	case DO_C_STRING_FIELD:
		text = event->values[instruction->operand];
		if (field_style_of(&event->schema->fields[instruction->operand]).look ==
			    LOOK_STRING &&
		    field_untag(&text) == STRING_ADDRESS)
			return (struct value){ 0 };
		return text.number ? (struct value){ strnlen(text.text, text.number), text.text }
				   : value_of_text("");
	case DO_OFFSET:
		return (struct value){ offset_of(event, instruction->operand) };
	case DO_DURATION:
		return (struct value){ event->duration_ns };
	case DO_CPU:
		return (struct value){ (uint64_t)(int64_t)event->cpu };
	case DO_PID:
		task = map_get(&world->catalog->tasks_by_tid, event->tid);
		return (struct value){ event_own_id(event, task ? task->pid : event->tid) };
	case DO_TID:
		return (struct value){ event_own_id(event, event->tid) };
	case DO_TIME:
		return (struct value){ event->time_ns };
	default:
		return (struct value){ instruction->operand };
	}
}

static uint64_t change(const struct instruction *instruction, uint64_t number)
{
	const enum operation operation = instruction->operation;

	return operation == DO_NOT ? !number
				   : convert(operation == DO_NEGATE	  ? -number
					     : operation == DO_COMPLEMENT ? ~number
					     : operation == DO_SIZE	  ? number + 1
									  : number,
					     instruction->type);
}

struct value expression_run(const struct expression *expression, const struct event *event,
			    const struct expression_world *world)
{
	struct value stack[EXPRESSION_STACK_LIMIT + 1], *top = stack;
	uint64_t assigned[EVENT_FIELD_LIMIT];
	uint32_t is_assigned = 0;

	for (size_t at = 0; at < expression->code.count;) {
		const struct instruction *instruction = &expression->code.items[at++];
		const enum operation operation = instruction->operation;
		const uint64_t operand = instruction->operand;

		if (operation == DO_FIELD) {
			*++top = (struct value){ is_assigned >> operand & 1
							 ? assigned[operand]
							 : event->values[operand].number };
		} else if (operation < DO_STORE) {
			*++top = load(expression, instruction, event, world);
		} else if (operation > DO_JUMP_IF_ZERO) {
			top--;
			*top = combine(instruction, top[0], top[1]);
		} else if (operation >= DO_POP) {
			at = operation == DO_JUMP_IF_ZERO && !top->number ? operand : at;
			top--;
		} else if (operation == DO_STORE) {
			assigned[operand] = top->number;
			is_assigned |= 1U << operand;
		} else if (operation == DO_JUMP) {
			at = operand;
		} else if (operation == DO_CALL) {
			top -= instruction->count - 1;
			*top = expression_functions[operand].call(top, world);
		} else {
			*top = (struct value){ change(instruction, top->number) };
		}
	}
	return *top;
}
/* NOLINTEND(clang-analyzer-core.*) */
