/* Lines for the user on stderr, which must not disturb the traced program. See base/error.h. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"

static int notice_fd = STDERR_FILENO;

void notice_redirect(int fd)
{
	notice_fd = fd;
}

/* An O_PATH descriptor is one that weft has let go of. Its reader may have left since. */
static void write_notice(const struct buffer *line)
{
	const int flags = fcntl(notice_fd, F_GETFL);
	char path[32];

	if (flags < 0 || !(flags & O_PATH)) {
		file_write_all(notice_fd, line->data, line->size);
		return;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", notice_fd);

	const int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	sigset_t pipe;

	sigemptyset(&pipe);
	sigaddset(&pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe, NULL);
	if (fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 &&
	    file_write_all(fd, line->data, line->size) == -EPIPE)
		sigtimedwait(&pipe, NULL, &(struct timespec){ 0 });
	file_close(fd);
}

void notice(const char *format, ...)
{
	SCOPED struct buffer line = { 0 };
	char text[2048];
	sigset_t terminal, mask;
	va_list args;

	va_start(args, format);
	text_format_within(text, sizeof(text), format, args);
	va_end(args);
	buffer_put_text(&line, "weft: ");
	text_escape(&line, text, strlen(text));
	buffer_put_byte(&line, '\n');
	/* From the background, under `stty tostop`, it would stop the traced program too. */
	sigemptyset(&terminal);
	sigaddset(&terminal, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &terminal, &mask);
	progress_clear();
	write_notice(&line);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
