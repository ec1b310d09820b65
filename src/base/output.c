#include "base/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/color.h"
#include "base/file.h"
#include "base/progress.h"

void output_begin_html(struct output *output)
{
	buffer_put_text(&output->text,
			"<html>\n<head><meta charset='utf-8'></head>\n"
			"<body style='background-color:black;color:white;'>\n<pre>\n");
	output_flush(output);
	output->is_html = true;
}

static bool may_reach_terminal(int fd)
{
	struct stat file;

	return isatty(fd) || (fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode));
}

void output_flush(struct output *output)
{
	if (!output->written_bytes && output->text.size && may_reach_terminal(output->fd))
		progress_end();
	if (output->is_html) {
		struct buffer html = { 0 };

		color_to_html(&html, output->text.data, output->text.size);
		buffer_free(&output->text);
		output->text = html;
	}
	if (!output->failure)
		output->failure = file_write_all(output->fd, output->text.data, output->text.size);
	output->written_bytes += output->text.size;
	output->text.size = 0;
}

int output_finish(struct output *output)
{
	output_flush(output);
	if (output->is_html) {
		output->is_html = false;
		buffer_put_text(&output->text, "</pre>\n</body>\n</html>\n");
		output_flush(output);
	}
	buffer_free(&output->text);
	return output->failure;
}
