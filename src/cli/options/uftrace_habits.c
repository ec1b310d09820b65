#include "cli/options/uftrace_habits.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "import/perf/perf.h"
#include "session/launch.h"
#include "store/format.h"

/* Each command takes them all, and ignores those that are not in its row. */
static const enum option_id uftrace_options[] = {
	OPTION_AGENT,	       OPTION_ARGUMENT,
	OPTION_AUTO_ARGS,      OPTION_AVG_SELF,
	OPTION_AVG_TOTAL,      OPTION_BUFFER,
	OPTION_CALLER_FILTER,  OPTION_CLOCK,
	OPTION_COLOR,	       OPTION_COLUMN_OFFSET,
	OPTION_COLUMN_VIEW,    OPTION_DATA,
	OPTION_DEBUG,	       OPTION_DEBUG_DOMAIN,
	OPTION_DEMANGLE,       OPTION_DEPTH,
	OPTION_DIFF,	       OPTION_DIFF_POLICY,
	OPTION_DISABLE,	       OPTION_ESTIMATE_RETURN,
	OPTION_EVENT,	       OPTION_EVENT_FULL,
	OPTION_FILTER,	       OPTION_FLAT,
	OPTION_FORCE,	       OPTION_FORMAT,
	OPTION_HELP,	       OPTION_HIDE,
	OPTION_HOST,	       OPTION_KEEP_PID,
	OPTION_KERNEL,	       OPTION_KERNEL_BUFFER,
	OPTION_KERNEL_DEPTH,   OPTION_KERNEL_FULL,
	OPTION_KERNEL_ONLY,    OPTION_KERNEL_SKIP_OUT,
	OPTION_LIBMCOUNT_PATH, OPTION_LIBMCOUNT_SINGLE,
	OPTION_LIBNAME,	       OPTION_LIST_EVENT,
	OPTION_LOC_FILTER,     OPTION_LOGFILE,
	OPTION_MATCH,	       OPTION_MAX_STACK,
	OPTION_NEST_LIBCALL,   OPTION_NOP,
	OPTION_NOTRACE,	       OPTION_NO_ARGS,
	OPTION_NO_CALL_SITE,   OPTION_NO_COMMENT,
	OPTION_NO_EVENT,       OPTION_NO_LIBCALL,
	OPTION_NO_MERGE,       OPTION_NO_PAGER,
	OPTION_NO_PLTBIND,     OPTION_NO_RANDOMIZE_ADDR,
	OPTION_NO_SCHED,       OPTION_NO_SCHED_PREEMPT,
	OPTION_NUM_THREAD,     OPTION_OPT_FILE,
	OPTION_OUTPUT_FIELDS,  OPTION_PATCH,
	OPTION_PORT,	       OPTION_RECORD,
	OPTION_REPORT,	       OPTION_RETVAL,
	OPTION_RT_PRIO,	       OPTION_SAMPLE_TIME,
	OPTION_SCRIPT,	       OPTION_SIGNAL,
	OPTION_SIZE_FILTER,    OPTION_SORT,
	OPTION_SORT_COLUMN,    OPTION_SRCLINE,
	OPTION_SYMBOLS,	       OPTION_SYSTEM,
	OPTION_TASK,	       OPTION_TASK_NEWLINE,
	OPTION_THREADS,	       OPTION_TID,
	OPTION_TIME,	       OPTION_TIME_FILTER,
	OPTION_TIME_RANGE,     OPTION_TRACE,
	OPTION_TRIGGER,	       OPTION_UNPATCH,
	OPTION_VERBOSE,	       OPTION_VERSION,
	OPTION_WATCH,	       OPTION_WITH_SYMS,
	DUMP_chrome,	       DUMP_flame,
	DUMP_graphviz,	       DUMP_mermaid,
	RECV_COMMAND,	       TRACE_PID,
};

enum option_id uftrace_find_option(const char *typed)
{
	enum option_id found = OPTION_COUNT;
	size_t count = 0;

	if (strcmp(typed, "--usage") == 0 || strcmp(typed, "-?") == 0)
		return OPTION_HELP;
	/* As its help spells it. */
	if (strcmp(typed, "--Event") == 0)
		return OPTION_EVENT;
	for (size_t i = 0; i < COUNT_OF(uftrace_options); i++) {
		const struct option *option = &option_table[uftrace_options[i]];

		if (typed[1] == '-' ? strcmp(option->name, typed + 2) == 0
				    : option->letter == typed[1])
			return uftrace_options[i];
		if (typed[1] == '-' && text_starts_with(option->name, typed + 2) && !count++)
			found = uftrace_options[i];
	}
	return count == 1 ? found : OPTION_COUNT;
}

static bool is_recording(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char magic[sizeof(FILE_MAGIC) - 1];
	const bool is_one =
		fd >= 0 && (perf_is_data(fd) || faccessat(fd, "task.txt", F_OK, 0) == 0 ||
			    (file_read_at(fd, magic, sizeof(magic), 0) == 0 &&
			     memcmp(magic, FILE_MAGIC, sizeof(magic)) == 0));

	file_close(fd);
	return is_one;
}

bool uftrace_names_recording(const char *word, bool may_be_function)
{
	struct stat file;

	if (stat(word, &file) < 0)
		return !may_be_function &&
		       (strstr(word, ".data") || strstr(word, ".weft") || strcmp(word, "-") == 0);
	if (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))
		return is_recording(word) ||
		       (!may_be_function && (S_ISDIR(file.st_mode) || !(file.st_mode & S_IXUSR)));
	return !may_be_function;
}

void uftrace_tell_ignored(char *const *words)
{
	struct launch launch = { 0 };
	struct error ignored;

	if (access(words[0], X_OK) < 0 && launch_init(&launch, words, &ignored) < 0)
		notice("ignoring '%s', which is neither a recording nor a program", words[0]);
	if (launch.path)
		launch_free(&launch);
	for (char *const *word = words + 1; *word; word++) {
		if ((*word)[0] == '-') {
			notice("ignoring what follows the program's name, such as %s", *word);
			return;
		}
	}
}
