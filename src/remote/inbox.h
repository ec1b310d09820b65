/* The directory of `weft recv`. Each sender gets a new file, and no existing file is opened. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/memory.h"

struct running_command {
	pid_t pid;
	char *name;
};

struct inbox {
	char *path;
	int fd;
	const char *command; /* or NULL */
	ARRAY(struct running_command) running;
	ARRAY(char *) waiting;
};

/* Makes the directory if it is missing. Close it even if this fails. */
int inbox_open(struct inbox *inbox, const char *path, const char *command, struct error *error);
/* Waits for the commands. */
void inbox_close(struct inbox *inbox);

/* Whether it can only mean a new entry of one directory, and is safe to print. */
bool inbox_name_is_plain(const char *name);
/*
 * Makes a file or a directory with the last part of the path that a sender gave, and a number after
 * it if that is taken. Returns its descriptor, and its name for the caller to free.
 */
int inbox_create(const struct inbox *inbox, const char *wanted, bool is_directory, char **name,
		 struct error *error);
/* A recording is whole: runs the command on it, once one of the others has ended if need be. */
void inbox_deliver(struct inbox *inbox, const char *name);
void inbox_tend_commands(struct inbox *inbox);
