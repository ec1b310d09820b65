#include "symbol/members.h"

#include <dwarf.h>

#include "symbol/die_search.h"

enum {
	NESTING_LIMIT = 16,
	WORD_BITS = 8 * WORD_BYTES
};

struct walk {
	struct debug_info *info;
	Dwarf_Die type;
	uint64_t offset_bits; /* from the last pointer, or from the start of the argument */
	uint64_t bits;	      /* of a bit field; or 0 */
	uint64_t offsets[MEMBER_POINTER_LIMIT + 1]; /* of each pointer that was followed */
	size_t pointers;
};

static uint64_t offset_bits_of(Dwarf_Die *member)
{
	const uint64_t start = 8 * die_number(member, DW_AT_data_member_location) +
			       die_number(member, DW_AT_data_bit_offset);

	/* Before DWARF 4, a bit field counts from the top of its storage. */
	return dwarf_hasattr(member, DW_AT_bit_offset)
		       ? start + 8 * die_number(member, DW_AT_byte_size) -
				 die_number(member, DW_AT_bit_offset) -
				 die_number(member, DW_AT_bit_size)
		       : start;
}

/* It also looks in members with no name, and in base classes that are not virtual. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool enter_member(struct walk *walk, const char *name, unsigned depth)
{
	if (depth == NESTING_LIMIT || !tag_is_aggregate(dwarf_tag(&walk->type)) ||
	    !die_search_definition(walk->info, &walk->type))
		return false;
	for (int is_inner = 0; is_inner < 2; is_inner++) {
		DIE_EACH_CHILD(member, &walk->type) {
			const int tag = dwarf_tag(&member);
			struct walk next = *walk;

			if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
			    dwarf_hasattr(&member, DW_AT_declaration) ||
			    dwarf_hasattr(&member, DW_AT_virtuality) ||
			    strcmp(die_name(&member), is_inner ? "" : name) != 0 ||
			    !value_type_of(&member, &next.type))
				continue;
			next.offset_bits += offset_bits_of(&member);
			next.bits = die_number(&member, DW_AT_bit_size);
			if (!is_inner || enter_member(&next, name, depth + 1)) {
				*walk = next;
				return true;
			}
		}
	}
	return false;
}

static void follow_pointer(struct walk *walk)
{
	walk->offsets[MIN(walk->pointers, MEMBER_POINTER_LIMIT)] = walk->offset_bits / 8;
	walk->pointers++;
	walk->offset_bits = 0;
}

/* A dot follows a pointer too. */
static char *walk_path(struct walk *walk, const char *path)
{
	for (size_t size; *path; path += size) {
		const int tag = dwarf_tag(&walk->type);

		path += *path == '.' ? 1 : 2;
		size = strcspn(path, ".-");

		SCOPED char *name = string_format("%.*s", (int)size, path);
		Dwarf_Die pointer = walk->type;

		if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
		    tag == DW_TAG_rvalue_reference_type) {
			if (!value_type_of(&pointer, &walk->type))
				return string_format("a void pointer has no member %s", name);
			follow_pointer(walk);
		}
		if (!enter_member(walk, name, 0))
			return string_format(
				dwarf_hasattr(&walk->type, DW_AT_declaration)
					? "the debug information has no members of %s, such as %s"
					: "%s has no member %s",
				die_name(&walk->type)[0] ? die_name(&walk->type) : "its type",
				name);
	}
	return walk->pointers > MEMBER_POINTER_LIMIT
		       ? string_copy("weft follows at most 4 pointers")
		       : NULL;
}

/* How much of a struct each of its registers, or each word of the stack, holds. */
static uint64_t unit_bytes_of(const struct found_parameter *parameter)
{
	return parameter->place == PLACE_VECTOR && parameter->passing.member_bytes
		       ? parameter->passing.member_bytes
		       : WORD_BYTES;
}

/* Moves the place to the word of a struct that holds this offset, if that is known. */
static bool place_word(struct value_spec *spec, const struct found_parameter *parameter,
		       uint64_t offset, bool is_float)
{
	const struct passing *passing = &parameter->passing;
	/* The one place that is known of a mixed struct is that of its integers. */
	const bool is_mixed = passing->way == PASS_REGISTERS && passing->integers &&
			      passing->vectors && parameter->place != PLACE_STACK;

	spec->place = parameter->place;
	spec->at = (uint16_t)(parameter->at + (is_mixed ? 0 : offset / unit_bytes_of(parameter)));
	return offset < UINT16_MAX && (parameter->is_whole || !offset) && !(is_mixed && is_float);
}

static struct value_spec spec_of_member(struct walk *walk, struct type_names *names)
{
	struct value_spec spec = debug_info_type_spec(walk->info, &walk->type, names);
	Dwarf_Die element;
	Dwarf_Word size = 0;

	if (dwarf_tag(&walk->type) == DW_TAG_array_type && value_type_of(&walk->type, &element) &&
	    debug_info_type_spec(walk->info, &element, names).kind == VALUE_CHARACTER) {
		dwarf_aggregate_size(&walk->type, &size);
		return (struct value_spec){
			VALUE_STRING, .path = { .is_in_place = true, .text_bytes = (uint32_t)size }
		};
	}
	spec.path.is_in_place = spec.kind == VALUE_STD_STRING &&
				spec.string_form < STRING_TEXT_LENGTH &&
				tag_is_aggregate(dwarf_tag(&walk->type));
	spec.path.is_signed = spec.kind == VALUE_NUMBER || spec.kind == VALUE_SIGNED;
	return spec;
}

static const char *place_member(struct value_spec *spec, const struct walk *walk,
				const struct found_parameter *parameter)
{
	struct member_path *path = &spec->path;
	const bool is_word = spec->kind != VALUE_STRING && spec->kind != VALUE_STD_STRING;
	const uint64_t first = walk->pointers ? walk->offsets[0] : walk->offset_bits / 8;

	path->pointers = (uint8_t)walk->pointers;
	path->bits = is_word ? (uint8_t)walk->bits : 0;
	path->shift =
		(uint8_t)(walk->offset_bits % (walk->pointers ? 8 : 8 * unit_bytes_of(parameter)));
	for (size_t i = 0; i < walk->pointers; i++) {
		const uint64_t offset =
			i + 1 < walk->pointers ? walk->offsets[i + 1] : walk->offset_bits / 8;

		if (offset > UINT16_MAX)
			return "it lies more than 64 KB into its struct";
		path->offsets[i] = (uint16_t)offset;
	}
	if (parameter->place == PLACE_NOWHERE ||
	    !place_word(spec, parameter, first, !walk->pointers && spec->kind == VALUE_FLOAT) ||
	    (walk->pointers ? first % WORD_BYTES != 0
			    : path->is_in_place || (!is_word && path->shift)) ||
	    (is_word && path->shift &&
	     path->shift + (path->bits ? path->bits : 8U * spec->size) > WORD_BITS))
		return "its place at the function's entry is not known";
	return NULL;
}

char *member_resolve(struct debug_info *info, const struct function *function,
		     struct type_names *names, struct value_spec *spec)
{
	struct found_parameter parameter;

	if (!debug_info_parameter(info, function->address, function->name, names, spec->at,
				  &parameter))
		return string_copy("there is no debug information for that argument");

	struct walk walk = { info, parameter.type };

	if (parameter.is_indirect)
		follow_pointer(&walk);

	char *fault = walk_path(&walk, spec->member);

	if (fault)
		return fault;

	const struct value_spec declared = spec_of_member(&walk, names), asked = *spec;

	*spec = declared;
	/* A format that was given wins, though it cannot make a number wider. */
	if (!asked.wants_declared_type && declared.kind != asked.kind) {
		spec->kind = asked.kind;
		spec->names = asked.names;
		spec->string_form = asked.string_form;
		spec->path.is_in_place =
			asked.kind == VALUE_STRING && declared.kind == VALUE_STRUCT;
	}
	if (!asked.wants_declared_type && asked.size)
		spec->size = declared.size ? MIN(asked.size, declared.size) : asked.size;

	const char *obstacle =
		spec->kind == VALUE_STRUCT ? NULL : place_member(spec, &walk, &parameter);

	return obstacle ? string_copy(obstacle) : NULL;
}
