#include "language/node/functions.h"

#include "arch/machine.h"
#include "base/file.h"
#include "base/text.h"

#define URL_START "file://"

enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_FIRST_LINE = 24,
	SOURCE_LIMIT = 64 << 20,
	/* In words, of a scope. */
	SCOPE_FLAGS = 1,
	SCOPE_LOCAL_COUNT = 3,
	SCOPE_START,		 /* from V8 13; before that, it follows the names */
	SCOPE_LISTED_LIMIT = 75, /* more names than this are in one table */
	FIRST_WITH_PLAIN_FLAGS = 13,
	HAS_OWN_NAME = 3 << 12,
	HAS_INFERRED_NAME = 1 << 14,
};

struct line_ends {
	uint32_t first_line, count; /* the first is 0 if its source cannot be read */
	uint32_t positions[];
};

struct counting {
	struct buffer ends;
	uint32_t position;
};

static void note_ends(void *context, struct cursor characters, size_t width)
{
	struct counting *counting = context;

	for (const uint8_t *at = characters.at;
	     at && (at = memchr(at, '\n', (size_t)(characters.end - at))); at++) {
		const size_t offset = (size_t)(at - characters.at);

		if (width == 1 || (offset % 2 == 0 && !at[1]))
			buffer_put_u32(&counting->ends,
				       counting->position + (uint32_t)(offset / width));
	}
	counting->position += (uint32_t)(cursor_left(&characters) / width);
}

/* V8 finds them only when it needs them itself. Returns NULL if a read has failed. */
static const struct line_ends *line_ends_of(struct v8_reader v8, uint64_t script)
{
	const uint64_t identity[] = { script, v8_field(v8, script, V8_SCRIPT_ID) },
		       key = language_reader_key(v8.reader, identity, COUNT_OF(identity));
	struct line_ends *ends = map_get(&v8.reader->notes, key);
	struct counting counting = { 0 };

	if (ends)
		return ends;
	buffer_put(&counting.ends, &(struct line_ends){ 0 }, sizeof(*ends));

	const bool is_read = v8_each_run(v8, v8_field(v8, script, SCRIPT_SOURCE), SOURCE_LIMIT,
					 note_ends, &counting);
	const uint32_t first =
		(uint32_t)(v8_field(v8, script, SCRIPT_FIRST_LINE) >> V8_NUMBER_SHIFT);

	if (v8.reader->has_failed) {
		buffer_free(&counting.ends);
		return NULL;
	}
	map_put(&v8.reader->notes, key, ends = (struct line_ends *)counting.ends.data);
	ends->first_line = is_read ? first + 1 : 0;
	ends->count = (uint32_t)((counting.ends.size - sizeof(*ends)) / sizeof(uint32_t));
	return ends;
}

static uint32_t line_at(struct v8_reader v8, uint64_t script, uint32_t position)
{
	const struct line_ends *ends = position < SOURCE_LIMIT ? line_ends_of(v8, script) : NULL;
	uint32_t low = 0;

	for (uint32_t high = ends ? ends->count : 0; low < high;) {
		const uint32_t middle = (low + high) / 2;

		if (ends->positions[middle] < position)
			low = middle + 1;
		else
			high = middle;
	}
	return ends && ends->first_line ? ends->first_line + low : 0;
}

static uint64_t slot_of(struct v8_reader v8, uint64_t scope, uint64_t index)
{
	return v8_field(v8, scope, index * WORD_BYTES);
}

/* The names of its variables and their kinds come first. Sets where its source starts. */
static char *name_in_scope(struct v8_reader v8, uint64_t scope, uint32_t *start)
{
	const bool is_new = v8.layout->major >= FIRST_WITH_PLAIN_FLAGS;
	const uint64_t flags = slot_of(v8, scope, SCOPE_FLAGS) >> (is_new ? 0 : V8_NUMBER_SHIFT),
		       count = slot_of(v8, scope, SCOPE_LOCAL_COUNT) >> V8_NUMBER_SHIFT,
		       own = 1 + v8.layout->scope_variables + count +
			     (count < SCOPE_LISTED_LIMIT ? count : 1),
		       inferred = own + (flags & HAS_OWN_NAME ? 2 : 0);
	char *name = v8_text(v8, flags & HAS_OWN_NAME ? slot_of(v8, scope, own) : 0);

	*start = (uint32_t)(slot_of(v8, scope,
				    is_new ? SCOPE_START
					   : inferred + !!(flags & HAS_INFERRED_NAME)) >>
			    V8_NUMBER_SHIFT);
	if (name[0] || !(flags & HAS_INFERRED_NAME))
		return name;
	free(name);
	return v8_text(v8, slot_of(v8, scope, inferred));
}

static uint32_t flags_of(const char *file)
{
	return FUNCTION_OF_LANGUAGE | (text_starts_with(file, "node:")	? FUNCTION_STANDARD
				       : strstr(file, "/node_modules/") ? FUNCTION_OF_PACKAGE
									: 0);
}

/* A URL of data holds the source itself. */
static const char *file_of(const char *url)
{
	if (!url[0] || text_starts_with(url, "data:"))
		return "[eval]";
	return text_starts_with(url, URL_START) ? url + strlen(URL_START) : url;
}

/* One with no script is built into V8, and its time is its caller's. */
static struct language_code read_function(struct v8_reader v8, uint64_t shared, uint64_t script)
{
	if (v8_type(v8, script) != v8.layout->script_type)
		return (struct language_code){ string_copy(""), string_copy(""),
					       .is_hidden = true };

	const uint64_t scope = v8_field(v8, shared, v8.layout->shared_name);
	uint32_t start = V8_NO_POSITION;
	SCOPED char *name = v8_type(v8, scope) == v8.layout->scope_type
				    ? name_in_scope(v8, scope, &start)
				    : v8_text(v8, scope);
	SCOPED char *url = v8_text(v8, v8_field(v8, script, SCRIPT_NAME));
	const char *file = file_of(url);
	const uint32_t line = line_at(v8, script, start);

	return (struct language_code){
		name[0] ? string_copy(name)
			: string_format("anonymous@%s:%u", path_base(file), line),
		string_copy(file), line, flags_of(file) | (name[0] ? 0 : FUNCTION_ANONYMOUS)
	};
}

uint64_t v8_functions_identity(struct v8_reader v8, uint64_t shared)
{
	v8.reader->has_failed |= v8_type(v8, shared) != v8.layout->shared_type;
	return v8_field(v8, v8_field(v8, shared, v8.layout->shared_script), V8_SCRIPT_ID) >>
		       V8_NUMBER_SHIFT << V8_NUMBER_SHIFT |
	       v8_field(v8, shared, v8.layout->shared_flags) >> 32;
}

void v8_functions_add_frame(struct v8_reader v8, uint64_t shared, uint32_t position)
{
	const uint64_t script = v8_field(v8, shared, v8.layout->shared_script),
		       identity[] = { shared, v8_functions_identity(v8, shared) },
		       key = language_reader_key(v8.reader, identity, COUNT_OF(identity));
	const struct language_code *code = map_get(&v8.reader->codes, key);

	if (!code) {
		const struct language_code found = read_function(v8, shared, script);

		language_reader_refresh(v8.reader);
		v8.reader->has_failed |= v8_functions_identity(v8, shared) != identity[1];
		code = language_reader_keep(v8.reader, key, found);
	}
	if (!code)
		return;

	const uint32_t line = code->is_hidden ? 0 : line_at(v8, script, position);

	ARRAY_PUSH(v8.reader->frames, (struct language_frame){ code, line ? line : code->line });
}
