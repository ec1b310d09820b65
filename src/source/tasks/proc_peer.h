/* The other end of a task's internet socket, from /proc. BPF reads that from the socket itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/records.h"

/* Takes the text of a link in /proc/PID/fd. Returns false unless that is such a socket. */
bool proc_peer_find(uint32_t tid, const char *link, size_t link_size,
		    struct tasks_pseudo_file *socket);
