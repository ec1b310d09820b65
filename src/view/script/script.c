#include "view/script/script.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"

#define OPTION_MARK "uftrace-option:"

int script_read(struct script *script, const char *path, struct error *error)
{
	static const struct interpreter *const interpreters[] = { &python_interpreter,
								  &lua_interpreter };
	const char *extension = strrchr(path, '.');

	*script = (struct script){ .path = path };
	for (size_t i = 0; extension && i < COUNT_OF(interpreters); i++)
		if (strcasecmp(extension, interpreters[i]->extension) == 0)
			script->interpreter = interpreters[i];
	if (!script->interpreter)
		return error_set(error, EINVAL,
				 "cannot run the script %s: its name must end in .py or .lua",
				 path);

	const int result = file_load_text(&script->text, path);

	buffer_string(&script->text);
	return result < 0 ? file_text_error(error, result, "cannot read the script", path) : 0;
}

void script_free(struct script *script)
{
	ARRAY_EACH(pattern, script->patterns)
		free(*pattern);
	free(script->patterns.items);
	buffer_free(&script->text);
}

char *script_recording_options(const struct script *script)
{
	for (const char *at = (const char *)script->text.data; *at; at += strcspn(at, "\n")) {
		at += strspn(at, " \t\n");

		const char *words = at + strspn(at, "#- \t");

		if (words > at && text_starts_with(words, OPTION_MARK)) {
			words += strlen(OPTION_MARK);
			return string_format("%.*s", (int)strcspn(words, "\n"), words);
		}
	}
	return NULL;
}

int script_check(struct script *script, struct error *error)
{
	const int result = script->interpreter->open(script, error);

	script->interpreter->close(script);
	return MIN(result, 0);
}

int script_run(struct script *script, struct reading *reading, const struct script_options *options,
	       struct error *error)
{
	const struct interpreter *interpreter = script->interpreter;

	progress_end();

	int result = interpreter->open(script, error);

	if (result == 0)
		result = interpreter->load(script, error);
	if (result == 0 && script->has_callback[SCRIPT_BEGIN])
		result = interpreter->begin(script, options->is_recording, options->command, error);
	if (result == 0)
		result = script_take_steps(script, reading, &options->steps, error);
	if (result == 0 && script->has_callback[SCRIPT_END])
		result = interpreter->end(script, error);
	if (result == 0 && !memchr(script->has_callback, true, sizeof(script->has_callback)))
		notice("%s defines no callback, such as uftrace_entry", script->path);
	if (!interpreter->close(script) && result >= 0)
		return error_set(error, EIO, "cannot write the output of %s", script->path);
	return MIN(result, 0);
}
