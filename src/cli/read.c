/* The commands that read a recording. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "cli/commands.h"
#include "cli/pager.h"
#include "export/perfetto.h"
#include "view/views.h"

/* As in uftrace: a time with a unit counts from the start, and a bare number is a timestamp. */
static bool parse_moment(const char *text, size_t size, uint64_t start_ns, uint64_t *ns)
{
	if (size && duration_parse(text, size, 0, ns))
		return !__builtin_add_overflow(*ns, start_ns, ns);
	return !size || duration_parse(text, size, NS_PER_S, ns);
}

static int parse_range(const char *text, uint64_t start_ns, struct step_rules *rules,
		       struct error *error)
{
	const char *tilde = strchr(text, '~');

	if (!tilde || !parse_moment(text, (size_t)(tilde - text), start_ns, &rules->from_ns) ||
	    !parse_moment(tilde + 1, strlen(tilde + 1), start_ns, &rules->to_ns))
		return error_set(error, EINVAL,
				 "cannot use --time-range '%s': write FROM~TO, such as 10ms~20ms, "
				 "1s~ or ~500us",
				 text);
	if (start_ns && tilde[1] && rules->to_ns <= rules->from_ns)
		return error_set(error, EINVAL,
				 "cannot use --time-range '%s': it ends before it starts", text);
	return 0;
}

static int make_rules(struct invocation *invocation, uint64_t start_ns, struct step_rules *rules)
{
	const struct arguments *arguments = &invocation->arguments;
	struct error *error = &invocation->error;
	uint64_t depth = UINT64_MAX, max_stack = UINT64_MAX;
	int result;

	*rules = (struct step_rules){
		.hide_events = arguments->last[OPTION_NO_EVENT],
		.hide_calls = arguments->last[OPTION_NO_CALLS],
		.hide_imports = arguments->last[OPTION_NO_LIBCALL],
	};
	if ((result = arguments_number(arguments, OPTION_DEPTH, 1, STEP_DEPTH_LIMIT, &depth,
				       error)) == 0 &&
	    (result = arguments_number(arguments, OPTION_MAX_STACK, 1, STEP_DEPTH_LIMIT, &max_stack,
				       error)) == 0 &&
	    (result = arguments_duration(arguments, OPTION_TIME_FILTER, 1, &rules->shortest_ns,
					 error)) == 0 &&
	    (result = arguments_directory(arguments, OPTION_WITH_SYMS, error)) == 0 &&
	    arguments->last[OPTION_TIME_RANGE])
		result = parse_range(arguments->last[OPTION_TIME_RANGE], start_ns, rules, error);
	depth = MIN(depth, max_stack);
	rules->depth = depth == UINT64_MAX ? 0 : (uint32_t)depth;
	invocation->is_usage_error = result < 0;
	return result;
}

int read_check_options(struct invocation *invocation)
{
	struct step_rules rules;

	return make_rules(invocation, 0, &rules);
}

static int open_output(const char *path, const char *recording, struct error *error)
{
	struct stat ours, theirs;

	if (stat(path, &ours) == 0 && stat(recording, &theirs) == 0 &&
	    ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
		return error_set(error, EINVAL, "cannot write %s: it is the recording itself",
				 path);

	const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	return fd < 0 ? error_system(error, errno, "cannot write %s", path) : fd;
}

static int show(struct invocation *invocation, struct reading *reading, const char *recording,
		void (*view)(struct reading *))
{
	const char *path = invocation->arguments.last[OPTION_OUTPUT];
	const bool to_file = path && strcmp(path, "-") != 0;
	FILE *pager = to_file || invocation->arguments.last[OPTION_NO_PAGER] ? NULL : pager_open();
	struct output output = { .fd = to_file ? open_output(path, recording, &invocation->error)
				       : pager ? fileno(pager)
					       : STDOUT_FILENO };

	if (output.fd < 0)
		return output.fd;
	reading->output = &output;
	view(reading);

	int result = output_finish(&output);

	reading->output = NULL;
	if (to_file && close(output.fd) < 0 && result == 0)
		result = -errno;
	pager_close(pager);
	if (result < 0 && !(pager && result == -EPIPE))
		return error_system(&invocation->error, -result, "cannot write %s",
				    to_file ? path : "to standard output");
	return 0;
}

int read_recording(struct invocation *invocation, const char *path,
		   void (*view)(struct reading *reading))
{
	const char *data = invocation->arguments.last[OPTION_DATA];
	struct reading reading = { 0 };
	int result = read_check_options(invocation);

	path = path ? path : data ? data : DEFAULT_RECORDING;
	if (result == 0)
		result = store_reader_open(path, &reading.reader, &invocation->error);
	if (result == 0)
		result = make_rules(invocation, store_reader_start_ns(reading.reader),
				    &reading.rules);
	if (result == 0) {
		labels_init(&reading.labels, store_reader_catalog(reading.reader),
			    invocation->arguments.last[OPTION_WITH_SYMS]);
		result = show(invocation, &reading, path, view);
	}
	if (view != view_info)
		loss_totals_warn(&reading.losses);
	loss_totals_free(&reading.losses);
	labels_free(&reading.labels);
	store_reader_close(reading.reader);
	return result;
}

int command_replay(struct invocation *invocation)
{
	return read_recording(invocation, NULL, view_replay);
}

int command_report(struct invocation *invocation)
{
	return read_recording(invocation, NULL, view_report);
}

int command_info(struct invocation *invocation)
{
	return read_recording(invocation, NULL,
			      invocation->arguments.last[OPTION_PATCHES] ? view_patches
									 : view_info);
}

int command_dump(struct invocation *invocation)
{
	const char *path = invocation->arguments.last[OPTION_OUTPUT];

	invocation->is_usage_error = true;
	if (!invocation->arguments.last[OPTION_PERFETTO])
		return error_set(
			&invocation->error, EINVAL,
			"`weft dump` needs a format, and the only one so far is --perfetto");
	if ((!path || strcmp(path, "-") == 0) && isatty(STDOUT_FILENO))
		return error_set(
			&invocation->error, EINVAL,
			"will not write a binary trace to the terminal (name a file with -o)");
	return read_recording(invocation, NULL, perfetto_export);
}
