#include "base/progress.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"

#define QUIET_NS NS_PER_S
#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE "\r\033[K"

/* There is one terminal, as there is one place for notices. */
static uint64_t due_ns;
static bool is_shown;

static bool is_in_foreground(void)
{
	return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void progress_show(const char *action, const char *name, uint64_t done, uint64_t total)
{
	SCOPED struct buffer line = { 0 };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);

	const uint64_t now_ns = (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;

	if (!due_ns)
		due_ns = now_ns + QUIET_NS;
	if (now_ns < due_ns || !total)
		return;
	due_ns = now_ns + REDRAW_NS;
	if (!is_in_foreground())
		return;
	buffer_printf(&line, ERASE "weft: %s ", action);
	text_escape(&line, path_base(name), strnlen(path_base(name), 40));
	buffer_printf(&line, ": %.0f%%", 100 * (double)(done % total) / (double)total);
	if (done >= total)
		buffer_printf(&line, " of pass %" PRIu64, done / total + 1);
	is_shown = file_write_all(STDERR_FILENO, line.data, line.size) == 0;
}

void progress_clear(void)
{
	if (is_shown)
		is_shown = is_in_foreground() &&
			   file_write_all(STDERR_FILENO, ERASE, strlen(ERASE)) < 0;
}

void progress_end(void)
{
	progress_clear();
	due_ns = UINT64_MAX;
}
