/* The commands that read a recording, and the options of each. */
#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "export/exports.h"

enum {
	DEFAULT_COLUMN_OFFSET = 8,
	COLUMN_OFFSET_LIMIT = 100
};

static int parse_fields(const struct arguments *arguments, const char *const *names,
			struct column_list *fields, struct error *error)
{
	const char *text = arguments->last[OPTION_OUTPUT_FIELDS];

	return text ? columns_parse_fields(text, names, fields, error) : 0;
}

/* `parsed` is the result of parsing the view's options. */
static int run(struct invocation *invocation, int parsed, view_function *view, const void *options)
{
	invocation->is_usage_error = parsed < 0;
	return parsed < 0 ? parsed : read_recording(invocation, NULL, view, options);
}

int replay_options_parse(const struct arguments *arguments, struct replay_options *options,
			 struct error *error)
{
	uint64_t offset = DEFAULT_COLUMN_OFFSET;
	const int result = arguments_number(arguments, OPTION_COLUMN_OFFSET, 0, COLUMN_OFFSET_LIMIT,
					    &offset, error);

	*options = REPLAY_DEFAULTS;
	options->column_offset = arguments->last[OPTION_COLUMN_VIEW] ? (uint32_t)offset : 0;
	options->splits_leaves = arguments->last[OPTION_NO_MERGE];
	options->hides_comments = arguments->last[OPTION_NO_COMMENT];
	options->separates_tasks = arguments->last[OPTION_TASK_NEWLINE];
	return result < 0 ? result
			  : parse_fields(arguments, replay_field_names, &options->fields, error);
}

int command_replay(struct invocation *invocation)
{
	struct replay_options options;

	return run(invocation,
		   replay_options_parse(&invocation->arguments, &options, &invocation->error),
		   view_replay, &options);
}

static int parse_report(const struct arguments *arguments, struct report_options *options,
			struct error *error)
{
	static const char *const spread_names[] = { "avg", "min", "max", NULL };
	const bool is_average =
		arguments->last[OPTION_AVG_TOTAL] || arguments->last[OPTION_AVG_SELF];
	const uint8_t average =
		arguments->last[OPTION_AVG_SELF] ? REPORT_SELF_AVG : REPORT_TOTAL_AVG;
	const char *keys = arguments->last[OPTION_SORT];
	struct column_list spread = { 0 };

	*options = REPORT_DEFAULTS;
	if (arguments->last[OPTION_AVG_TOTAL] && arguments->last[OPTION_AVG_SELF])
		return error_set(error, EINVAL,
				 "give --avg-total or --avg-self, but not both (-f can show both)");
	if (is_average)
		*options = (struct report_options){
			{ { average, (uint8_t)(average + 1), (uint8_t)(average + 2) }, 3 },
			{ { average }, 1 }
		};
	if (keys)
		options->keys.count = 0;
	if (keys && is_average &&
	    columns_parse_keys(keys, spread_names, "--sort", &spread, error) == 0) {
		for (size_t i = 0; i < spread.count; i++)
			options->keys.items[options->keys.count++] =
				(uint8_t)(average + spread.items[i]);
	} else if (keys && columns_parse_keys(keys, report_key_names, "--sort", &options->keys,
					      error) < 0) {
		return -EINVAL;
	}
	return parse_fields(arguments, report_field_names, &options->fields, error);
}

int command_report(struct invocation *invocation)
{
	struct report_options options;

	return run(invocation, parse_report(&invocation->arguments, &options, &invocation->error),
		   view_report, &options);
}

int command_graph(struct invocation *invocation)
{
	struct graph_options options = GRAPH_DEFAULTS;

	options.function = invocation->arguments.operand;
	return run(invocation,
		   parse_fields(&invocation->arguments, graph_field_names, &options.fields,
				&invocation->error),
		   view_graph, &options);
}

int command_info(struct invocation *invocation)
{
	return run(invocation, 0,
		   invocation->arguments.last[OPTION_PATCHES] ? view_patches : view_info, NULL);
}

int command_dump(struct invocation *invocation)
{
	static const struct {
		enum option_id id;
		view_function *export;
	} formats[] = { { OPTION_PERFETTO, perfetto_export },
			{ OPTION_CHROME, chrome_export },
			{ OPTION_FLAME_GRAPH, flame_export },
			{ OPTION_GRAPHVIZ, graphviz_export } };
	const struct arguments *arguments = &invocation->arguments;
	const char *path = arguments->last[OPTION_OUTPUT];
	struct error *error = &invocation->error;
	struct flame_options flame = { 0 };
	view_function *export = NULL;
	int result = arguments_duration(arguments, OPTION_SAMPLE_TIME, 1, &flame.sample_ns, error),
	    given = 0;

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		given += arguments->last[formats[i].id] != NULL;
		export = arguments->last[formats[i].id] ? formats[i].export : export;
	}
	if (given != 1)
		result = error_set(error, EINVAL,
				   "`weft dump` needs one format: --perfetto, --chrome, "
				   "--flame-graph or --graphviz");
	else if (arguments->last[OPTION_SAMPLE_TIME] && export != flame_export)
		result = error_set(error, EINVAL, "--sample-time applies only to --flame-graph");
	else if (export == perfetto_export && (!path || strcmp(path, "-") == 0) &&
		 isatty(STDOUT_FILENO))
		result = error_set(
			error, EINVAL,
			"will not write a binary trace to the terminal (name a file with -o)");
	return run(invocation, result, export, &flame);
}
