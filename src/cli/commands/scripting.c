#include "cli/commands/scripting.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/options/option_file.h"
#include "cli/pager.h"

static int take_own_options(struct invocation *invocation, const struct script *script)
{
	struct arguments *arguments = &invocation->arguments;
	SCOPED char *text = script_recording_options(script);
	char *const *rest = arguments->rest;
	struct error cause;
	char **words = NULL;

	if (!text)
		return 0;

	int result = option_text_split(text, script->path, &words, &invocation->error);

	ARRAY_PUSH(arguments->files, words);
	if (result < 0)
		return result;
	if ((result = arguments_parse(arguments, words, "record", FOR_RECORD, &cause)) == 0 &&
	    *arguments->rest)
		result = error_set(&cause, EINVAL, "'%s' is not an option", *arguments->rest);
	arguments->rest = rest;
	return result < 0 ? error_set(&invocation->error, EINVAL, "in the uftrace-option of %s: %s",
				      script->path, cause.text)
			  : 0;
}

/* The script reads the recording back, so that must be one file on this machine. */
static int check_destination(const struct arguments *arguments, struct error *error)
{
	static const enum option_id elsewhere[] = { OPTION_HOST, OPTION_ROTATE, OPTION_FLIGHT,
						    OPTION_COUNT };
	const char *path = arguments->last[OPTION_DATA];

	return path && strcmp(path, "-") == 0
		       ? error_set(error, EINVAL, "cannot use -d - with -S, which needs a file")
		       : arguments_refuse(arguments, elsewhere,
					  "with -S (record first, and then use `weft script`)",
					  error);
}

/* In a child, since an interpreter changes what the traced program would inherit. */
static int check_apart(struct script *script, struct error *error)
{
	struct error *told = mmap(NULL, sizeof(*told), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const pid_t child = told == MAP_FAILED ? -1 : fork();

	if (child < 0)
		return error_system(error, errno, "cannot check the script %s", script->path);
	if (child == 0) {
		error_set(told, EINVAL, "cannot check the script %s: its interpreter did not start",
			  script->path);
		if (script_check(script, told) == 0)
			told->text[0] = 0;
		_exit(0);
	}
	waitpid(child, NULL, 0);
	*error = *told;
	munmap(told, sizeof(*told));
	return error->text[0] ? -EINVAL : 0;
}

int scripting_prepare(struct invocation *invocation, struct script *script, bool will_record)
{
	int result =
		script_read(script, invocation->arguments.last[OPTION_SCRIPT], &invocation->error);

	if (result < 0 || !will_record)
		return result;
	if ((result = take_own_options(invocation, script)) == 0 &&
	    (result = check_destination(&invocation->arguments, &invocation->error)) == 0)
		result = read_check_options(invocation);
	invocation->is_usage_error = result < 0;
	return result < 0 ? result : check_apart(script, &invocation->error);
}

/* A script may never end. The pager still has the terminal, so weft outlives it. */
static void die_after_pager(int number)
{
	close(STDOUT_FILENO);
	wait(NULL);
	raise(number);
}

/* An interpreter writes to standard output itself, so that becomes the only way to the pager. */
static int run_paged(struct script *script, struct reading *reading,
		     const struct script_options *options, FILE *pager, struct error *error)
{
	const int terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	dup2(fileno(pager), STDOUT_FILENO);
	dup3(terminal, fileno(pager), O_CLOEXEC);
	close(terminal);
	signal(SIGPIPE, SIG_DFL);
	sigaction(
		SIGINT,
		&(struct sigaction){ .sa_handler = die_after_pager, .sa_flags = (int)SA_RESETHAND },
		NULL);

	const int result = script_run(script, reading, options, error);

	signal(SIGINT, SIG_IGN);
	dup2(fileno(pager), STDOUT_FILENO);
	pager_close(pager);
	return result;
}

int scripting_run(struct invocation *invocation, struct script *script, const char *path,
		  enum script_occasion occasion)
{
	const char *const *given = invocation->arguments.last;
	struct script_options options = {
		.command = invocation->arguments.rest,
		.is_recording = occasion != OCCASION_SCRIPT,
		.steps.is_glob = given[OPTION_MATCH] && strcmp(given[OPTION_MATCH], "glob") == 0,
		.steps.events = occasion != OCCASION_SCRIPT ? EVENTS_NONE
				: given[OPTION_KERNEL]	    ? EVENTS_ALL
				: given[OPTION_EVENT_FULL]  ? EVENTS_OUTER
							    : EVENTS_USUAL,
	};
	struct reading reading;
	int result = reading_open(invocation, path, &reading);
	FILE *pager =
		result < 0 || options.is_recording || given[OPTION_NO_PAGER] ? NULL : pager_open();

	if (result == 0)
		result = pager ? run_paged(script, &reading, &options, pager, &invocation->error)
			       : script_run(script, &reading, &options, &invocation->error);
	/* The replay that follows tells of them. */
	if (occasion == OCCASION_LIVE && result == 0)
		loss_totals_free(&reading.losses);
	reading_close(&reading);
	if (!invocation->ending.wait_status)
		invocation->ending.wait_status = W_EXITCODE(script->exit_status & UINT8_MAX, 0);
	return result;
}
