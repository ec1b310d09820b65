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

static void put_singular(struct buffer *out, const char *word)
{
	const int ending = text_ends_with(word, "ches") ? 2 : text_ends_with(word, "s");

	buffer_printf(out, " %.*s", (int)strlen(word) - ending, word);
}

/* The noun that is counted comes last, or before "of" or "in". Recordings hold only the plural. */
static void put_one(struct buffer *out, const char *what)
{
	const char *owners = strstr(what, "es' "), *of = strstr(what, " of "),
		   *tail = of ? of : strstr(what, " in ");
	SCOPED char *head =
		string_format("%.*s", (int)(tail ? (size_t)(tail - what) : strlen(what)), what);

	if (owners) {
		buffer_printf(out, " %.*s's%s", (int)(owners - what), what, owners + strlen("es'"));
	} else if (strstr(what, " and ")) {
		buffer_printf(out, " of the %s", what);
	} else if (of && text_ends_with(of, "s") && !text_starts_with(of, " of some ") &&
		   !strchr(of, '_')) {
		put_singular(out, head);
		buffer_put_text(out, " of a");
		put_singular(out, of + strlen(" of "));
	} else {
		put_singular(out, head);
		buffer_put_text(out, tail ? tail : "");
	}
}

static void put_reason_for_one(struct buffer *out, const char *reason)
{
	static const char *const words[][2] = { { "they were ", "it was " },
						{ "they ", "it " },
						{ "their ", "its " },
						{ "them)", "it)" } };

	while (*reason) {
		size_t i = strchr(" (", reason[-1]) ? 0 : COUNT_OF(words);

		while (i < COUNT_OF(words) && !text_starts_with(reason, words[i][0]))
			i++;
		if (i < COUNT_OF(words))
			buffer_put_text(out, words[i][1]);
		else
			buffer_put_byte(out, (uint8_t)*reason);
		reason += i < COUNT_OF(words) ? strlen(words[i][0]) : 1;
	}
}

char *loss_with_count(const char *text, uint64_t count)
{
	const char *reason = strstr(text, " (");

	if (count != 1 || !reason)
		return count ? string_format("%" PRIu64 " %s", count, text) : string_copy(text);

	SCOPED char *what = string_format("%.*s", (int)(reason - text), text);
	struct buffer out = { 0 };

	buffer_put_byte(&out, '1');
	put_one(&out, what);
	buffer_put_byte(&out, ' ');
	put_reason_for_one(&out, reason + 1);
	return buffer_string(&out);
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
	ARRAY_EACH(total, losses->totals) {
		SCOPED char *text = loss_with_count(total->text, total->count);

		notice("lost %s", text);
	}
}

void loss_totals_free(struct loss_totals *losses)
{
	ARRAY_EACH(total, losses->totals)
		free(total->text);
	free(losses->totals.items);
	*losses = (struct loss_totals){ 0 };
}
