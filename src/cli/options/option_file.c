#include "cli/options/option_file.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"

/* Copies one word, and returns what follows it; or NULL if a quote is left open. */
static const char *copy_word(const char *at, char **out)
{
	char quote = 0;

	for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
		if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = quote ? (char)0 : *at;
		else
			*(*out)++ = *at;
	}
	*(*out)++ = 0;
	return quote ? NULL : at;
}

int option_text_split(const char *at, const char *path, char ***words, struct error *error)
{
	const size_t size = strlen(at) + 2;
	char **list = *words = memory_zeroed(size, sizeof(char *) + 1),
	     *out = (char *)(list + size);

	while (*(at += strspn(at, " \t\r\n\f\v"))) {
		if (*at == '#') {
			at += strcspn(at, "\r\n");
			continue;
		}
		*list++ = out;
		if (!(at = copy_word(at, &out)))
			return error_set(error, EINVAL,
					 "cannot read the options in %s: a quote is not closed",
					 path);
	}
	return 0;
}

int option_file_read(const char *path, char ***words, struct error *error)
{
	SCOPED struct buffer text = { 0 };
	const int result = file_load_text(&text, path);

	*words = NULL;
	if (result < 0)
		return file_text_error(error, result, "cannot read the options in", path);
	return option_text_split(buffer_string(&text), path, words, error);
}
