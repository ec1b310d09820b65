/* The commands that make a recording. */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "capture/capture.h"
#include "cli/commands.h"
#include "cli/filters.h"
#include "view/views.h"

enum {
	DEFAULT_MAX_STACK = 1024,
	HIGHEST_PRIORITY = 99
};

static int make_choice(const struct arguments *arguments, struct choice *choice,
		       struct error *error)
{
	int result =
		arguments_either(arguments, OPTION_MATCH, "regex", "glob", &choice->is_glob, error);

	choice->is_forced = arguments->last[OPTION_FORCE];
	choice->skips_imports = arguments->last[OPTION_NO_LIBCALL];
	if (result == 0)
		result = arguments_number(arguments, OPTION_SIZE_FILTER, 0, INT_MAX,
					  &choice->smallest_bytes, error);
	ARRAY_EACH(given, arguments->given)
		if (result == 0 && (given->id == OPTION_PATCH || given->id == OPTION_UNPATCH))
			result = choice_add_rule(choice, given->value, given->id == OPTION_PATCH,
						 error);
	return result;
}

static int make_filters(const struct arguments *arguments, struct choice *choice,
			struct error *error)
{
	uint64_t depth = 0;
	int result;

	if ((result = filters_parse_patterns(arguments, &choice->filters, error)) == 0 &&
	    (result = arguments_number(arguments, OPTION_DEPTH, 1, STEP_DEPTH_LIMIT, &depth,
				       error)) == 0)
		result = arguments_duration(arguments, OPTION_TIME_FILTER, 1,
					    &choice->steps.shortest_ns, error);
	choice->steps.depth = (uint32_t)depth;
	choice->steps.given = choice->filters.given;
	return result;
}

static int make_options(const struct arguments *arguments, struct capture_options *options,
			struct error *error)
{
	uint64_t pid = 0, priority = 0, max_stack = DEFAULT_MAX_STACK;
	int result;

	options->command_line = arguments->all;
	options->program = *arguments->rest ? arguments->rest : NULL;
	options->skips_calls = arguments->last[OPTION_NO_CALLS];
	options->skips_kernel = arguments->last[OPTION_NO_EVENT];
	options->calls.symbol_directory = arguments->last[OPTION_WITH_SYMS];
	options->calls.avoids_tsc = arguments->last[OPTION_NO_TSC];
	options->calls.drops_when_full = !options->program;
	if ((result = arguments_number(arguments, OPTION_PID, 1, INT_MAX, &pid, error)) < 0 ||
	    (result = arguments_number(arguments, OPTION_MAX_STACK, 1, STEP_DEPTH_LIMIT, &max_stack,
				       error)) < 0 ||
	    (result = arguments_duration(arguments, OPTION_DURATION, NS_PER_S,
					 &options->duration_ns, error)) < 0 ||
	    (result = arguments_either(arguments, OPTION_ON_FULL, "wait", "drop",
				       &options->calls.drops_when_full, error)) < 0 ||
	    (result = arguments_number(arguments, OPTION_RT_PRIO, 1, HIGHEST_PRIORITY, &priority,
				       error)) < 0 ||
	    (result = arguments_directory(arguments, OPTION_WITH_SYMS, error)) < 0)
		return result;
	options->pid = (pid_t)pid;
	options->realtime_priority = (int)priority;
	options->fixes_addresses = arguments->last[OPTION_NO_RANDOMIZE_ADDR];
	options->calls.max_depth = (uint32_t)max_stack;
	if (!pid == !options->program)
		return error_set(error, EINVAL,
				 pid ? "give a program to run or -p PID, but not both"
				     : "give a program to run, or -p PID to attach to one (see "
				       "`weft --help`)");
	if (pid && options->fixes_addresses)
		return error_set(error, EINVAL,
				 "cannot use --no-randomize-addr with -p: the process has its "
				 "addresses already");
	if (options->skips_calls && options->skips_kernel)
		return error_set(error, EINVAL,
				 "--no-calls and --no-event together leave nothing to record");
	if (arguments->last[OPTION_DURATION] && !options->duration_ns)
		return error_set(
			error, EINVAL,
			"cannot use a --duration of 0: leave it out to record until the end");
	return make_choice(arguments, options->calls.choice, error);
}

static int record(struct invocation *invocation, const char *path, bool is_read_next)
{
	struct choice choice = { 0 };
	struct capture_options options = { .path = path,
					   .hides_losses = is_read_next,
					   .calls.choice = &choice };
	int result = make_options(&invocation->arguments, &options, &invocation->error);

	/* The replay applies them, to kernel events too. */
	if (result == 0 && !is_read_next)
		result = make_filters(&invocation->arguments, &choice, &invocation->error);
	invocation->is_usage_error = result < 0;
	if (result == 0)
		result = capture_run(&options, &invocation->wait_status, &invocation->error);
	choice_free(&choice);
	return result;
}

int command_record(struct invocation *invocation)
{
	const char *path = invocation->arguments.last[OPTION_DATA];

	return record(invocation, path ? path : DEFAULT_RECORDING, false);
}

static void report_then_replay(struct reading *reading, const void *options)
{
	buffer_put_text(&reading->output->text, "#\n# weft report\n#\n");
	view_report(reading, &REPORT_DEFAULTS);
	loss_totals_free(&reading->losses);
	buffer_put_text(&reading->output->text, "\n#\n# weft replay\n#\n");
	view_replay(reading, options);
}

static int record_and_replay(struct invocation *invocation, const char *path)
{
	const struct arguments *arguments = &invocation->arguments;
	struct replay_options options;
	int result = replay_options_parse(arguments, &options, &invocation->error);

	invocation->is_usage_error = result < 0;
	if (result == 0)
		result = read_check_options(invocation);
	if (result == 0)
		result = record(invocation, path, true);
	return result < 0 ? result
			  : read_recording(invocation, path,
					   arguments->last[OPTION_REPORT] ? report_then_replay
									  : view_replay,
					   &options);
}

int command_live(struct invocation *invocation)
{
	const char *kept = invocation->arguments.last[OPTION_DATA];

	if (kept && strcmp(kept, "-") == 0)
		return error_set(
			&invocation->error, EINVAL,
			"`weft live` cannot replay from standard output (use `weft record -d -`)");
	if (kept)
		return record_and_replay(invocation, kept);

	const int fd = file_create_temporary();

	if (fd < 0)
		return error_system(
			&invocation->error, -fd,
			"cannot make a temporary recording (set TMPDIR, or name one with -d)");

	char *path = string_format("/proc/self/fd/%d", fd);
	const int result = record_and_replay(invocation, path);

	free(path);
	close(fd);
	return result;
}
