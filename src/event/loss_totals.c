#include "event/loss_totals.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"

char *loss_describe(const struct event *event)
{
	const struct value *what = &event->values[LOSS_WHAT], *reason = &event->values[LOSS_REASON];
	struct buffer text = { 0 };

	text_escape(&text, what->text, what->number);
	buffer_put_text(&text, " (");
	text_escape(&text, reason->text, reason->number);
	buffer_put_byte(&text, ')');
	return buffer_string(&text);
}

void loss_totals_add(struct loss_totals *losses, const struct event *event)
{
	if (!event_is(event, &schema_loss))
		return;

	char *text = loss_describe(event);

	ARRAY_EACH(total, losses->totals) {
		if (strcmp(total->text, text) == 0) {
			total->count += event->values[LOSS_COUNT].number;
			free(text);
			return;
		}
	}
	ARRAY_PUSH(losses->totals, (struct loss_total){ text, event->values[LOSS_COUNT].number });
}

void loss_totals_warn(const struct loss_totals *losses)
{
	ARRAY_EACH(total, losses->totals)
		if (total->count)
			notice("lost %" PRIu64 " %s", total->count, total->text);
		else
			notice("lost %s", total->text);
}

void loss_totals_free(struct loss_totals *losses)
{
	ARRAY_EACH(total, losses->totals)
		free(total->text);
	free(losses->totals.items);
	*losses = (struct loss_totals){ 0 };
}
