/*
 * Changes tracefs so that it can be put back. Each old value goes into a file under /run first. A
 * lock on that file keeps other wefts out, and one that is not locked was left by a weft that died.
 */
#pragma once

#include "kernel/tracefs.h"

struct tracefs_journal {
	int root, fd;
};

/* Also undoes what was left. Close the journal even if this fails. */
int tracefs_journal_open(struct tracefs_journal *journal, struct error *error);
int tracefs_journal_set(struct tracefs_journal *journal, const char *path, const char *value,
			struct error *error);
int tracefs_journal_make_instance(struct tracefs_journal *journal, const char *path);
/* Undoes every change, the latest first. */
void tracefs_journal_close(struct tracefs_journal *journal);
/* Undoes what a weft that died has left, if anything. */
void tracefs_journal_repair(void);
