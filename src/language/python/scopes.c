#include "language/python/scopes.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

struct scope {
	size_t indent, names_size; /* of its first line; and of the names before its own */
};

struct scan {
	const char *at;
	uint32_t line;
	ARRAY(struct scope) open;
	struct buffer names;
};

/* The process names the file, which must not keep the recorder waiting. */
static bool load_regular(struct buffer *text, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       file_load_text(text, path) == 0;
}

static void pass_string(struct scan *scan)
{
	const char *start = scan->at;
	const size_t quotes = start[1] == start[0] && start[2] == start[0] ? 3 : 1;

	for (scan->at += quotes; *scan->at && strncmp(scan->at, start, quotes) != 0; scan->at++) {
		scan->at += scan->at[0] == '\\' && scan->at[1];
		scan->line += *scan->at == '\n';
	}
	scan->at += *scan->at ? quotes : 0;
}

/* A statement goes on past the end of a line inside brackets, or after a backslash. */
static void pass_statement(struct scan *scan)
{
	for (int depth = 0; *scan->at;) {
		const char letter = *scan->at;

		if (letter == '"' || letter == '\'') {
			pass_string(scan);
			continue;
		}
		scan->at += letter == '#' ? strcspn(scan->at, "\n")
					  : 1U + (letter == '\\' && scan->at[1] == '\n');
		scan->line += scan->at[-1] == '\n';
		depth += !!strchr("([{", letter) - !!strchr(")]}", letter);
		if (letter == '\n' && depth <= 0)
			return;
	}
}

/* Returns what follows the word, or NULL if the text does not start with it. */
static const char *after_word(const char *text, const char *word)
{
	const size_t blanks = text_starts_with(text, word) ? strspn(text + strlen(word), " \t") : 0;

	return blanks ? text + strlen(word) + blanks : NULL;
}

/* Returns the name that the statement defines, or NULL. */
static const char *defined_name(const char *statement, bool *is_function)
{
	const char *plain = after_word(statement, "async"),
		   *function = after_word(plain ? plain : statement, "def");

	*is_function = function;
	return function ? function : after_word(statement, "class");
}

/* Returns false if the line does not define the name. Lambdas and comprehensions are "<...>". */
static bool scan_to(struct scan *scan, uint32_t line, const char *name)
{
	for (; *scan->at && scan->line <= line; pass_statement(scan)) {
		const size_t indent = strspn(scan->at, " \t");
		bool is_function;
		const char *statement = scan->at + indent,
			   *defined = defined_name(statement, &is_function);

		if (strchr("#\n\f", *statement))
			continue;
		while (scan->open.count && scan->open.items[scan->open.count - 1].indent >= indent)
			scan->names.size = scan->open.items[--scan->open.count].names_size;
		if (scan->line == line && name[0] != '<')
			return *statement == '@' || (defined && text_starts_with(defined, name));
		if (!defined)
			continue;
		ARRAY_PUSH(scan->open, (struct scope){ indent, scan->names.size });
		buffer_printf(&scan->names, "%.*s.%s", (int)strcspn(defined, "(: \t\\\n"), defined,
			      is_function ? "<locals>." : "");
	}
	return name[0] == '<';
}

char *python_scopes_around(pid_t pid, const char *file, uint32_t line, const char *name)
{
	SCOPED char *inside =
		string_format("/proc/%d/%s/%s", pid, file[0] == '/' ? "root" : "cwd", file);
	SCOPED struct buffer text = { 0 };
	struct scan scan = { .line = 1 };

	if (strcmp(name, "<module>") != 0 &&
	    (load_regular(&text, inside) || load_regular(&text, file))) {
		scan.at = buffer_string(&text);
		if (!scan_to(&scan, line, name))
			scan.names.size = 0;
	}
	free(scan.open.items);
	return buffer_string(&scan.names);
}
