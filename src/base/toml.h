/* A TOML document as a tree. toml++ does the parsing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum toml_kind {
	TOML_TABLE,
	TOML_ARRAY,
	TOML_STRING,
	TOML_INTEGER,
	TOML_BOOLEAN,
	TOML_OTHER, /* a float, a date or a time */
	TOML_ERROR, /* in place of the whole document; its text says why */
};

struct toml_node {
	enum toml_kind kind;
	uint32_t line;
	char *key, *text; /* each may be NULL */
	int64_t number;
	struct toml_node *children;
	size_t count;
};

void toml_parse(struct toml_node *root, const char *text);
void toml_free(struct toml_node *root);

#ifdef __cplusplus
}
#endif
