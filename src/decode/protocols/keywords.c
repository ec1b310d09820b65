#include "decode/protocols/keywords.h"

#include <ctype.h>
#include <strings.h>

#include "decode/protocols/protocol.h"

/* The most frequent come first. */
static const char *const verbs[] = {
	"SELECT",   "UPDATE",	  "INSERT",   "BEGIN",	  "COMMIT",   "END",	 "DELETE",
	"WITH",	    "SET",	  "ROLLBACK", "START",	  "SHOW",     "CALL",	 "EXECUTE",
	"FETCH",    "REPLACE",	  "MERGE",    "COPY",	  "ABORT",    "ALTER",	 "ANALYZE",
	"CHECK",    "CHECKPOINT", "CLOSE",    "CLUSTER",  "COMMENT",  "CREATE",	 "DEALLOCATE",
	"DECLARE",  "DESCRIBE",	  "DISCARD",  "DO",	  "DROP",     "EXPLAIN", "FLUSH",
	"GRANT",    "KILL",	  "LISTEN",   "LOAD",	  "LOCK",     "MOVE",	 "NOTIFY",
	"OPTIMIZE", "PREPARE",	  "REFRESH",  "REINDEX",  "RELEASE",  "RENAME",	 "RESET",
	"REVOKE",   "SAVEPOINT",  "TABLE",    "TRUNCATE", "UNLISTEN", "UNLOCK",	 "USE",
	"VACUUM",   "VALUES",	  "XA",	      NULL
};

const char *keyword_take(struct cursor *text, const char *const *list)
{
	size_t size = 0;

	while (size < cursor_left(text) && (isalpha(text->at[size]) || text->at[size] == '_'))
		size++;

	const char *word = (const char *)cursor_take(text, size).at;

	for (; size && *list; list++)
		if (toupper((unsigned char)word[0]) == **list &&
		    strncasecmp(word, *list, size) == 0 && !(*list)[size])
			return *list;
	return NULL;
}

static void skip_past(struct cursor *text, const char *end)
{
	const uint8_t *found = memmem(text->at, cursor_left(text), end, strlen(end));

	text->at = found ? found + strlen(end) : text->end;
}

static void skip_comments(struct cursor *text)
{
	while (cursor_left(text)) {
		if (bytes_start_with(*text, "/*"))
			skip_past(text, "*/");
		else if (bytes_start_with(*text, "--") || *text->at == '#')
			skip_past(text, "\n");
		else if (isspace(*text->at) || *text->at == '(')
			text->at++;
		else
			return;
	}
}

const char *keyword_of_sql(struct cursor text)
{
	skip_comments(&text);

	const char *first = keyword_take(&text, verbs);

	if (!first || strcmp(first, "BEGIN") != 0 || !bytes_start_with(text, ";"))
		return first;
	text.at++;
	skip_comments(&text);

	const char *second = keyword_take(&text, verbs);

	return second ? second : first;
}
