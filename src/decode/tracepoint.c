#include "decode/tracepoint.h"
#include "arch/machine.h"
#include "base/number.h"
#include "base/text.h"
#include "decode/recorded_machine.h"

#include <stdio.h>
#include <traceevent/event-parse.h>

enum {
	ID_BYTES = 2,
	TID_OFFSET = 4,
	TID_BYTES = 4
};

void tracepoints_init(struct tracepoints *all, bool is_big_endian, unsigned long_bytes)
{
	*all = (struct tracepoints){ tep_alloc(), .is_big_endian = is_big_endian };
	if (!all->parser)
		abort();
	/* Some print formats of new kernels do not parse, and only their fields are needed. */
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(all->parser, (int)long_bytes);
	tep_set_file_bigendian(all->parser, is_big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
}

static bool is_number(const struct tep_format_field *field)
{
	return !(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) && field->size > 0 &&
	       field->size <= 8;
}

static struct field field_of(const struct tep_format_field *field)
{
	const bool is_address = (field->flags & TEP_FIELD_IS_POINTER) ||
				strstr(field->name, "addr") || strstr(field->name, "flags") ||
				strcmp(field->name, "ip") == 0 ||
				strcmp(field->name, "call_site") == 0;

	if (!is_number(field))
		return (struct field){ field->name, FIELD_TEXT,
				       field->flags & TEP_FIELD_IS_STRING ? "" : "bare" };
	if (strcmp(field->type, "pid_t") == 0)
		return (struct field){ field->name, FIELD_SIGNED, "pid" };
	if (strcmp(field->name, "sig") == 0 || strcmp(field->name, "msr") == 0)
		return (struct field){ field->name, FIELD_UNSIGNED,
				       field->name[0] == 's' ? "signal" : "msr" };
	if (strcmp(field->name, "ret") == 0 && field->size == 8)
		return (struct field){ field->name, FIELD_SIGNED, "" };
	if (is_address)
		return (struct field){ field->name, FIELD_UNSIGNED, "hex" };
	return (struct field){ field->name,
			       field->flags & TEP_FIELD_IS_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED,
			       "" };
}

/* Its fields are the registers, whole, so it takes their types from the syscall's own signature. */
static void type_as_syscall(struct tracepoints *all, struct tracepoint *tracepoint,
			    const char *name)
{
	const int number = syscall_number(TASKS_ABI_64, name);
	const struct syscall_type *type =
		number < 0 ? NULL
			   : syscall_table_find(&all->syscalls, TASKS_ABI_64, (uint32_t)number);

	for (uint32_t i = 0; type && i < tracepoint->schema.field_count && i < TASKS_ARG_LIMIT;
	     i++) {
		const struct syscall_argument *argument = &type->arguments[i];

		if (!argument->type || argument->type->shape > SHAPE_FILE)
			continue;
		tracepoint->schema.fields[i].type = type->schema.fields[argument->field].type;
		tracepoint->schema.fields[i].format = type->schema.fields[argument->field].format;
		if (argument->is_narrow && !all->is_big_endian)
			tracepoint->sizes[i] = sizeof(uint32_t);
	}
}

/* A string's place is known only while no array comes before it. */
static void mark_dynamic(struct tracepoint *tracepoint)
{
	snprintf(tracepoint->dynamic_format, sizeof(tracepoint->dynamic_format),
		 DYNAMIC_FORMAT "%u", tracepoint->fixed_bytes);
	for (uint32_t i = 0; i < tracepoint->schema.field_count; i++) {
		const unsigned long flags = tracepoint->fields[i]->flags;

		if ((flags & TEP_FIELD_IS_DYNAMIC) && !(flags & TEP_FIELD_IS_STRING))
			return;
		if (flags & TEP_FIELD_IS_DYNAMIC)
			tracepoint->schema.fields[i].format = tracepoint->dynamic_format;
	}
}

const struct tracepoint *tracepoints_add(struct tracepoints *all, const char *system,
					 struct cursor format)
{
	struct tep_event *parsed = NULL;
	SCOPED char *text = string_format("%.*s", (int)cursor_left(&format),
					  format.at ? (const char *)format.at : "");
	const bool is_parsed =
		tep_parse_format(all->parser, &parsed, text, strlen(text), system) == 0 && parsed;

	if (!is_parsed || map_get(&all->by_id, (uint32_t)parsed->id))
		return is_parsed ? map_get(&all->by_id, (uint32_t)parsed->id) : NULL;

	struct tracepoint *added = memory_zeroed(1, sizeof(*added));

	*added = (struct tracepoint){ { .name = string_format("%s:%s", system, parsed->name),
					.class = EVENT_TRACEPOINT },
				      .format = parsed,
				      .id = (uint32_t)parsed->id,
				      .fixed_bytes = TID_OFFSET + TID_BYTES };
	for (const struct tep_format_field *field = parsed->format.fields; field;
	     field = field->next) {
		/* A syscall's number, and the strings that newer kernels add, which BPF does not
		 * get. */
		if (strcmp(system, "syscalls") == 0 && text_starts_with(field->name, "__"))
			continue;
		added->fixed_bytes = (uint16_t)MAX(added->fixed_bytes, field->offset + field->size);
		if (field->flags & TEP_FIELD_IS_DYNAMIC) {
			added->last_dynamic = (uint16_t)field->offset;
			added->is_relative = field->flags & TEP_FIELD_IS_RELATIVE;
		}
		if (added->schema.field_count < EVENT_FIELD_LIMIT) {
			added->fields[added->schema.field_count] = field;
			added->sizes[added->schema.field_count] = (uint16_t)field->size;
			added->schema.fields[added->schema.field_count++] = field_of(field);
		}
	}
	mark_dynamic(added);
	if (text_starts_with(added->schema.name, "syscalls:sys_enter_"))
		type_as_syscall(all, added, parsed->name + strlen("sys_enter_"));
	if (strcmp(system, "raw_syscalls") == 0)
		added->schema.fields[0].format = SYSCALL_NUMBER_FORMAT MACHINE_UNAME;
	added->printed = (struct schema){ .name = added->schema.name,
					  .class = EVENT_TRACEPOINT,
					  .field_count = 1,
					  .fields = { { "", FIELD_TEXT, "bare" } } };
	map_put(&all->by_id, added->id, added);
	return added;
}

const struct tracepoint *tracepoints_add_probe(struct tracepoints *all, const char *name,
					       bool is_return)
{
	SCOPED struct buffer text = { 0 };

	buffer_printf(&text,
		      "name: probe\nID: %zu\nformat:\n\tfield:unsigned short "
		      "common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n",
		      FIRST_PROBE_ID + all->by_id.count);
	for (int i = 1; i <= (is_return ? 1 : TASKS_ARG_LIMIT); i++)
		buffer_printf(
			&text,
			is_return ? "\tfield:long retval;\toffset:%2$d;\tsize:%3$d;\tsigned:%1$d;\n"
				  : "\tfield:long arg%d;\toffset:%d;\tsize:%d;\tsigned:1;\n",
			i, 8 * i, 8);
	buffer_put_text(&text, "\nprint fmt: \"\"\n");

	struct tracepoint *added = (struct tracepoint *)tracepoints_add(
		all, "syscalls", cursor_over(text.data, text.size));

	if (!added)
		abort();
	free((void *)added->schema.name);
	added->schema.name = added->printed.name = string_copy(name);
	for (uint32_t i = 0; i < added->schema.field_count; i++)
		added->schema.fields[i].format = "word";
	return added;
}

const char *tracepoint_type_of(const struct tracepoint *tracepoint, uint32_t field)
{
	return tracepoint->fields[field]->type;
}

static uint64_t number_at(const struct tracepoints *all, struct cursor record, uint64_t offset,
			  size_t size)
{
	cursor_take(&record, offset);
	return cursor_ordered(&record, size, all->is_big_endian);
}

const struct tracepoint *tracepoints_of_record(const struct tracepoints *all, struct cursor record)
{
	return map_get(&all->by_id, number_at(all, record, 0, ID_BYTES));
}

uint32_t tracepoints_tid_of_record(const struct tracepoints *all, struct cursor record)
{
	return (uint32_t)number_at(all, record, TID_OFFSET, TID_BYTES);
}

static struct cursor bytes_of(const struct tracepoints *all, const struct tep_format_field *field,
			      struct cursor record)
{
	uint64_t offset = (uint64_t)field->offset, size = (uint64_t)field->size;

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		const uint64_t place = number_at(all, record, offset, sizeof(uint32_t));

		offset = (place & UINT16_MAX) +
			 (field->flags & TEP_FIELD_IS_RELATIVE ? offset + size : 0);
		size = place >> 16;
	}
	cursor_take(&record, offset);
	return cursor_take(&record, size	  ? MIN(size, cursor_left(&record))
				    : field->size ? 0
						  : cursor_left(&record));
}

static struct value array_of(const struct tracepoints *all, const struct tep_format_field *field,
			     struct cursor bytes, struct buffer *text)
{
	const size_t size = field->elementsize - 1 < 8 ? field->elementsize : 1;

	text->size = 0;
	buffer_put_byte(text, '[');
	while (cursor_left(&bytes) >= size) {
		if (text->size > 1)
			buffer_put_text(text, ", ");
		number_put_hex(text, cursor_ordered(&bytes, size, all->is_big_endian));
	}
	buffer_put_byte(text, ']');
	return (struct value){ text->size, buffer_string(text) };
}

/* libtraceevent trusts the record, so it gets a copy that no offset in it can lead out of. */
static void print(struct tracepoints *all, struct cursor record, struct event *event)
{
	enum {
		ROOM_BYTES = 2 * UINT16_MAX
	};
	struct buffer *copy = &all->texts[1], *text = &all->texts[0];
	struct trace_seq line;

	if (!copy->data)
		memset(buffer_reserve(copy, ROOM_BYTES), 0, ROOM_BYTES);
	copy->size = text->size = 0;
	buffer_put(copy, record.at, cursor_left(&record));
	trace_seq_init(&line);
	tep_print_event(
		all->parser, &line,
		&(struct tep_record){ .data = buffer_string(copy), .size = (int)copy->size }, "%s",
		TEP_PRINT_INFO);
	buffer_put(text, line.buffer, (size_t)line.len);
	trace_seq_destroy(&line);
	event->values[0] = (struct value){ text->size, (const char *)text->data };
}

void tracepoints_decode(struct tracepoints *all, const struct tracepoint *tracepoint,
			struct cursor record, struct event *event)
{
	if (all->prints && tracepoint->id < FIRST_PROBE_ID &&
	    !((unsigned)tracepoint->format->flags & TEP_EVENT_FL_FAILED) &&
	    !text_starts_with(tracepoint->schema.name, "syscalls:")) {
		event->schema = &tracepoint->printed;
		print(all, record, event);
		return;
	}
	event->schema = &tracepoint->schema;
	for (uint32_t i = 0; i < tracepoint->schema.field_count; i++) {
		const struct tep_format_field *field = tracepoint->fields[i];
		struct cursor bytes = bytes_of(all, field, record);

		if (is_number(field)) {
			const unsigned spare =
				tracepoint->schema.fields[i].type == FIELD_SIGNED
					? (64U - 8U * (unsigned)tracepoint->sizes[i]) % 64
					: 0;
			const uint64_t bits =
				cursor_ordered(&bytes, tracepoint->sizes[i], all->is_big_endian);

			event->values[i] =
				(struct value){ (uint64_t)((int64_t)(bits << spare) >> spare) };
		} else if (field->flags & TEP_FIELD_IS_STRING) {
			const char *text = bytes.at ? (const char *)bytes.at : "";

			event->values[i] =
				(struct value){ strnlen(text, cursor_left(&bytes)), text };
		} else {
			event->values[i] = array_of(all, field, bytes, &all->texts[i]);
		}
	}
}

static bool uses_field(const struct tep_print_arg *arg, const char *name)
{
	if (arg && arg->type == TEP_PRINT_OP)
		return uses_field(arg->op.left, name) || uses_field(arg->op.right, name);
	if (arg && arg->type == TEP_PRINT_TYPE)
		return uses_field(arg->typecast.item, name);
	return arg && arg->type == TEP_PRINT_FIELD && strcmp(arg->field.name, name) == 0;
}

static const char *find_named(const struct tep_print_arg *arg, const char *field, const char *name)
{
	const struct tep_print_flag_sym *item = NULL;

	if (arg && arg->type == TEP_PRINT_OP) {
		const char *found = find_named(arg->op.left, field, name);

		return found ? found : find_named(arg->op.right, field, name);
	}
	if (arg && arg->type == TEP_PRINT_FLAGS && uses_field(arg->flags.field, field))
		item = arg->flags.flags;
	if (arg && arg->type == TEP_PRINT_SYMBOL && uses_field(arg->symbol.field, field))
		item = arg->symbol.symbols;
	while (item && !(item->str && strcmp(item->str, name) == 0))
		item = item->next;
	return item ? item->value : NULL;
}

bool tracepoint_value_named(const struct tracepoint *tracepoint, uint32_t field, const char *name,
			    uint64_t *value)
{
	const char *text = NULL;
	char *end = NULL;

	for (const struct tep_print_arg *arg = tracepoint->format->print_fmt.args; arg && !text;
	     arg = arg->next)
		text = find_named(arg, tracepoint->fields[field]->name, name);
	if (text)
		*value = strtoull(text, &end, 0);
	return end != text;
}

static void free_tracepoint(void *tracepoint)
{
	free((void *)((struct tracepoint *)tracepoint)->schema.name);
	free(tracepoint);
}

void tracepoints_free(struct tracepoints *all)
{
	map_free(&all->by_id, free_tracepoint);
	for (size_t i = 0; i < EVENT_FIELD_LIMIT; i++)
		buffer_free(&all->texts[i]);
	syscall_table_free(&all->syscalls);
	tep_free(all->parser);
}
