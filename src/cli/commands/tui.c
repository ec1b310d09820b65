/* `weft tui`. As in uftrace, -f is for the window that it starts at. */
#include "view/tui/tui.h"

#include <unistd.h>

#include "cli/commands.h"

static int parse_options(const struct arguments *given, struct tui_options *options,
			 struct error *error)
{
	const char *fields = given->last[OPTION_OUTPUT_FIELDS];
	struct arguments arguments = *given;

	*options = (struct tui_options){ .graph = GRAPH_DEFAULTS,
					 .starts_at_report = given->last[OPTION_REPORT],
					 .has_color = read_wants_color(given, STDOUT_FILENO) };
	options->graph.shows_source = given->last[OPTION_SRCLINE];
	if (!options->starts_at_report)
		arguments.last[OPTION_OUTPUT_FIELDS] = NULL;

	const int result = report_options_parse(&arguments, &options->report, error);

	return result < 0 || !fields || options->starts_at_report
		       ? result
		       : columns_parse_fields(fields, graph_field_names, &options->graph.fields,
					      error);
}

int command_tui(struct invocation *invocation)
{
	struct tui_options options;
	struct screen *screen = NULL;
	int result = read_check_options(invocation);

	if (result == 0)
		result = parse_options(&invocation->arguments, &options, &invocation->error);
	invocation->is_usage_error = result < 0;
	if (result == 0 && (result = screen_open(&screen, &invocation->error)) == 0) {
		struct reading reading;

		if ((result = reading_open(invocation, NULL, &reading)) == 0)
			result = tui_run(screen, &reading, &options, &invocation->error);
		reading_close(&reading);
	}
	screen_close(screen);
	return result;
}
