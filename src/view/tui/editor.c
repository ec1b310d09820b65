#include "view/tui/editor.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"

#define EDITORS_WITH_LINES                                                                         \
	"vi vim nvim view gvim vim.basic vim.tiny emacs emacsclient nano pico editor "             \
	"sensible-editor micro joe jed mg mcedit kak hx gedit"

enum {
	SHELL_NOT_FOUND = 127
};

static const char *chosen_editor(void)
{
	const char *visual = getenv("VISUAL"), *editor = getenv("EDITOR");

	return editor && editor[0] ? editor : visual && visual[0] ? visual : "vi";
}

/* The path comes from a recording, so neither the shell nor the editor may take it for more. */
static char *command_for(const char *editor, const struct function *function)
{
	SCOPED char *program = string_format("%.*s", (int)strcspn(editor, " "), editor);
	struct buffer command = { 0 };

	buffer_put_text(&command, editor);
	if (function->line && text_is_word_of(path_base(program), EDITORS_WITH_LINES))
		buffer_printf(&command, " +%" PRIu32, function->line);
	buffer_put_text(&command, function->file[0] == '/' ? " '" : " './");
	for (const char *at = function->file; *at; at++)
		buffer_printf(&command, *at == '\'' ? "'\\%c'" : "%c", *at);
	buffer_put_byte(&command, '\'');
	return buffer_string(&command);
}

int editor_open(struct screen *screen, const struct function *function, struct error *error)
{
	const char *editor = chosen_editor();
	struct stat file;

	if (!function || !function->file[0])
		return error_set(
			error, ENOENT,
			"the source is not known (build with -g, and record with --srcline)");
	if (stat(function->file, &file) < 0)
		return error_system(error, errno, "cannot open %s", function->file);
	if (!S_ISREG(file.st_mode))
		return error_set(error, EINVAL, "cannot open %s: it is not an ordinary file",
				 function->file);

	SCOPED char *command = command_for(editor, function);

	screen_leave(screen);

	const int status = system(command); /* NOLINT(cert-env33-c): EDITOR is a shell command */
	const int result = screen_enter(screen, error);

	if (status < 0 || (WIFEXITED(status) && WEXITSTATUS(status) == SHELL_NOT_FOUND))
		return error_set(error, ENOENT, "cannot run the editor %s (set EDITOR)", editor);
	return result;
}
