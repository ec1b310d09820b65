/* Opens a recording and an output, and runs views between them. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options/filters.h"
#include "cli/options/uftrace_habits.h"
#include "cli/pager.h"
#include "import/perf/perf.h"
#include "import/uftrace/uftrace.h"
#include "query/summary/summarise.h"
#include "store/input.h"

enum {
	SMALLEST_SUMMARISED_BYTES = 1 << 20
};

int read_open_output(const char *path, const char *recording, struct error *error)
{
	struct stat ours, theirs;

	if (stat(path, &ours) == 0 && stat(recording, &theirs) == 0 &&
	    ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
		return error_set(error, EINVAL, "cannot write %s: it is the recording itself",
				 path);

	/* As with standard output, the mode is then for whoever opened it to choose. */
	if (path_names_descriptor(path)) {
		const int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

		return fd < 0 ? error_system(error, errno, "cannot write %s", path) : fd;
	}

	const int fd = file_create_private(AT_FDCWD, path, O_TRUNC);

	if (fd == -EPERM && stat(path, &ours) == 0 && ours.st_uid != geteuid())
		return error_set(error, EPERM,
				 "cannot write %s: it is another user's, so it cannot be made "
				 "private (remove it, or name another file)",
				 path);
	return fd < 0 ? error_system(error, -fd, "cannot write %s", path) : fd;
}

int read_close_output(struct output *output, const char *path, int result, struct error *error)
{
	int failure = output_finish(output);

	if (output->fd > STDERR_FILENO && close(output->fd) < 0 && !failure)
		failure = -errno;
	if (result < 0 || !failure || failure == -EPIPE)
		return result;
	return error_system(error, -failure, "cannot write %s", path ? path : "the output");
}

enum coloring {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER
};

#define FORMAT_NAME(name, option, ...) option,

/* A command ignores a format that only another has. */
static int check_format(const struct arguments *arguments, struct error *error)
{
	static const char *const formats[] = { "normal", "html", "csv", FORMATS(FORMAT_NAME) NULL };

	return arguments_choice(arguments, OPTION_FORMAT, formats, &(size_t){ 0 }, error);
}

bool read_has_format(const struct arguments *arguments, const char *format)
{
	return arguments->last[OPTION_FORMAT] &&
	       strcmp(arguments->last[OPTION_FORMAT], format) == 0;
}

static int parse_style(const struct arguments *arguments, enum coloring *coloring,
		       struct error *error)
{
	static const char *const yes[] = { "yes", "on", "true", "always", "y", "1", NULL },
				 *const no[] = { "no", "off", "false", "never", "n", "0", NULL };
	const char *text = arguments->last[OPTION_COLOR] ? arguments->last[OPTION_COLOR] : "auto";

	*coloring = text_is_one_of(text, yes)  ? COLOR_ALWAYS
		    : text_is_one_of(text, no) ? COLOR_NEVER
					       : COLOR_AUTO;
	if (*coloring == COLOR_AUTO && strcmp(text, "auto") != 0)
		return error_set(error, EINVAL,
				 "cannot use --color '%s': it must be yes, no or auto", text);
	return check_format(arguments, error);
}

bool read_wants_color(const struct arguments *arguments, int fd)
{
	const char *terminal = getenv("TERM");
	enum coloring coloring;
	struct error error;

	parse_style(arguments, &coloring, &error);
	if (coloring != COLOR_AUTO)
		return coloring == COLOR_ALWAYS;
	return read_has_format(arguments, "html") ||
	       (isatty(fd) && !getenv("NO_COLOR") && terminal && strcmp(terminal, "dumb") != 0);
}

static void apply_style(const struct arguments *arguments, struct output *output, bool to_file)
{
	output->has_color = read_wants_color(arguments, to_file ? -1 : STDOUT_FILENO);
	output->is_csv = read_has_format(arguments, "csv");
	if (read_has_format(arguments, "html"))
		output_begin_html(output);
}

int read_show(struct invocation *invocation, struct reading *reading, view_function *view,
	      const void *options)
{
	const char *const *given = invocation->arguments.last;
	const char *path = given[OPTION_HTML] ? given[OPTION_HTML] : given[OPTION_OUTPUT];
	const bool to_file = path && strcmp(path, "-") != 0;
	FILE *pager = to_file || invocation->arguments.last[OPTION_NO_PAGER] ? NULL : pager_open();
	struct output output = { .fd = to_file ? read_open_output(path, reading->path,
								  &invocation->error)
				       : pager ? fileno(pager)
					       : STDOUT_FILENO };

	if (output.fd < 0)
		return output.fd;
	apply_style(&invocation->arguments, &output, to_file);
	reading->output = &output;
	view(reading, options);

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

static bool is_directory(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static bool has_perf_data(void)
{
	const int fd = open("perf.data", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const bool is_there = perf_is_data(fd);

	file_close(fd);
	return is_there;
}

static const char *default_path(void)
{
	if (access(DEFAULT_RECORDING, F_OK) == 0)
		return DEFAULT_RECORDING;
	return is_directory("uftrace.data") ? "uftrace.data"
	       : is_directory("ftrace.dir") ? "ftrace.dir"
	       : has_perf_data()	    ? "perf.data"
					    : DEFAULT_RECORDING;
}

static int open_imported(int input, const char *source, bool prints_tracepoints,
			 struct store_reader **reader, struct error *error)
{
	const int fd = file_create_temporary();
	struct pipeline *pipeline = NULL;

	if (fd < 0)
		return error_system(error, -fd, "cannot make a temporary copy of %s (set TMPDIR)",
				    source);

	char *path = string_format("/proc/self/fd/%d", fd);
	int result = pipeline_create_file(path, &pipeline, error);

	if (result == 0)
		store_writer_spare_time(pipeline_file(pipeline));

	if (result == 0 &&
	    (result = perf_is_data(input)
			      ? perf_import(input, source, prints_tracepoints, pipeline, error)
			      : uftrace_import(source, pipeline, error)) < 0)
		pipeline_discard(pipeline);
	if (result == 0 && (result = pipeline_finish(pipeline, error)) == 0)
		result = store_reader_open(path, reader, error);
	free(path);
	close(fd);
	return result;
}

static int open_any(struct invocation *invocation, const char *path, struct store_reader **reader)
{
	struct error *error = &invocation->error;
	const int input = store_input_open(path, error);

	if (input < 0)
		return input;
	if (!perf_is_data(input) && (strcmp(path, "-") == 0 || !is_directory(path)))
		return store_reader_adopt(input, path, reader, error);

	const int result =
		open_imported(input, path, invocation->prints_tracepoints, reader, error);

	close(input);
	return result;
}

int read_check_options(struct invocation *invocation)
{
	enum coloring coloring;
	int result = parse_style(&invocation->arguments, &coloring, &invocation->error);

	if (result == 0)
		result = filters_check(&invocation->arguments, &invocation->error);

	invocation->is_usage_error = result < 0;
	return result;
}

int reading_open(struct invocation *invocation, const char *path, struct reading *reading)
{
	const char *data = invocation->arguments.last[OPTION_DATA];
	int result = read_check_options(invocation);

	path = path ? path : data ? data : default_path();
	*reading = (struct reading){ .path = path };
	if (result == 0 && invocation->arguments.ignores_rest)
		uftrace_tell_ignored(invocation->arguments.rest);
	invocation->arguments.ignores_rest = false;
	if (result == 0)
		result = open_any(invocation, path, &reading->reader);
	if (result == 0 &&
	    (result = filters_apply(&invocation->arguments, reading, invocation->has_recorded,
				    &invocation->error)) < 0)
		invocation->is_usage_error = true;
	return result;
}

void reading_close(struct reading *reading)
{
	loss_totals_warn(&reading->losses);
	loss_totals_free(&reading->losses);
	filters_free(reading);
	store_reader_close(reading->reader);
}

void read_summarise(const char *path)
{
	struct invocation plain = { 0 };
	struct reading reading = { .path = path };
	struct stat file;

	if (strcmp(path, "-") == 0 || path_names_descriptor(path) || stat(path, &file) < 0 ||
	    !S_ISREG(file.st_mode) || file.st_size < SMALLEST_SUMMARISED_BYTES ||
	    store_reader_open(path, &reading.reader, &plain.error) < 0)
		return;
	if (filters_apply(&plain.arguments, &reading, false, &plain.error) == 0 &&
	    summaries_are_worthwhile(&reading) && summaries_append(&reading, &plain.error) < 0)
		notice("the recording is whole, but has no summaries to make it quick to read (%s)",
		       plain.error.text);
	loss_totals_free(&reading.losses);
	reading_close(&reading);
}

static void warn_if_no_source(const struct catalog *catalog)
{
	ARRAY_EACH(function, catalog->functions)
		if (function->file[0])
			return;
	notice("the recording has no source lines (build with -g, and record with --srcline)");
}

int read_recording(struct invocation *invocation, const char *path, view_function *view,
		   const void *options)
{
	struct reading reading;
	int result = reading_open(invocation, path, &reading);

	if (result == 0 && invocation->arguments.last[OPTION_SRCLINE])
		warn_if_no_source(reading.labels.catalog);
	if (result == 0)
		result = read_show(invocation, &reading, view, options);
	reading_close(&reading);
	return result;
}

struct question {
	answer_function *answer;
	const void *options;
	struct error *error;
	int *result;
};

static void ask(struct reading *reading, const void *options)
{
	const struct question *question = options;

	*question->result = question->answer(reading, question->options, question->error);
}

int read_for_answer(struct invocation *invocation, answer_function *answer, const void *options)
{
	int answered = 0;
	const int result = read_recording(
		invocation, NULL, ask,
		&(struct question){ answer, options, &invocation->error, &answered });

	return result < 0 ? result : answered;
}
