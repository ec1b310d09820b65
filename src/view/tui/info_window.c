#include "view/tui/info_window.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "view/views.h"

static void put_title(const struct window *window, struct window_line *line)
{
	(void)window;
	buffer_put_text(&line->text, "weft info");
}

static const char *text_of(const struct window *window, uint32_t item)
{
	return ((const struct info_window *)window)->lines.items[item];
}

static void put_row(const struct window *window, struct window_row row, struct window_line *line)
{
	buffer_put_text(&line->text, text_of(window, row.item));
}

static int print_views(struct buffer *text, struct reading *reading)
{
	struct output output = { .fd = memfd_create("info", MFD_CLOEXEC) };

	if (output.fd < 0)
		return -errno;
	reading->output = &output;
	view_info(reading, NULL);
	view_sources(reading, NULL);
	reading->output = NULL;

	int result = output_finish(&output);

	if (result == 0)
		result = file_read_at(output.fd, buffer_reserve(text, output.written_bytes),
				      output.written_bytes, 0);
	text->size = result == 0 ? output.written_bytes : 0;
	close(output.fd);
	return result;
}

int info_window_open(struct info_window *info, const struct screen *screen, struct reading *reading,
		     struct error *error)
{
	static const struct window_type type = {
		.name = "info",
		.put_title = put_title,
		.put_row = put_row,
		.text_of = text_of,
	};
	const int result = print_views(&info->text, reading);

	if (result < 0)
		return error_system(error, -result, "cannot describe the recording");
	for (char *rest = buffer_string(&info->text); rest && rest[strspn(rest, "\n")];)
		ARRAY_PUSH(info->lines, strsep(&rest, "\n"));
	info->window = (struct window){ &type, screen };
	window_list_all(&info->window, info->lines.count);
	return 0;
}

void info_window_close(struct info_window *info)
{
	window_close(&info->window);
	buffer_free(&info->text);
	free(info->lines.items);
}
