#include "view/analysers/event_line.h"

#include <inttypes.h>

#include "base/color.h"
#include "base/text.h"
#include "decode/field_text.h"
#include "event/loss_totals.h"

static void put_fields(struct buffer *out, const struct event *event, uint32_t count,
		       bool with_names)
{
	buffer_put_byte(out, '(');
	for (uint32_t i = 0; i < count; i++) {
		const struct field *field = &event->schema->fields[i];
		const bool is_referent = strcmp(field->format, "referent") == 0;

		buffer_put_text(out, !i || is_referent ? "" : with_names ? " " : ", ");
		if (with_names && field->name[0] && !is_referent) {
			text_escape(out, field->name, strlen(field->name));
			buffer_put_byte(out, '=');
		}
		field_text(out, field, &event->values[i]);
	}
	buffer_put_byte(out, ')');
}

static void put_syscall(struct buffer *out, const struct event *event)
{
	const uint32_t last = event->schema->field_count - 1;

	text_escape(out, event->schema->name, strlen(event->schema->name));
	put_fields(out, event, last, false);
	buffer_put_text(out, " = ");
	if (event->flags & EVENT_UNFINISHED)
		buffer_put_byte(out, '?');
	else
		field_text(out, &event->schema->fields[last], &event->values[last]);
	if (event->flags & EVENT_UNSTARTED)
		buffer_put_text(out, " /* under way at attach */");
}

static bool event_is_like_call(const struct event *event)
{
	return event->schema->class == EVENT_SYSCALL && event->schema->field_count;
}

void event_describe(struct buffer *out, const struct event *event)
{
	const struct schema *schema = event->schema;

	if (event_is_like_call(event)) {
		put_syscall(out, event);
	} else if (event_is(event, &schema_loss)) {
		SCOPED char *text = loss_describe(event);
		SCOPED char *counted = loss_with_count(text, event->values[LOSS_COUNT].number);

		buffer_printf(out, "LOST %s", counted);
	} else {
		text_escape(out, schema->name, strlen(schema->name));
		if (schema->field_count && schema->class != EVENT_SCHED) {
			buffer_put_byte(out, ' ');
			put_fields(out, event, schema->field_count, true);
		}
	}
}

void event_line(struct buffer *out, const struct event *event, bool has_color)
{
	const enum color color = !has_color || event_is_like_call(event) ? COLOR_NONE
				 : event->schema->class <= EVENT_NOTE	 ? COLOR_RED
									 : COLOR_GREEN;

	color_begin(out, color);
	buffer_put_text(out, event_is_like_call(event) ? "" : "/* ");
	event_describe(out, event);
	buffer_put_text(out, event_is_like_call(event) ? "" : " */");
	color_end(out, color);
}
