/* The commands that make a recording. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/options/filters.h"
#include "remote/sender.h"
#include "session/capture.h"
#include "view/views.h"

static void print_time(const char *title, uint64_t seconds, uint64_t ns)
{
	printf("%7s time: %6" PRIu64 ".%09" PRIu64 " sec\n", title, seconds, ns);
}

static void print_times(const struct capture_ending *ending)
{
	const struct timeval system = ending->usage.ru_stime, user = ending->usage.ru_utime;

	print_time("elapsed", ending->elapsed_ns / NS_PER_S, ending->elapsed_ns % NS_PER_S);
	print_time("system", (uint64_t)system.tv_sec, (uint64_t)system.tv_usec * NS_PER_US);
	print_time("user", (uint64_t)user.tv_sec, (uint64_t)user.tv_usec * NS_PER_US);
	fflush(stdout);
}

static int open_sender(struct invocation *invocation, const char *path, struct sender **sender)
{
	const char *const *given = invocation->arguments.last;
	struct sender_options options = { .name = path, .token_path = given[OPTION_TOKEN_FILE] };
	const char *conflict = !given[OPTION_HOST]	? "--port and --token-file need --host"
			       : given[OPTION_ROTATE]	? "give --host or --rotate, not both"
			       : strcmp(path, "-") == 0 ? "give --host or -d -, not both"
							: NULL;
	const int result = conflict ? error_set(&invocation->error, EINVAL, "%s", conflict)
				    : remote_parse_endpoint(&invocation->arguments, OPTION_HOST,
							    &options.receiver, &invocation->error);

	invocation->is_usage_error = result < 0;
	return result < 0 ? result : sender_open(&options, sender, &invocation->error);
}

static int record(struct invocation *invocation, const char *path, bool is_read_next)
{
	const char *const *given = invocation->arguments.last;
	struct capture_ending ending = { 0 };
	struct sender *sender = NULL;
	struct record_plan plan;
	int result = record_plan_make(&plan, &invocation->arguments, &invocation->error);

	invocation->is_usage_error = result < 0;
	if (result == 0 && (given[OPTION_HOST] || given[OPTION_PORT] || given[OPTION_TOKEN_FILE]))
		result = open_sender(invocation, path, &sender);

	const struct capture_follower follower = { sender_begin, sender_end, sender };

	plan.options.path = sender ? sender_spill_path(sender) : path;
	plan.options.follower = sender ? &follower : NULL;
	plan.options.hides_losses = is_read_next;
	plan.options.result_streams.output = is_read_next || given[OPTION_TIME];
	if (result == 0)
		result = capture_run(&plan.options, &ending, &invocation->error);
	if (result == 0 && given[OPTION_TIME])
		print_times(&ending);
	if (sender)
		sender_finish(sender);
	sender_destroy(sender);
	invocation->wait_status = ending.wait_status;
	invocation->has_recorded = true;
	record_plan_free(&plan);
	return result;
}

int command_record(struct invocation *invocation)
{
	if (invocation->arguments.last[OPTION_LIST_EVENT])
		return command_list_events(invocation);

	const char *path = invocation->arguments.last[OPTION_DATA];

	return record(invocation, path ? path : DEFAULT_RECORDING, false);
}

static void report_then_replay(struct reading *reading, const void *options)
{
	buffer_put_text(&reading->output->text, "#\n# weft report\n#\n");
	view_report(reading, &REPORT_DEFAULTS);
	loss_totals_free(&reading->losses);
	buffer_put_text(&reading->output->text, "\n#\n# weft replay\n#\n");
	replay_view_for(options)(reading, options);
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
	return result < 0
		       ? result
		       : read_recording(invocation, path,
					arguments->last[OPTION_REPORT] ? report_then_replay
								       : replay_view_for(&options),
					&options);
}

int command_live(struct invocation *invocation)
{
	const char *kept = invocation->arguments.last[OPTION_DATA];

	if (invocation->arguments.last[OPTION_LIST_EVENT])
		return command_list_events(invocation);
	if (kept && strcmp(kept, "-") == 0)
		return error_set(
			&invocation->error, EINVAL,
			"`weft live` cannot replay from standard output (use `weft record -d -`)");
	if (kept || invocation->arguments.last[OPTION_RECORD])
		return record_and_replay(invocation, kept ? kept : DEFAULT_RECORDING);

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
