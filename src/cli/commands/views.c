/* The commands that read a recording, and the options of each. */
#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "export/exports.h"
#include "session/properties.h"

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
	const char *range = arguments->last[OPTION_TIME_RANGE];
	uint64_t offset = DEFAULT_COLUMN_OFFSET;
	const int result = arguments_number(arguments, OPTION_COLUMN_OFFSET, 0, COLUMN_OFFSET_LIMIT,
					    &offset, error);

	*options = REPLAY_DEFAULTS;
	if (range && !arguments->last[OPTION_OUTPUT_FIELDS])
		options->fields = (struct column_list){
			{ range[strspn(range, "0123456789.~ ")] ? REPLAY_ELAPSED : REPLAY_TIME,
			  REPLAY_DURATION, REPLAY_TID },
			3
		};
	options->column_offset = arguments->last[OPTION_COLUMN_VIEW] ? (uint32_t)offset : 0;
	options->is_flat = arguments->last[OPTION_FLAT];
	options->shows_libraries = arguments->last[OPTION_LIBNAME];
	options->shows_source = arguments->last[OPTION_SRCLINE];
	options->splits_leaves = arguments->last[OPTION_NO_MERGE];
	options->hides_comments = arguments->last[OPTION_NO_COMMENT];
	options->hides_call_sites = arguments->last[OPTION_NO_CALL_SITE];
	options->separates_tasks = arguments->last[OPTION_TASK_NEWLINE];
	return result < 0 ? result
			  : parse_fields(arguments, replay_field_names, &options->fields, error);
}

int command_replay(struct invocation *invocation)
{
	struct replay_options options;
	const int parsed =
		replay_options_parse(&invocation->arguments, &options, &invocation->error);

	return run(invocation, parsed, replay_view_for(&options), &options);
}

int report_options_parse(const struct arguments *arguments, struct report_options *options,
			 struct error *error)
{
	static const char *const spread_names[] = { "avg", "min", "max", "stdv", NULL };
	const char *keys = arguments->last[OPTION_SORT];
	struct column_list spread = { 0 }, averages = { 0 };

	ARRAY_EACH(given, arguments->given) {
		if (given->id == OPTION_AVG_TOTAL)
			averages = (struct column_list){ { REPORT_TOTAL_AVG, REPORT_TOTAL_MIN,
							   REPORT_TOTAL_MAX, REPORT_TOTAL_STDV },
							 4 };
		if (given->id == OPTION_AVG_SELF)
			averages = (struct column_list){ { REPORT_SELF_AVG, REPORT_SELF_MIN,
							   REPORT_SELF_MAX, REPORT_SELF_STDV },
							 4 };
	}
	*options = averages.count
			   ? (struct report_options){ averages, { { averages.items[0] }, 1 } }
			   : REPORT_DEFAULTS;
	options->shows_source = arguments->last[OPTION_SRCLINE];
	if (keys)
		options->keys.count = 0;
	if (keys && averages.count &&
	    columns_parse_keys(keys, spread_names, "--sort", &spread, error) == 0) {
		for (size_t i = 0; i < spread.count; i++)
			options->keys.items[options->keys.count++] =
				averages.items[spread.items[i]];
	} else if (keys && columns_parse_keys(keys, report_key_names, "--sort", &options->keys,
					      error) < 0) {
		return -EINVAL;
	}
	return parse_fields(arguments, report_field_names, &options->fields, error);
}

static int parse_task_report(const struct arguments *arguments, struct report_options *options,
			     struct error *error)
{
	const char *keys = arguments->last[OPTION_SORT];

	*options = (struct report_options){ { { TASK_TOTAL, TASK_SELF, TASK_TID, TASK_CALLS }, 4 },
					    { { TASK_TOTAL }, !keys } };

	const int result =
		keys ? columns_parse_keys(keys, task_key_names, "--sort", &options->keys, error)
		     : 0;

	return result < 0 ? result
			  : parse_fields(arguments, task_field_names, &options->fields, error);
}

static int parse_diff(const struct arguments *arguments, struct diff_options *options,
		      struct error *error)
{
	static const char *const names[] = { "abs",	   "no-abs",  "compact", "full",
					     "no-percent", "percent", NULL };
	bool *const choices[] = { &options->keeps_sign, &options->is_full, &options->in_percent };
	struct column_list policies = { 0 };
	uint64_t column = 2;
	int result = arguments_number(arguments, OPTION_SORT_COLUMN, 0, 2, &column, error);

	options->sort_column = (uint32_t)column;
	ARRAY_EACH(given, arguments->given)
		if (result == 0 && given->id == OPTION_DIFF_POLICY)
			result = columns_parse_keys(given->value, names, "--diff-policy", &policies,
						    error);
	for (size_t i = 0; i < policies.count; i++)
		*choices[policies.items[i] / 2] = policies.items[i] % 2;
	if (result == 0)
		result = report_options_parse(arguments, &options->report, error);
	for (size_t i = 0;
	     result == 0 && arguments->last[OPTION_DIFF] && i < options->report.fields.count; i++) {
		const uint8_t field = options->report.fields.items[i];

		if (field >= REPORT_TOTAL_MIN_TS && field != REPORT_CPU_COUNT)
			result = error_set(error, EINVAL,
					   "cannot use %s with --diff: it is not an amount",
					   report_field_names[field]);
	}
	return result;
}

int report_request_open(struct report_request *request, struct invocation *invocation,
			const struct arguments *arguments)
{
	const char *other_path = arguments->last[OPTION_DIFF];
	const bool of_tasks = arguments->last[OPTION_TASK] || arguments->last[OPTION_THREADS];
	struct diff_options *diff = &request->diff;

	*request =
		(struct report_request){ of_tasks ? view_task_report : view_report, &diff->report };

	const int result = of_tasks
				   ? parse_task_report(arguments, &diff->report, &invocation->error)
				   : parse_diff(arguments, diff, &invocation->error);

	invocation->is_usage_error = result < 0;
	if (result < 0 || of_tasks || !other_path)
		return result;
	request->view = view_report_diff;
	request->options = diff;
	diff->other = &request->other;
	return reading_open(invocation, other_path, &request->other);
}

void report_request_close(struct report_request *request)
{
	if (request->diff.other)
		reading_close(&request->other);
}

int command_report(struct invocation *invocation)
{
	const char *const *given = invocation->arguments.last;
	struct report_request request;

	if (given[OPTION_HTML])
		return run(invocation,
			   given[OPTION_DIFF] || given[OPTION_TASK] || given[OPTION_THREADS] ||
					   given[OPTION_FORMAT]
				   ? error_set(&invocation->error, EINVAL,
					       "cannot use --html with --diff, --task or --format")
				   : 0,
			   view_page, NULL);

	int result = report_request_open(&request, invocation, &invocation->arguments);

	if (result == 0)
		result = read_recording(invocation, NULL, request.view, request.options);
	report_request_close(&request);
	return result;
}

int command_graph(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const bool of_tasks = arguments->last[OPTION_TASK];
	struct graph_options options = GRAPH_DEFAULTS;

	options.function = arguments->operand;
	options.shows_source = arguments->last[OPTION_SRCLINE];
	if (of_tasks)
		options.fields = (struct column_list){ { TASK_TOTAL, TASK_SELF, TASK_TID }, 3 };

	const int result =
		parse_fields(arguments, of_tasks ? task_graph_field_names : graph_field_names,
			     &options.fields, &invocation->error);

	return run(invocation, result, of_tasks ? view_task_graph : view_graph, &options);
}

struct variant {
	enum option_id id;
	unsigned traits; /* of a format */
	view_function *view;
};

/* Leaves the choice alone if no variant was asked for. Returns false if several were. */
static bool choose_variant(const struct arguments *arguments, const struct variant *variants,
			   size_t count, struct variant *chosen)
{
	size_t given = 0;

	for (size_t i = 0; i < count; i++) {
		given += arguments->last[variants[i].id] != NULL;
		*chosen = arguments->last[variants[i].id] ? variants[i] : *chosen;
	}
	return given <= 1;
}

/* A pipeline keeps its properties only for a listener. */
static void ignore_event(void *context, const struct event *event)
{
	(void)context;
	(void)event;
}

static int describe_system(struct invocation *invocation)
{
	struct pipeline *machine = pipeline_create_live(ignore_event, NULL);
	int result = read_check_options(invocation);

	properties_write_machine(machine, invocation->arguments.all);
	if (result == 0)
		result = read_show(invocation, &(struct reading){ .path = "" }, view_system,
				   pipeline_catalog(machine));
	pipeline_discard(machine);
	return result;
}

int command_info(struct invocation *invocation)
{
	static const struct variant variants[] = { { OPTION_PATCHES, 0, view_patches },
						   { OPTION_SYMBOLS, 0, view_symbols },
						   { OPTION_TASK, 0, view_task_info } };
	const struct arguments *arguments = &invocation->arguments;
	struct variant chosen = { .view = view_info };
	int result = 0;

	if (arguments->last[OPTION_SYSTEM])
		return describe_system(invocation);
	if (!choose_variant(arguments, variants, COUNT_OF(variants), &chosen))
		result = error_set(&invocation->error, EINVAL,
				   "give only one of --patches, --symbols and --task");
	return run(invocation, result, chosen.view, arguments->operand);
}

static int dump_uftrace(struct invocation *invocation)
{
	const char *directory = invocation->arguments.last[OPTION_OUTPUT];
	struct reading reading;
	int result = reading_open(invocation, NULL, &reading);

	if (result == 0)
		result = uftrace_export(&reading, directory ? directory : "uftrace.data",
					&invocation->error);
	reading_close(&reading);
	return result;
}

/* The tables hold whole calls, which only a time range and a choice of tasks can narrow. */
static int refuse_filters(const struct arguments *arguments, const char *format,
			  struct error *error)
{
	static const enum option_id taken[] = { OPTION_TIME_RANGE, OPTION_TID, OPTION_NO_EVENT,
						OPTION_NO_SCHED };

	ARRAY_EACH(given, arguments->given) {
		bool is_taken =
			(option_table[given->id].commands & (FOR_REPLAY | FOR_INFO)) != FOR_REPLAY;

		for (size_t i = 0; i < COUNT_OF(taken); i++)
			is_taken |= given->id == taken[i];
		if (!is_taken)
			return error_set(error, EINVAL,
					 "cannot use --%s with --%s (of the filters, it takes -r, "
					 "--tid, --no-event and --no-sched)",
					 option_table[given->id].name, format);
	}
	return 0;
}

/* A part of a recording would be loaded again with the whole. */
static int dump_clickhouse(struct invocation *invocation)
{
	const char *const *given = invocation->arguments.last;
	const struct clickhouse_options options = { given[OPTION_CLICKHOUSE],
						    given[OPTION_DATABASE] ? given[OPTION_DATABASE]
									   : "weft" };
	struct reading reading;

	ARRAY_EACH(option, invocation->arguments.given) {
		invocation->is_usage_error =
			option->id == OPTION_OUTPUT ||
			(option_table[option->id].commands & (FOR_REPLAY | FOR_INFO)) == FOR_REPLAY;
		if (invocation->is_usage_error)
			return error_set(&invocation->error, EINVAL,
					 "cannot use --%s with --clickhouse, which loads a whole "
					 "recording",
					 option_table[option->id].name);
	}

	int result = reading_open(invocation, NULL, &reading);

	if (result == 0)
		result = clickhouse_export(&reading, &options, &invocation->error);
	reading_close(&reading);
	return result;
}

#define FORMAT_VARIANT(name, option, traits, help) { DUMP_##name, traits, name##_export },
#define FORMAT_TYPED(name, option, ...) "--" option ", "

int command_dump(struct invocation *invocation)
{
	static const struct variant formats[] = { { OPTION_UFTRACE },
						  { OPTION_CLICKHOUSE },
						  FORMATS(FORMAT_VARIANT) };
	struct arguments *arguments = &invocation->arguments;
	const char *path = arguments->last[OPTION_OUTPUT];
	struct error *error = &invocation->error;
	struct flame_options flame = { 0 };
	struct variant format = { .view = view_raw };
	int result = arguments_duration(arguments, OPTION_SAMPLE_TIME, 1, &flame.sample_ns, error);

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (formats[i].view && read_has_format(arguments, option_table[formats[i].id].name))
			arguments->last[formats[i].id] = "";
	if (!choose_variant(arguments, formats, COUNT_OF(formats), &format))
		result = error_set(error, EINVAL,
				   "`weft dump` takes one format: " FORMATS(
					   FORMAT_TYPED) "--uftrace or --clickhouse");
	else if (arguments->last[OPTION_DATABASE] && !arguments->last[OPTION_CLICKHOUSE])
		result = error_set(error, EINVAL, "--database applies only to --clickhouse");
	else if ((format.traits & FORMAT_IS_BINARY) && (!path || strcmp(path, "-") == 0) &&
		 isatty(STDOUT_FILENO))
		result = error_set(
			error, EINVAL,
			"will not write a binary trace to the terminal (name a file with -o)");
	/* Only the raw dump can be a page. */
	if (format.view != view_raw && read_has_format(arguments, "html")) {
		notice("ignoring --format html, since --%s is a format",
		       option_table[format.id].name);
		arguments->last[OPTION_FORMAT] = NULL;
	}
	if (result == 0 && (format.traits & FORMAT_SKIPS_CALL_FILTERS))
		result = refuse_filters(arguments, option_table[format.id].name, error);
	if (result == 0 && !format.view)
		return (arguments->last[OPTION_UFTRACE] ? dump_uftrace
							: dump_clickhouse)(invocation);
	return run(invocation, result, format.view, &flame);
}
