/* Errors travel up as a negative errno and one line of text. Notices go straight to stderr. */
#pragma once

#include <errno.h>

struct error {
	char text[1024];
};

/* Sets the text, and returns -code. */
int error_set(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The same, with ": " and the description of code appended. */
int error_system(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Prints "weft: " and one line on stderr, with control characters escaped. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Sends later notices to another descriptor. */
void notice_redirect(int fd);
