/* `weft why`, `weft sql` and `weft view`. */
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options/filters.h"
#include "view/sql/sql.h"
#include "view/web/server.h"
#include "view/why/why.h"

enum {
	OUTLIERS = 3,
	SLOWEST_LIMIT = 10000,
	NANOSECOND_DIGITS = 10
};

/* A timestamp in seconds has fewer digits than one that SQL or JSON gave. */
static int parse_at(const char *text, const struct reading *reading, uint64_t *ns,
		    struct error *error)
{
	if (text && text_is_digits(text) && strlen(text) >= NANOSECOND_DIGITS)
		*ns = strtoull(text, NULL, 10);
	else if (text && (!text[0] || !filters_parse_moment(text, strlen(text), reading, ns)))
		return error_set(error, EINVAL,
				 "cannot use --at '%s': give a time from the start, such as 1.5s, "
				 "or a timestamp",
				 text);
	return 0;
}

static int answer_why(struct reading *reading, const void *context, struct error *error)
{
	const struct arguments *arguments = context;
	uint64_t count = arguments->operand || arguments->last[WHY_AT] ? 1 : OUTLIERS;
	struct why_options options = { arguments->operand, .is_json = arguments->last[WHY_JSON],
				       .is_brief = !arguments->last[WHY_SLOWEST],
				       .is_tail = arguments->last[WHY_TAIL],
				       .is_path = arguments->last[WHY_CRITICAL_PATH] };
	SCOPED struct map tids = { 0 };
	int result;

	if ((result = arguments_number(arguments, WHY_SLOWEST, 1, SLOWEST_LIMIT, &count, error)) <
		    0 ||
	    (result = parse_at(arguments->last[WHY_AT], reading, &options.at_ns, error)) < 0 ||
	    (result = filters_parse_tids(arguments, WHY_TID, reading->reader, &tids, error)) < 0 ||
	    !reading->reader)
		return result;
	options.count = count;
	options.tids = tids.count ? &tids : NULL;
	return why_write(&reading->output->text, reading, &options, error);
}

static bool records(const struct arguments *arguments)
{
	return arguments->last[TRACE_PID] || arguments->last[OPTION_CGROUP] || *arguments->rest;
}

static int check_why(const struct arguments *arguments, struct error *error)
{
	const char *const *given = arguments->last;

	if (given[OPTION_DURATION] && !records(arguments))
		return error_set(
			error, EINVAL,
			"--duration needs something to record: -p PID, -G CGROUP or -- PROGRAM");
	if (records(arguments) && given[OPTION_DATA] && strcmp(given[OPTION_DATA], "-") == 0)
		return error_set(
			error, EINVAL,
			"`weft why` cannot record to standard output (name a file with -d)");
	if (given[WHY_TAIL] &&
	    arguments_refuse(arguments,
			     (const enum option_id[]){ WHY_CRITICAL_PATH, WHY_SLOWEST, WHY_AT,
						       OPTION_COUNT },
			     "with --tail", error) < 0)
		return -EINVAL;
	if (given[WHY_CRITICAL_PATH] &&
	    arguments_refuse(arguments,
			     (const enum option_id[]){ WHY_SLOWEST, WHY_AT, OPTION_COUNT },
			     "with --critical-path", error) < 0)
		return -EINVAL;
	return answer_why(&(struct reading){ 0 }, arguments, error);
}

int command_why(struct invocation *invocation)
{
	struct arguments *arguments = &invocation->arguments;
	const char *path =
		arguments->last[OPTION_DATA] ? arguments->last[OPTION_DATA] : DEFAULT_RECORDING;
	int result = check_why(arguments, &invocation->error);

	invocation->is_usage_error = result < 0;
	if (result == 0 && records(arguments) && (result = read_check_options(invocation)) == 0) {
		arguments->last[OPTION_TREE] = arguments->last[TRACE_PID] ? "" : NULL;
		if (!*arguments->rest && !arguments->last[OPTION_DURATION] && isatty(STDERR_FILENO))
			notice("press Ctrl-C for the answer, once something slow has happened");
		if ((result = record_to_file(invocation, path, true)) == 0)
			notice("the recording is kept in %s", path);
	}
	return result < 0 ? result : read_for_answer(invocation, answer_why, arguments);
}

struct query {
	const char *text;
	size_t format;
};

static int answer_sql(struct reading *reading, const void *context, struct error *error)
{
	const struct query *query = context;

	return sql_run(reading, query->text, (struct sql_style){ (enum sql_format)query->format },
		       error);
}

int command_sql(struct invocation *invocation)
{
	static const char *const formats[] = { "table", "tsv", "csv", "json", NULL };
	const struct arguments *arguments = &invocation->arguments;
	struct query query = { arguments->operand };
	struct output output = { .fd = STDOUT_FILENO };
	SCOPED struct buffer typed = { 0 };
	int result =
		arguments_choice(arguments, SQL_FORMAT, formats, &query.format, &invocation->error);

	if (result == 0 && !query.text == !arguments->last[SQL_SCHEMA])
		result = error_set(&invocation->error, EINVAL,
				   "`weft sql` takes either a query, such as 'select name, dur "
				   "from calls limit 5', or --schema");
	invocation->is_usage_error = result < 0;
	if (result < 0)
		return result;
	if (!query.text) {
		sql_put_schema(&output.text);
		return read_close_output(&output, NULL, 0, &invocation->error);
	}
	if (strcmp(query.text, "-") == 0) {
		if ((result = file_load_text(&typed, "/dev/stdin")) < 0)
			return file_text_error(&invocation->error, result,
					       "cannot read the query from", "standard input");
		query.text = buffer_string(&typed);
	}
	return read_for_answer(invocation, answer_sql, &query);
}

int command_view(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	struct reading reading = { 0 };
	uint64_t port = 0;
	int result =
		arguments_number(arguments, VIEW_PORT, 0, UINT16_MAX, &port, &invocation->error);

	invocation->is_usage_error = result < 0;
	if (result == 0 && (result = reading_open(invocation, NULL, &reading)) == 0)
		result = server_run(
			&reading,
			&(struct server_options){ .port = (uint16_t)port,
						  .opens_browser = !arguments->last[VIEW_NO_OPEN] },
			&invocation->error);
	reading_close(&reading);
	return result;
}
