/* One BPF object: loading it, attaching its programs, and reading its maps. */
#pragma once

#include <bpf/libbpf.h>

#include "base/cursor.h"
#include "base/error.h"
#include "bpf/tasks.h"
#include "source/bpf_loader.h"
#include "source/counters/counters.h"

struct bpf_attachment {
	struct bpf_link *link; /* or NULL, if it has only a descriptor */
	int fd;
	const char *name; /* of its program, if it has only a descriptor */
};

/* All zeroes has nothing loaded. */
struct bpf_programs {
	struct bpf_object *object;
	struct bpf_loader loader;
	struct bpf_types *types; /* from opening to loading */
	ARRAY(struct bpf_attachment) links;
	volatile struct tasks_control *control;
	int types_fd; /* of an open object: the kernel's types that it needs, or -1 for all */
};

/* Replaces an object that failed to load. */
int bpf_programs_open(struct bpf_programs *programs, struct cursor image,
		      bool (*is_needed)(const void *context, const char *name),
		      const void *context);
/* These two are for the time between opening and loading. */
bool bpf_programs_find_tracepoint(const struct bpf_programs *programs, const char *name);
void bpf_programs_leave_out(const struct bpf_programs *programs, const char *prefix);
void bpf_programs_size_map(const struct bpf_programs *programs, const char *name, size_t entries);
/* Makes an LRU hash map a plain one, which allocates each entry as it comes and evicts none. */
void bpf_programs_allocate_late(const struct bpf_programs *programs, const char *name);
int bpf_programs_load(struct bpf_programs *programs, const void *settings, size_t size);
/* All that need no perf event. */
int bpf_programs_attach(struct bpf_programs *programs);
/* These two take the programs on tracepoints whose names start so. */
int bpf_programs_attach_named(struct bpf_programs *programs, const char *prefix);
void bpf_programs_detach_named(struct bpf_programs *programs, const char *prefix);
/* Takes the descriptor, or its error. */
int bpf_programs_attach_to(struct bpf_programs *programs, const char *name, int event_fd,
			   uint64_t cookie);
/* To that perf event, on each thread or CPU of the scope. */
int bpf_programs_attach_across(struct bpf_programs *programs, const char *name,
			       struct perf_event_attr attributes, struct counter_scope scope,
			       uint64_t cookie);
bool bpf_programs_has(const struct bpf_programs *programs, const char *name);
/* Says why loading or attaching failed, and what would help. */
int bpf_programs_explain(int result, const char *action, struct error *error);

int bpf_programs_map(const struct bpf_programs *programs, const char *name);
/* Visits the entries of a hash map. One that the visitor returns true for is removed. */
void bpf_programs_each(const struct bpf_programs *programs, const char *name,
		       bool (*visit)(void *context, const void *key, const void *value),
		       void *context);
/* How often the kernel did not run one, because it was running on that CPU already. */
uint64_t bpf_programs_skipped_runs(const struct bpf_programs *programs);
void bpf_programs_detach(struct bpf_programs *programs);
void bpf_programs_free(struct bpf_programs *programs);
