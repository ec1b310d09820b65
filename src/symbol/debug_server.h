/*
 * Fetches debug files from the debuginfod servers that DEBUGINFOD_URLS names. With that unset,
 * nothing here loads a library or opens a socket.
 */
#pragma once

#include <stdbool.h>

bool debug_server_is_named(void);

/*
 * Returns a descriptor of the debug file, or -1. It waits for the server only for a short time,
 * and then the download goes on for the sake of later runs. `path` is for notices.
 */
int debug_server_find(const char *build_id, const char *path);

/* From now on, a wait would hold up the traced program. Files that are in the cache still serve. */
void debug_server_stop_waiting(void);

/* Gives downloads a last short time to end. Returns false if some are still under way. */
bool debug_server_finish(void);
