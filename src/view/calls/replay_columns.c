#include "view/calls/replay_columns.h"

#include <inttypes.h>

#include "base/color.h"
#include "base/file.h"
#include "base/text.h"

const char *const replay_field_names[] = { "duration", "tid",  "addr",	 "time", "delta",
					   "elapsed",  "task", "module", NULL };

static const char *const titles[] = {
	" DURATION ", "   TID  ",	 "   ADDRESS  ",     "     TIMESTAMP    ",  " TIMEDELTA",
	"  ELAPSED ", "      TASK NAME", "     MODULE NAME", "                HOST"
};

/* The ids of a merged recording are two digits longer. */
static int width_of(const struct catalog *catalog, enum replay_field field)
{
	return (int)strlen(titles[field]) + (field == REPLAY_TID && catalog->hosts.count ? 2 : 0);
}

void replay_columns_titles(struct buffer *text, const struct column_list *fields,
			   const struct catalog *catalog, bool shows_source)
{
	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(text, "%c%*s", i ? ' ' : '#', width_of(catalog, fields->items[i]),
			      titles[fields->items[i]]);
	buffer_put_text(text, !fields->count ? ""
			      : shows_source ? "   FUNCTION [SOURCE]\n"
					     : "   FUNCTION\n");
}

static void put_name(struct buffer *text, const char *name, int width)
{
	char *cut = string_format("%.*s", width, name), *escaped = text_escaped(cut);

	buffer_printf(text, "%*s", width, escaped);
	free(escaped);
	free(cut);
}

/* Returns false if the field has no value on this line. */
static bool put_field(struct buffer *text, enum replay_field field, const struct catalog *catalog,
		      const struct replay_line *line)
{
	const uint64_t ns = field == REPLAY_DURATION ? line->duration_ns
			    : field == REPLAY_DELTA  ? line->delta_ns
						     : line->elapsed_ns;
	const int width = width_of(catalog, field);

	if (field == REPLAY_DURATION && line->is_backtrace)
		buffer_put_text(text, " backtrace");
	else if (field == REPLAY_HOST)
		put_name(text, catalog_host(catalog, line->task->tid), width);
	else if (field == REPLAY_TID)
		buffer_printf(text, "[%*" PRIu32 "]", width - 2, line->task->tid);
	else if (field == REPLAY_TIME)
		buffer_printf(text, "%8" PRIu64 ".%09" PRIu64, line->time_ns / NS_PER_S,
			      line->time_ns % NS_PER_S);
	else if (field == REPLAY_TASK)
		put_name(text, line->task_name, width);
	else if (field == REPLAY_MODULE)
		put_name(text,
			 line->function
				 ? path_base(catalog_module(catalog, line->function->module)->path)
				 : "[event]",
			 width);
	else if (field == REPLAY_ADDRESS ? !line->function : ns == NO_DURATION)
		return false;
	else if (field == REPLAY_ADDRESS)
		buffer_printf(text, "%12" PRIx64, line->function->address);
	else
		color_put_duration(text, ns, line->has_color);
	return true;
}

void replay_columns_put(struct buffer *text, const struct column_list *fields,
			const struct catalog *catalog, const struct replay_line *line)
{
	for (size_t i = 0; i < fields->count; i++) {
		buffer_put_byte(text, ' ');
		if (!line || !put_field(text, fields->items[i], catalog, line))
			buffer_printf(text, "%*s", width_of(catalog, fields->items[i]), "");
	}
	buffer_put_text(text, fields->count ? " | " : "");
}
