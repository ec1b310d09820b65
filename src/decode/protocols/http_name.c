#include "decode/protocols/http_name.h"

#include <ctype.h>

enum {
	PART_LIMIT = 6,
	PART_BYTES = 24,
	EXTENSION_BYTES = 5,
	/* No word is as long as these, with only the letters of hexadecimal or only consonants. */
	HEX_LETTERS = 7,
	CONSONANT_RUN = 6,
	SHOUTED_LETTERS = 8
};

/* Such as v2, or v1beta1. */
static bool is_version(struct cursor part)
{
	if (cursor_byte(&part) != 'v' || !isdigit(cursor_byte(&part)))
		return false;
	if (bytes_start_with(part, "alpha") || bytes_start_with(part, "beta"))
		cursor_take(&part, *part.at == 'a' ? strlen("alpha") : strlen("beta"));
	return !cursor_left(&part) || (cursor_left(&part) == 1 && isdigit(*part.at));
}

/* Whether it looks like words that a programmer chose. */
static bool is_wordy(struct cursor part)
{
	const size_t size = cursor_left(&part);
	size_t capitals = 0, hex = 0, run = 0;

	if (size > PART_BYTES)
		return false;
	for (const uint8_t *at = part.at; at < part.end; at++) {
		const bool is_letter = *at < 0x80 && isalpha(*at);

		if (!is_letter && *at != '_' && *at != '-' && *at != '.')
			return is_version(part);
		capitals += isupper(*at) != 0;
		hex += isxdigit(*at) || *at == '-';
		run = !is_letter || strchr("aeiouy", tolower(*at)) ? 0 : isupper(*at) ? 1 : run + 1;
		if (run >= CONSONANT_RUN)
			return false;
	}
	if (hex == size && size >= HEX_LETTERS)
		return false;
	return capitals <= 1 || 3 * capitals <= size ||
	       (capitals == size && size <= SHOUTED_LETTERS);
}

/* Writes at most PART_BYTES + EXTENSION_BYTES + 1. A file keeps its extension. */
static char *put_part(char *out, struct cursor part)
{
	const uint8_t *dot = cursor_left(&part) ? memrchr(part.at, '.', cursor_left(&part)) : NULL;
	const struct cursor extension = { dot, part.end };
	bool has_extension = dot && dot > part.at && cursor_left(&extension) > 1 &&
			     cursor_left(&extension) <= EXTENSION_BYTES + 1 && islower(dot[1]) &&
			     !memchr(part.at, '@', cursor_left(&part));

	for (const uint8_t *at = dot; has_extension && ++at < part.end;)
		has_extension = islower(*at) || (isdigit(*at) && at + 1 == part.end);

	const struct cursor stem = { part.at, has_extension ? dot : part.end };

	out = is_wordy(stem) ? mempcpy(out, stem.at, cursor_left(&stem)) : stpcpy(out, "*");
	return has_extension ? mempcpy(out, dot, cursor_left(&extension)) : out;
}

static struct cursor path_of(struct cursor target)
{
	const uint8_t *at = target.at;

	while (at < target.end && *at != '?' && *at != '#' && *at != ';')
		at++;
	target.end = at;

	/* A proxy is given the scheme and the host too, and perhaps a password. */
	const uint8_t *host =
		at > target.at && *target.at != '/'
			? memmem(target.at, cursor_left(&target), "://", strlen("://"))
			: NULL;

	for (target.at = host ? host + strlen("://") : target.at;
	     host && target.at < target.end && *target.at != '/';)
		target.at++;
	return host && !cursor_left(&target) ? cursor_over("/", 1) : target;
}

void http_name_write(char name[REQUEST_NAME_BYTES], const char *method, struct cursor target)
{
	struct cursor path = path_of(target);
	char *out = stpcpy(name, method), part[PART_BYTES + EXTENSION_BYTES + 2];

	if (bytes_start_with(path, "/"))
		*out++ = ' ';
	for (int parts = 0; bytes_start_with(path, "/"); parts++) {
		const uint8_t *start = path.at + 1,
			      *slash = memchr(start, '/', (size_t)(path.end - start));

		path.at = slash ? slash : path.end;

		const size_t size =
			(size_t)(put_part(part, (struct cursor){ start, path.at }) - part);

		if (parts == PART_LIMIT ||
		    (size_t)(out - name) + 1 + size + sizeof("/...") > REQUEST_NAME_BYTES) {
			out = stpcpy(out, "/...");
			break;
		}
		*out++ = '/';
		out = mempcpy(out, part, size);
	}
	*out = 0;
}
