/*
 * Gives the terminal back as it was, also if a signal ends weft. Meanwhile it holds back what weft
 * writes to standard error, which would break up the screen.
 */
#pragma once

/* Notes the terminal's modes. Call it before anything changes them. */
void terminal_take(void);
/* Adds to the codes that undo what the screen has done. The code may be NULL. */
void terminal_undo_with(const char *code);
/* For an orderly end, once the screen has undone that itself. It writes what was held back. */
void terminal_release(void);
