#include "decode/syscall_event.h"

#include "base/number.h"
#include "decode/pointee_text.h"

/* The later copy is the better, except of a list that the syscall replaces. */
static struct cursor choose(const struct syscall_argument *argument, struct cursor late,
			    struct cursor early)
{
	if (argument->is_output)
		return late;
	if (!cursor_left(&late) || !cursor_left(&early))
		return cursor_left(&late) ? late : early;
	if (argument->type->shape == SHAPE_STRINGS)
		return pieces_are_all_read(early) ? early : late;
	return pieces_are_all_read(early) && !pieces_are_all_read(late) ? early : late;
}

static struct value value_of(const struct buffer *text)
{
	return (struct value){ text->size, (const char *)text->data };
}

static void put_address(struct buffer *text, uint64_t address)
{
	if (address)
		number_put_hex(text, address);
	else
		buffer_put_text(text, "NULL");
}

static struct value string_value(struct buffer *text, enum argument_shape shape, struct piece piece,
				 uint64_t address)
{
	struct value value = { cursor_left(&piece.bytes), (const char *)piece.bytes.at };

	if (piece.status == PIECE_UNREADABLE) {
		buffer_put_byte(text, STRING_ADDRESS);
		put_address(text, address);
		return value_of(text);
	}
	if (shape == SHAPE_TEXT && value.number && !value.text[value.number - 1])
		value.number--;
	if (piece.status == PIECE_WHOLE && (!value.number || (uint8_t)value.text[0] > STRING_CUT))
		return value;
	buffer_put_byte(text, piece.status == PIECE_CUT ? STRING_CUT : STRING_WHOLE);
	buffer_put(text, value.text, value.number);
	return value_of(text);
}

static struct value payload_value(struct buffer *text, const struct syscall_argument *argument,
				  struct piece piece, uint64_t address)
{
	if (argument->data_bytes)
		return string_value(text, argument->type->shape,
				    piece_cut(piece, argument->data_bytes), address);
	put_address(text, address);
	return value_of(text);
}

static struct value referent_value(struct buffer *text, struct piece piece)
{
	if (piece.status == PIECE_WHOLE)
		return (struct value){ cursor_left(&piece.bytes), (const char *)piece.bytes.at };
	referent_text(text, piece);
	return value_of(text);
}

void syscall_decode(struct syscall_decoder *decoder, const struct tasks_syscall *call,
		    const struct pieces *pieces, const struct pieces *early, struct event *event)
{
	const enum tasks_abi abi = call->abi ? TASKS_ABI_32 : TASKS_ABI_64;
	const struct syscall_type *type = syscall_type_for(
		syscall_table_find(&decoder->table, abi, call->number), call->args);
	const bool has_result = syscall_has_result(call);

	event->schema = &type->schema;
	event->values[type->schema.field_count - 1].number =
		has_result ? (uint64_t)call->result : 0;
	if (type->names_result) {
		struct cursor list = pieces->of[SUBJECT_RESULT];

		decoder->result_text.size = 0;
		event->values[type->schema.field_count - 2] =
			referent_value(&decoder->result_text, piece_next(&list));
	}
	for (size_t i = 0; i < TASKS_ARG_LIMIT; i++) {
		const struct syscall_argument *argument = &type->arguments[i];

		if (!argument->type)
			continue;

		const enum argument_shape shape = argument->type->shape;
		const uint64_t arg = call->args[i];
		struct cursor list =
			early ? choose(argument, pieces->of[i], early->of[i]) : pieces->of[i];
		struct value *value = &event->values[argument->field];
		struct buffer *text = &decoder->texts[i];

		text->size = 0;
		if (argument->when == WHEN_SUCCESS && !syscall_has_succeeded(call))
			list.at = list.end;
		if (shape <= SHAPE_FILE)
			value->number = !argument->is_narrow ? arg
					: argument->type->field.type == FIELD_SIGNED
						? (uint64_t)(int32_t)arg
						: (uint32_t)arg;
		if (shape == SHAPE_FILE) {
			value[1] = referent_value(text, piece_next(&list));
		} else if (shape > SHAPE_DATA) {
			if (!pointee_text(text,
					  &(struct pointee){ argument, call, i, list, pieces }))
				put_address(text, arg);
			*value = value_of(text);
		} else if (shape != SHAPE_NUMBER && argument->type->is_payload) {
			*value = payload_value(text, argument, piece_next(&list), arg);
		} else if (shape != SHAPE_NUMBER) {
			*value = string_value(text, shape, piece_next(&list), arg);
		}
	}
}

void syscall_decoder_free(struct syscall_decoder *decoder)
{
	syscall_table_free(&decoder->table);
	buffer_free(&decoder->result_text);
	for (size_t i = 0; i < TASKS_ARG_LIMIT; i++)
		buffer_free(&decoder->texts[i]);
}

struct value syscall_subject(const struct event *syscall, bool takes_paths)
{
	for (uint32_t i = 0; i < syscall->schema->field_count; i++) {
		const struct field *field = &syscall->schema->fields[i];
		struct value value = syscall->values[i];
		const bool is_directory =
			i && takes_paths && strcmp(field[-1].format, "dirfd") == 0;

		if (field->type != FIELD_TEXT || !value.number)
			continue;
		if ((strcmp(field->format, "referent") == 0 && !is_directory &&
		     !value_is(value, "anon_inode:[eventpoll]")) ||
		    (takes_paths && strcmp(field->format, "path") == 0 &&
		     field_untag(&value) != STRING_ADDRESS))
			return value;
	}
	return (struct value){ 0 };
}
