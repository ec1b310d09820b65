/* Opens a recording and an output, and runs views between them. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/filters.h"
#include "cli/pager.h"
#include "import/uftrace.h"
#include "view/views.h"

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
		view_function *view, const void *options)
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

static const char *default_path(void)
{
	if (access(DEFAULT_RECORDING, F_OK) == 0)
		return DEFAULT_RECORDING;
	return is_directory("uftrace.data") ? "uftrace.data"
	       : is_directory("ftrace.dir") ? "ftrace.dir"
					    : DEFAULT_RECORDING;
}

static int open_imported(const char *directory, struct store_reader **reader, struct error *error)
{
	const int fd = file_create_temporary();
	struct store_writer *writer = NULL;

	if (fd < 0)
		return error_system(error, -fd, "cannot make a temporary copy of %s (set TMPDIR)",
				    directory);

	char *path = string_format("/proc/self/fd/%d", fd);
	int result = store_writer_create(path, &writer, error);

	if (result == 0 && (result = uftrace_import(directory, writer, error)) < 0)
		store_writer_discard(writer);
	if (result == 0 && (result = store_writer_finish(writer, error)) == 0)
		result = store_reader_open(path, reader, error);
	free(path);
	close(fd);
	return result;
}

int read_check_options(struct invocation *invocation)
{
	const int result = filters_check(&invocation->arguments, &invocation->error);

	invocation->is_usage_error = result < 0;
	return result;
}

int read_recording(struct invocation *invocation, const char *path, view_function *view,
		   const void *options)
{
	const char *data = invocation->arguments.last[OPTION_DATA];
	struct reading reading = { 0 };
	int result = read_check_options(invocation);

	path = path ? path : data ? data : default_path();
	if (result == 0)
		result = is_directory(path)
				 ? open_imported(path, &reading.reader, &invocation->error)
				 : store_reader_open(path, &reading.reader, &invocation->error);
	if (result == 0 &&
	    (result = filters_apply(&invocation->arguments, &reading, &invocation->error)) < 0)
		invocation->is_usage_error = true;
	if (result == 0)
		result = show(invocation, &reading, path, view, options);
	if (view != view_info)
		loss_totals_warn(&reading.losses);
	loss_totals_free(&reading.losses);
	filters_free(&reading);
	store_reader_close(reading.reader);
	return result;
}
