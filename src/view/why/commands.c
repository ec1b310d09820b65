#include "view/why/commands.h"

#include <inttypes.h>

#include "base/text.h"
#include "store/event_scan.h"

enum {
	SHOWN_BYTES = 72
};

/* As a list is stored: ["gcc", "-c", "a.c"]. Each word gets a newline after it. */
static void take_list(struct buffer *words, struct value list)
{
	bool is_quoted = false;

	words->size = 0;
	for (const char *at = list.text; at < list.text + list.number; at++) {
		if (*at == '"' && !(is_quoted = !is_quoted))
			buffer_put_byte(words, '\n');
		else if (is_quoted && *at == '\\' && at + 1 < list.text + list.number &&
			 at[1] == '"')
			buffer_put_byte(words, (uint8_t) * ++at);
		else if (is_quoted && *at != '"')
			buffer_put_byte(words, (uint8_t)*at);
	}
}

/* Those of its last exec, or those that it had at the attach. */
static struct buffer words_of(struct store_reader *reader, uint32_t pid)
{
	const struct task_chunks *chunks = store_reader_task(reader, pid);
	SCOPED char *key = string_format("command.%" PRIu32, pid);
	const char *found = catalog_property(store_reader_catalog(reader), key);
	struct event_scan scan = { 0 };
	const struct event *event = &scan.event;
	struct buffer words = { 0 };

	buffer_put_text(&words, found ? found : "");
	if (chunks)
		scan.chunks = chunk_range_of(chunks, CHUNK_EVENTS, EVENT_SYSCALL);
	while (event_scan_next(&scan, reader))
		for (uint32_t i = 0;
		     (event->schema->traits & TRAIT_EXEC) && i < event->schema->field_count; i++)
			if (event->schema->fields[i].type == FIELD_TEXT &&
			    strcmp(event->schema->fields[i].name, "argv") == 0 &&
			    !event->values[event->schema->field_count - 1].number)
				take_list(&words, event->values[i]);
	event_scan_free(&scan);
	return words;
}

/* A long one loses its options, and then its middle. */
static char *shorten(char *words, bool is_long)
{
	struct buffer line = { 0 }, shown = { 0 };

	for (const char *word; (word = strsep(&words, "\n")) && words;) {
		if (!line.size)
			buffer_put_text(&line, basename(word));
		else if (!is_long || word[0] != '-')
			buffer_printf(&line, " %s", word);
	}

	const char *text = buffer_string(&line);
	const size_t head =
		line.size > SHOWN_BYTES ? MIN(strcspn(text, " "), SHOWN_BYTES / 4) : line.size;
	const char *tail = text + line.size - (line.size > SHOWN_BYTES ? SHOWN_BYTES - head : 0);

	text_escape(&shown, text, head);
	buffer_put_text(&shown, *tail ? " ..." : "");
	tail = strchr(tail, ' ') ? strchr(tail, ' ') : tail;
	text_escape(&shown, tail, strlen(tail));
	buffer_free(&line);
	return buffer_string(&shown);
}

/* Whether a word of the parent's, past its program and its options, is also one of the child's. */
static bool shares_operand(const char *parent, const char *child)
{
	for (const char *start = strchr(parent, '\n'), *end;
	     start && (end = strchr(start + 1, '\n')); start = end)
		if (start[1] != '-' && end > start + 1 &&
		    memmem(child, strlen(child), start, (size_t)(end - start) + 1))
			return true;
	return false;
}

char *command_describe(struct store_reader *reader, const struct task *task)
{
	SCOPED struct buffer own = words_of(reader, task->pid),
			     parents = words_of(reader, task->parent_pid);
	struct buffer *words =
		own.size > SHOWN_BYTES && parents.size < own.size &&
				shares_operand(buffer_string(&parents), buffer_string(&own))
			? &parents
			: &own;

	return words->size ? shorten(buffer_string(words), words->size > SHOWN_BYTES) : NULL;
}
