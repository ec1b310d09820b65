#include "source/calls/plan/detail.h"

#include "runtime/abi.h"
#include "select/condition_check.h"
#include "select/known_functions.h"
#include "source/heap/heap.h"
#include "symbol/members.h"

uint8_t detail_take_of(const struct value_spec *spec)
{
	return spec->kind == VALUE_STRING ? RT_TAKE_STRING
	       : spec->kind == VALUE_STD_STRING
		       ? (uint8_t)(RT_TAKE_STD_STRING + (int)spec->string_form)
	       : spec->kind == VALUE_FLOAT && spec->size > sizeof(double) ? RT_TAKE_LONG_DOUBLE
									  : RT_TAKE_WORD;
}

uint16_t detail_exit_of(const struct value_spec *result)
{
	const uint8_t take = detail_take_of(result);

	if (!detail_is_taken(result))
		return 0;
	return result->kind == VALUE_FLOAT && take == RT_TAKE_WORD ? RT_EXIT_VECTOR
								   : (uint16_t)(1 << take);
}

static struct rt_argument argument_of(const struct value_spec *spec)
{
	const uint8_t take = detail_take_of(spec);
	const bool is_numbered =
		spec->place == PLACE_ARGUMENT || spec->place == PLACE_FLOAT_ARGUMENT;
	const bool is_vector = spec->place == PLACE_FLOAT_ARGUMENT || spec->place == PLACE_VECTOR;
	const uint16_t registers = is_vector ? VALUE_VECTORS : VALUE_REGISTERS;

	if (spec->place == PLACE_STACK)
		return (struct rt_argument){ take, RT_FROM_STACK, spec->at };
	if (is_numbered && spec->at > registers)
		return (struct rt_argument){ take, RT_FROM_STACK,
					     (uint16_t)(spec->at - registers) };
	/* With no other place given, it is the first on the stack. */
	if (take == RT_TAKE_LONG_DOUBLE && !VECTOR_HOLDS_LONG_DOUBLE)
		return (struct rt_argument){ take, RT_FROM_STACK, 1 };
	return (struct rt_argument){ take, is_vector ? RT_FROM_VECTOR : RT_FROM_REGISTER,
				     (uint16_t)(spec->at - is_numbered) };
}

/* DWARF lists every parameter with its place. The known functions have theirs by number. */
static const struct value_spec *parameter_of(const struct signature *declared, uint16_t number)
{
	ARRAY_EACH(spec, declared->arguments)
		if (spec->place == PLACE_ARGUMENT ? spec->at == number
						  : spec - declared->arguments.items == number - 1)
			return spec;
	return NULL;
}

/* A pointer stays a number, or else the string that the selector has asked for. */
static void follow_declaration(struct value_spec *spec, const struct value_spec *declared)
{
	if (!spec->wants_declared_type || !declared)
		return;

	const struct value_spec asked = *spec;
	const bool keeps_kind =
		asked.kind == VALUE_STRING
			? declared->kind != VALUE_STD_STRING && declared->place != PLACE_NOWHERE
			: declared->kind == VALUE_POINTER || declared->kind == VALUE_STRING ||
				  declared->kind == VALUE_STD_STRING;

	*spec = *declared;
	spec->kind = keeps_kind ? asked.kind : spec->kind;
	spec->size = keeps_kind ? asked.size : spec->size;
}

/* A clone may have lost or moved its arguments and its result, and only DWARF can tell. */
static void follow_clone(struct value_spec *spec, const struct value_spec *declared)
{
	if (spec->place != PLACE_ARGUMENT && spec->place != PLACE_FLOAT_ARGUMENT &&
	    spec->place != PLACE_RESULT)
		return;
	if (!declared || spec->place == PLACE_FLOAT_ARGUMENT || declared->kind == VALUE_UNKNOWN ||
	    declared->kind == VALUE_STRUCT) {
		*spec = (struct value_spec){ VALUE_UNKNOWN, PLACE_NOWHERE };
	} else if (declared->place == PLACE_NOWHERE || declared->kind == VALUE_FLOAT) {
		*spec = *declared;
	} else {
		spec->place = declared->place;
		spec->at = declared->at;
	}
}

static void follow(struct value_spec *spec, const struct value_spec *declared, bool is_reshaped)
{
	const bool is_declared = spec->wants_declared_type && declared;

	if (is_reshaped && !is_declared)
		follow_clone(spec, declared);
	else
		follow_declaration(spec, declared);
}

static bool wants_declared_types(const struct signature *signature)
{
	bool wants = signature->result.wants_declared_type;

	ARRAY_EACH(spec, signature->arguments)
		wants |= spec->wants_declared_type;
	return wants;
}

/* A condition takes the width and the sign of the parameter in its place. */
static void follow_width(struct value_spec *spec, const struct signature *declared, bool is_named)
{
	const struct rt_argument own = argument_of(spec);

	ARRAY_EACH(other, declared->arguments) {
		const struct rt_argument place = argument_of(other);

		if (detail_is_taken(other) && place.take == RT_TAKE_WORD &&
		    place.from == own.from && place.at == own.at && spec->kind == VALUE_NUMBER &&
		    !spec->size && other->kind != VALUE_FLOAT) {
			spec->kind =
				other->kind == VALUE_ENUM && !is_named ? VALUE_SIGNED : other->kind;
			spec->size = other->size;
			spec->names = other->names;
		}
	}
}

static void resolve_member(struct value_spec *spec, const struct detail_request *request)
{
	const struct value_spec asked = *spec;
	SCOPED char *fault =
		member_resolve(request->function.flags & FUNCTION_IMPORT ? NULL : request->debug,
			       &request->function, request->type_names, spec);
	struct map *told = &request->choice->told_members;

	if (!fault)
		return;
	*spec = (struct value_spec){ VALUE_UNKNOWN, PLACE_NOWHERE };
	if (!map_get(told, (uintptr_t)asked.member))
		notice("cannot take arg%u%s of %s: %s", asked.at, asked.member,
		       request->function.name ? request->function.name : "a function", fault);
	map_put(told, (uintptr_t)asked.member, told);
}

/* After the arguments come the call site, and then the values that only the conditions need. */
static void add_unasked(struct callee_detail *detail, const struct detail_request *request,
			const struct signature *declared, bool is_by_debug_info)
{
	const struct conditions *conditions = &request->choice->filters.conditions;
	struct tested_values *tested = &detail->marks.tested;
	struct signature *signature = &detail->signature;

	if (signature->arguments.count > CALL_VALUE_LIMIT) {
		signature->arguments.count = CALL_VALUE_LIMIT + 1;
		signature->arguments.items[CALL_VALUE_LIMIT] = (struct value_spec){ VALUE_UNKNOWN };
	}
	if (detail->marks.rules & RULE_CALL_SITE)
		ARRAY_PUSH(signature->arguments,
			   (struct value_spec){ VALUE_CALL_SITE, PLACE_STACK });
	tested->kept = (uint8_t)(tested->conditions ? signature->arguments.count + 1 : 0);
	for (size_t i = 0; i < conditions->count; i++) {
		struct value_spec spec = conditions->items[i].spec;

		if (!(tested->conditions >> i & 1))
			continue;
		if (spec.member)
			resolve_member(&spec, request);
		else if (detail->marks.rules & RULE_RESHAPED)
			follow_clone(&spec, parameter_of(declared, spec.at));
		if (!conditions->items[i].spec.member)
			follow_width(&spec, declared, conditions->items[i].name);
		condition_check(&conditions->items[i], &spec, is_by_debug_info ? declared : NULL,
				request->function.name, &request->choice->told_members);
		/* Of a string, it tests the address. */
		if (spec.kind == VALUE_STRING && !spec.path.is_in_place)
			spec.kind = VALUE_HEX;
		ARRAY_PUSH(signature->arguments, spec);
		tested->places[i] = (uint8_t)signature->arguments.count;
	}
}

/* Specs that were given win over the declared types. */
static void add_declared(struct callee_detail *detail, const struct detail_request *request)
{
	const struct function *function = &request->function;
	const uint32_t rules = request->choice->wants_all_values ? RULE_ARGUMENTS | RULE_RESULT
								 : detail->marks.rules;
	struct signature *signature = &detail->signature, declared = { 0 };
	const bool is_reshaped = detail->marks.rules & RULE_RESHAPED;
	const bool needs_declared = (rules & (RULE_ARGUMENTS | RULE_RESULT)) || is_reshaped ||
				    detail->marks.tested.conditions ||
				    wants_declared_types(signature);
	const bool is_by_debug_info =
		needs_declared && !(function->flags & FUNCTION_IMPORT) &&
		debug_info_signature(request->debug, function->address, function->name,
				     request->type_names, &declared);

	if (needs_declared && !is_by_debug_info && function->name)
		known_function_signature(function->name, &declared);

	ARRAY_EACH(spec, signature->arguments)
		if (spec->member)
			resolve_member(spec, request);
		else
			follow(spec, parameter_of(&declared, spec->at), is_reshaped);
	if (signature->has_result)
		follow(&signature->result, declared.has_result ? &declared.result : NULL,
		       is_reshaped);

	const bool takes_arguments = (rules & RULE_ARGUMENTS) && !signature->arguments.count;

	for (size_t i = 0; takes_arguments && i < declared.arguments.count; i++)
		ARRAY_PUSH(signature->arguments, declared.arguments.items[i]);
	if ((rules & RULE_RESULT) && !signature->has_result) {
		signature->result = declared.result;
		signature->has_result = declared.has_result;
	}
	add_unasked(detail, request, &declared, is_by_debug_info);
	free(declared.arguments.items);
}

static struct quick_words quick_words_of(const struct value_spec *specs, size_t count)
{
	struct quick_words words = { (uint8_t)count };

	for (size_t i = 0; i < count; i++) {
		if (i == QUICK_WORD_LIMIT || !detail_is_taken(&specs[i]) ||
		    detail_take_of(&specs[i]) != RT_TAKE_WORD || specs[i].kind >= VALUE_ENUM ||
		    specs[i].path.pointers || specs[i].path.shift || specs[i].path.bits)
			return (struct quick_words){ NOT_QUICK };
		words.has_pointer |= specs[i].kind == VALUE_POINTER;
		words.tags[i] = call_value_tag(specs[i].kind, call_value_size_of(&specs[i]));
	}
	return words;
}

static void put_argument(struct buffer *probe, const struct value_spec *spec)
{
	const struct member_path *path = &spec->path;
	struct value_spec first = *spec;

	first.kind = path->pointers ? VALUE_POINTER : spec->kind;

	struct rt_argument argument = argument_of(&first);

	for (size_t i = 0; i < path->pointers; i++) {
		argument.take = RT_TAKE_BASE;
		buffer_put(probe, &argument, sizeof(argument));
		argument = (struct rt_argument){ detail_take_of(spec),
						 path->is_in_place && i + 1 == path->pointers
							 ? RT_FROM_ADDRESS
							 : RT_FROM_MEMORY,
						 path->offsets[i] };
	}
	buffer_put(probe, &argument, sizeof(argument));
}

static void plan_probe(struct callee_detail *detail, const struct choice *choice)
{
	struct signature *signature = &detail->signature;

	ARRAY_EACH(spec, signature->arguments)
		if (detail_is_taken(spec))
			put_argument(&detail->probe, spec);
	signature->has_result &= !choice->estimates_returns;
	detail->exit = (uint16_t)((signature->has_result ? detail_exit_of(&signature->result) : 0) |
				  (detail->marks.readings ? RT_EXIT_READING : 0));
	if (signature->has_result && signature->result.is_kept &&
	    detail_take_of(&signature->result) == RT_TAKE_STD_STRING) {
		const struct rt_argument place = { RT_TAKE_TO_KEEP, RT_FROM_REGISTER,
						   RESULT_PLACE_REGISTER };

		buffer_put(&detail->probe, &place, sizeof(place));
		detail->exit |= RT_EXIT_KEPT_STRING;
	}
	detail->quick_arguments =
		quick_words_of(signature->arguments.items, signature->arguments.count);
	detail->quick_result = quick_words_of(&signature->result, signature->has_result);
}

static struct callee_detail *detail_of_allocator(const struct allocator *allocator)
{
	if (!allocator)
		return NULL;

	struct callee_detail *detail = memory_zeroed(1, sizeof(*detail));

	detail->allocator = allocator;
	detail->exit = allocator_plan_probe(allocator, &detail->probe);
	return detail;
}

struct callee_detail *detail_create(const struct detail_request *request)
{
	struct choice *choice = request->choice;
	struct function function = request->function;
	const bool has_no_code = function.flags & (FUNCTION_SPAN | FUNCTION_OF_LANGUAGE);

	if (choice->heap && !has_no_code)
		return detail_of_allocator(heap_allocator_named(choice->heap, function.name));
	if (!choice->filters.rules.count && !choice->smallest_bytes && !choice->wants_source)
		return NULL;

	struct callee_detail *detail = memory_zeroed(1, sizeof(*detail));

	if (!has_no_code && !(function.flags & FUNCTION_IMPORT))
		function.file =
			debug_info_location(request->debug, function.address, &detail->line);
	detail->file = function.file ? string_copy(function.file) : NULL;
	detail->marks = function_rules_match(
		&choice->filters,
		&(struct candidate){ &function, NULL, request->module_path, choice->style },
		&detail->signature);
	detail->marks.rules &= ~(uint32_t)RULE_BACKTRACE;
	if (has_no_code)
		return detail;
	add_declared(detail, request);
	plan_probe(detail, choice);
	return detail;
}

void detail_match_again(struct callee_detail **detail, const struct detail_request *request)
{
	struct function function = request->function;

	if (!*detail)
		*detail = memory_zeroed(1, sizeof(**detail));
	function.file = (*detail)->file;

	struct marks *marks = &(*detail)->marks;
	const struct marks before = *marks;

	*marks = function_rules_match(&request->choice->filters,
				      &(struct candidate){ &function, NULL, request->module_path,
							   request->choice->style },
				      NULL);
	marks->rules &= ~(uint32_t)RULE_BACKTRACE;
	marks->readings &= before.readings;
	marks->tested.kept = before.tested.kept;
	memcpy(marks->tested.places, before.tested.places, sizeof(before.tested.places));
}

bool detail_forget_values(struct callee_detail *detail)
{
	if (!detail || !(detail->signature.arguments.count || detail->signature.has_result ||
			 detail->marks.readings))
		return false;
	detail->signature.arguments.count = detail->probe.size = detail->exit = 0;
	detail->signature.has_result = false;
	detail->marks.readings = 0;
	return true;
}

void detail_destroy(struct callee_detail *detail)
{
	if (!detail)
		return;
	free(detail->signature.arguments.items);
	free(detail->file);
	buffer_free(&detail->probe);
	free(detail);
}
