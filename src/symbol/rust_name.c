/*
 * The two manglings demangle differently, and both become the name on the right:
 *
 *   a::Vec<T>::push                 <a::Vec<u8>>::push       a::Vec::push
 *   a::pick                         a::pick::<u8>            a::pick
 *   a::<impl a::Show for u8>::show  <u8 as a::Show>::show    <u8 as a::Show>::show
 *   a::run::{{closure}}             a::run::{closure#0}      a::run::{{closure}}
 */
#include "symbol/rust_name.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"

/* Returns the '>' that closes the '<' here, or the end of the text. */
static const char *end_of_group(const char *at)
{
	for (int depth = 0; *at; at++) {
		depth += (*at == '<') - (*at == '>' && at[-1] != '-');
		if (depth == 0)
			break;
	}
	return at;
}

static const char *after_group(const char *at)
{
	at = end_of_group(at);
	return at + (*at != 0);
}

static char *without_arguments(const char *name)
{
	struct buffer out = { 0 };

	for (const char *at = name; *at;) {
		if (*at == '<' && at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_')) {
			at = after_group(at);
		} else if (text_starts_with(at, "::<") && !text_starts_with(at, "::<impl ")) {
			at = after_group(at + 2);
		} else if (text_starts_with(at, "{closure") && (at == name || at[-1] != '{')) {
			buffer_put_text(&out, "{{closure}}");
			at += strcspn(at, "}");
			at += *at != 0;
		} else if (text_starts_with(at, "{shim:vtable#0}")) {
			buffer_put_text(&out, "{{vtable.shim}}");
			at += strlen("{shim:vtable#0}");
		} else {
			buffer_put_byte(&out, (uint8_t)*at++);
		}
	}
	return buffer_string(&out);
}

/* A method is named by its type, and not by the module that implements it. */
char *rust_name_simplify(const char *name)
{
	char *bare = without_arguments(name), *simple;
	const char *impl = bare[0] == '<' ? NULL : strstr(bare, "::<impl ");
	const char *open = impl ? impl + 2 : bare;

	if (*open != '<')
		return bare;

	const char *first = open + (impl ? strlen("<impl ") : 1), *end = end_of_group(open);
	const char *word = impl ? " for " : " as ";
	const char *middle = memmem(first, (size_t)(end - first), word, strlen(word));

	if (!*end || (middle && !impl))
		return bare;
	if (middle)
		simple = string_format("<%.*s as %.*s%s", (int)(end - middle - (int)strlen(word)),
				       middle + strlen(word), (int)(middle - first), first, end);
	else
		simple = string_format("%.*s%s", (int)(end - first), first, end + 1);
	free(bare);
	return simple;
}
