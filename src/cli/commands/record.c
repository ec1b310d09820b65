/* The commands that make a recording. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "cli/commands/scripting.h"
#include "remote/sender.h"
#include "view/views.h"

static void print_time(const char *title, uint64_t seconds, uint64_t ns)
{
	printf("%7s time: %6" PRIu64 ".%09" PRIu64 " sec\n", title, seconds, ns);
}

static void print_times(const struct session_ending *ending)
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
	const int result =
		strcmp(path, "-") == 0
			? error_set(&invocation->error, EINVAL, "give --host or -d -, not both")
			: remote_parse_endpoint(&invocation->arguments, OPTION_HOST,
						&options.receiver, &invocation->error);

	invocation->is_usage_error = result < 0;
	return result < 0 ? result : sender_open(&options, sender, &invocation->error);
}

int run_session(struct invocation *invocation, struct session_options options,
		int (*finish)(void *context, const struct session *session, struct error *error))
{
	struct destination_options *destination = &options.destination;
	struct session *session = NULL;
	struct sender *sender = NULL;
	int result = invocation->arguments.last[OPTION_HOST]
			     ? open_sender(invocation, destination->path, &sender)
			     : 0;

	if (destination->rotate_bytes && strcmp(destination->path, "-") == 0) {
		invocation->is_usage_error = true;
		result = error_set(&invocation->error, EINVAL,
				   "--rotate needs an ordinary file, and - is not one");
	}
	if (result == 0 && sender) {
		destination->path = sender_spill_path(sender);
		destination->follower =
			(struct destination_follower){ sender_begin, sender_end, sender };
	}
	if (result == 0)
		result = session_run(&options, &session, &invocation->error);
	if (result == 0 && finish)
		result = finish(options.listener.context, session, &invocation->error);
	invocation->ending = session_close(session);
	if (sender)
		sender_finish(sender);
	else if (result == 0 && destination->path && !destination->rotate_bytes)
		read_summarise(destination->path);
	sender_destroy(sender);
	return result;
}

int record_to_file(struct invocation *invocation, const char *path, bool is_read_next)
{
	const bool prints_times = invocation->arguments.last[OPTION_TIME];
	struct record_plan plan;
	int result = record_plan_make(&plan, &invocation->arguments, &invocation->error);

	invocation->is_usage_error = result < 0;
	plan.session.destination.path = path;
	plan.session.destination.hides_losses = is_read_next;
	plan.session.result_streams.output = is_read_next || prints_times;
	if (result == 0)
		result = run_session(invocation, plan.session, NULL);
	if (result == 0 && prints_times)
		print_times(&invocation->ending);
	invocation->has_recorded = true;
	record_plan_free(&plan);
	return result;
}

/* The script of any -S runs on the finished recording. */
static int record_and_script(struct invocation *invocation, const char *path,
			     enum script_occasion occasion)
{
	struct script script;

	if (!invocation->arguments.last[OPTION_SCRIPT])
		return record_to_file(invocation, path, occasion == OCCASION_LIVE);

	int result = scripting_prepare(invocation, &script, true);

	if (result == 0)
		result = record_to_file(invocation, path, true);
	if (result == 0)
		result = scripting_run(invocation, &script, path, occasion);
	script_free(&script);
	return result;
}

int command_record(struct invocation *invocation)
{
	if (invocation->arguments.last[OPTION_LIST_EVENT])
		return command_list_events(invocation);

	const char *path = invocation->arguments.last[OPTION_DATA];

	return record_and_script(invocation, path ? path : DEFAULT_RECORDING, OCCASION_RECORD);
}

struct live_views {
	struct report_request report; /* its view is NULL without --report */
	struct replay_options replay;
};

static void show_live(struct reading *reading, const void *options)
{
	const struct live_views *views = options;

	if (views->report.view) {
		buffer_put_text(&reading->output->text, "#\n# weft report\n#\n");
		views->report.view(reading, views->report.options);
		loss_totals_free(&reading->losses);
		buffer_put_text(&reading->output->text, "\n#\n# weft replay\n#\n");
	}
	replay_view_for (&views->replay)(reading, &views->replay);
}

static int record_and_replay(struct invocation *invocation, const char *path)
{
	struct arguments of_report = invocation->arguments;
	struct live_views views = { 0 };
	int result =
		replay_options_parse(&invocation->arguments, &views.replay, &invocation->error);

	of_report.last[OPTION_OUTPUT_FIELDS] = NULL; /* -f names the fields of the replay */
	invocation->is_usage_error = result < 0;
	if (result == 0)
		result = read_check_options(invocation);
	if (result == 0 && of_report.last[OPTION_REPORT])
		result = report_request_open(&views.report, invocation, &of_report);
	if (result == 0)
		result = record_and_script(invocation, path, OCCASION_LIVE);
	if (result == 0)
		result = read_recording(invocation, path, show_live, &views);
	report_request_close(&views.report);
	return result;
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
