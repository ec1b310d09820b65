/* kprobes and uprobes. Each is a perf event, which the kernel removes when weft ends in any way. */
#pragma once

#include "source/bpf_programs.h"
#include "source/tasks/tracepoint_set.h"

/* Takes "kprobe:FUNCTION[+OFFSET]", "uretprobe:0xOFFSET@PATH" and the like. A function may be a
 * glob. */
int probes_add(struct tracepoint_set *set, const char *pattern, struct error *error);
/* With a pid, the uprobes, in that process or with -1 in all. With 0, the kprobes. */
int probes_attach(struct bpf_programs *programs, const struct tracepoint_set *set, pid_t pid,
		  struct error *error);
/* Returns its perf event, or a negative errno. */
int probes_open_uprobe(char *path, uint64_t offset, pid_t pid);
