/*
 * The recorder's priority. On a machine that a server keeps busy, the recorder would get a small
 * share of a CPU, and the server would wait all the longer for whatever the recorder does to it.
 */
#pragma once

/* For the calling thread, if it has the right. Returns what to give to priority_restore(). */
int priority_raise(void);
void priority_restore(int before);
