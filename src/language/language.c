#include "language/language.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define DECLARE(name) extern const struct language name##_language;
#define ADDRESS(name) &name##_language,

enum {
	FIRST_LINE_BYTES = 256 /* the kernel reads no more of a script */
};

LANGUAGES(DECLARE)

const struct language *const languages[LANGUAGE_COUNT] = { LANGUAGES(ADDRESS) };

static struct language_runtime recognise(const struct elf_file *file, const char *path,
					 bool takes_compiled)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		struct language_runtime runtime = { languages[i] };

		if ((takes_compiled || !languages[i]->is_compiled) &&
		    languages[i]->recognise(file, path, &runtime))
			return runtime;
	}
	return (struct language_runtime){ 0 };
}

struct language_runtime language_recognise(const struct elf_file *file, const char *path)
{
	return recognise(file, path, false);
}

struct language_runtime language_recognise_any(const struct elf_file *file, const char *path)
{
	return recognise(file, path, true);
}

const struct language *language_named_in(const char *text)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		if ((languages[i]->program && strcasestr(text, languages[i]->program)) ||
		    (languages[i]->library && text_starts_with(text, languages[i]->library)))
			return languages[i];
	return NULL;
}

bool language_may_be_in(const char *path)
{
	const char *name = path_base(path);

	return !strstr(name, ".so") || (text_starts_with(name, "lib") && language_named_in(name));
}

const struct language *language_of_name(const char *text)
{
	for (size_t i = 0; text && i < LANGUAGE_COUNT; i++)
		if (languages[i]->prefix && text_starts_with(text, languages[i]->prefix) &&
		    text[strlen(languages[i]->prefix)] != ':')
			return languages[i];
	return NULL;
}

const struct language *language_of_program(const char *path, bool *is_script)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char line[FIRST_LINE_BYTES + 1] = { 0 }, *rest = line + strlen("#!");
	const struct language *found = NULL;

	*is_script = pread(fd, line, FIRST_LINE_BYTES, 0) > 0 && text_starts_with(line, "#!");
	file_close(fd);
	line[strcspn(line, "\n")] = 0;
	/* Any word may be the one, as in "/usr/bin/env -S python3 -u". */
	for (const char *word; *is_script && !found && (word = strsep(&rest, " \t"));)
		found = language_named_in(path_base(word));
	return *is_script ? found : language_named_in(path_base(path));
}

bool language_is_exported(const struct elf_file *file, const char *symbol)
{
	const struct cursor names = elf_file_section(file, ".dynstr", NULL);

	return !names.failed && memmem(names.at, cursor_left(&names), symbol, strlen(symbol) + 1);
}

bool language_owns_symbol(const char *symbol)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		if (languages[i]->owns_symbol && languages[i]->owns_symbol(symbol))
			return true;
	return false;
}

size_t language_number(const struct language *language)
{
	size_t number = 0;

	while (number + 1 < LANGUAGE_COUNT && languages[number] != language)
		number++;
	return number;
}
