/* The command line. One table gives the parser and the help. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "cli/options/option_table.h"

struct given_option {
	enum option_id id;
	const char *value;
};

struct arguments {
	command_set command;  /* its bit */
	char *const *all;     /* weft's whole command line */
	char *const *rest;    /* what follows the options */
	bool ignores_rest;    /* as a command that only reads does */
	ARRAY(char **) files; /* the words of each --opt-file */
	const char *operand;  /* such as graph's function, collect's file or trace's "record" */
	ARRAY(const char *) operands;	  /* of merge */
	ARRAY(struct given_option) given; /* in order */
	const char *last[OPTION_COUNT];	  /* NULL if not given, and "" for a flag */
};

/* For commands that run a program, the options end at its name. */
int arguments_parse(struct arguments *arguments, char *const *words, const char *command,
		    command_set bit, struct error *error);

void arguments_free(struct arguments *arguments);

/* These leave the result alone if the option was not given. */
int arguments_number(const struct arguments *arguments, enum option_id id, uint64_t lowest,
		     uint64_t highest, uint64_t *number, struct error *error);
int arguments_duration(const struct arguments *arguments, enum option_id id, uint64_t bare_unit_ns,
		       uint64_t *ns, struct error *error);

/* Sets *is_second by which of two words was given. */
int arguments_either(const struct arguments *arguments, enum option_id id, const char *first,
		     const char *second, bool *is_second, struct error *error);
/* Sets *index by which of the words, up to a NULL, was given. */
int arguments_choice(const struct arguments *arguments, enum option_id id, const char *const *words,
		     size_t *index, struct error *error);
/* A number of bytes, with K, M or G for a power of 1024. */
int arguments_size(const struct arguments *arguments, enum option_id id, uint64_t *bytes,
		   struct error *error);
int arguments_directory(const struct arguments *arguments, enum option_id id, struct error *error);

/* Fails if any of these, up to OPTION_COUNT, was given. `context` ends the message. */
int arguments_refuse(const struct arguments *arguments, const enum option_id *ids,
		     const char *context, struct error *error);
