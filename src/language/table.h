/*
 * The languages. Each name is that of a folder here, which defines `const struct language
 * NAME_language`, and NAME_walk() in its walk.bpf.h.
 */
#pragma once

#define LANGUAGES(row) row(python) row(go) row(jvm) row(node)

#define LANGUAGE_NUMBER(name) LANGUAGE_##name,

enum {
	LANGUAGES(LANGUAGE_NUMBER) LANGUAGE_COUNT,
	LANGUAGE_LAYOUT_WORDS = 28,
	LANGUAGE_PROBE_COUNT = 3
};
