/* Everything in a recording that has a name. Ids index these arrays, and id 0 means unknown. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "event/clock.h"
#include "event/event.h"

enum {
	CATALOG_ID_LIMIT = 1 << 22,
	CATALOG_SCHEMA_LIMIT = 1 << 14,
	HOST_ID_STEP = 10000000,
	HOST_LIMIT = 200,
};

struct module {
	const char *path;
	const char *build_id; /* in hex, or empty */
};

enum function_flags {
	FUNCTION_IMPORT = 1, /* a call from the module into a shared library */
	FUNCTION_KERNEL = 2,
	FUNCTION_INLINED = 4,
	FUNCTION_SPAN =
		8, /* an application's; its module is its target, and its address its level */
	FUNCTION_AT_LINE = 16, /* its file and line are those of a frame, not of its declaration */
	FUNCTION_OF_WEFT = 32, /* it stands for all of weft's own code, in a sample */
	FUNCTION_OF_LANGUAGE = 64, /* such as Python; its module is its source file */
	FUNCTION_OF_PACKAGE = 128, /* that was installed for such a language */
	FUNCTION_STANDARD = 256,   /* it comes with such a language */
	FUNCTION_COLLECTS = 512,   /* it stands for a language's garbage collector, in a sample */
	FUNCTION_ANONYMOUS = 1024, /* weft has named it by its place */
};

struct function {
	const char *name; /* as in the symbol table, or empty */
	uint64_t address; /* as in the ELF file */
	uint32_t module;
	uint32_t flags;
	uint64_t size;	     /* of its code; 0 for a call into a library */
	const char *library; /* that a call into a library leads to; empty if not known */
	const char *file;    /* of its source; empty if not known */
	uint32_t line;
	uint64_t dropped_ns; /* when --overhead stopped tracing it; or 0 */
	const char *aliases; /* if its code has several symbols, all of them; or NULL */
};

#define ALIAS_SEPARATOR "\n"

struct task {
	uint32_t tid, pid, parent_pid;
	const char *name;
};

/* A task took another name, or its process ran another program. */
struct task_change {
	const struct task *task;
	uint64_t time_ns;
	bool is_exec;
	const char *old_name, *name;
};

/* One module. Of the selected functions, those with no struct patch_skip were patched. */
struct patch_tally {
	uint32_t module;
	uint64_t functions, selected, imports;
};

struct patch_skip {
	struct function function;
	const char *reason;
};

struct property {
	const char *key, *value;
};

/* One of the recordings that were merged. Its tasks' ids have its index times HOST_ID_STEP added.
 */
struct host {
	const char *name;
	uint32_t first_function, first_schema, first_window, first_cpu;
	int64_t offset_ns;	 /* that was added to its times */
	uint64_t uncertainty_ns; /* or 0 if that is not known */
	const char *alignment;	 /* how the offset was found */
	bool lacks_calls;
};

/* A span of time in which everything was kept. */
struct kept_span {
	uint64_t from_ns, to_ns;
	const char *reason;
};

struct kept_spans {
	const struct kept_span *items;
	size_t count;
};

struct catalog {
	ARRAY(struct module) modules;
	ARRAY(struct function) functions;
	ARRAY(struct schema) schemas;
	ARRAY(struct task *) tasks; /* in order of appearance */
	ARRAY(struct task_change) changes;
	ARRAY(struct patch_tally) tallies;
	ARRAY(struct patch_skip) skips;
	ARRAY(struct property) properties;
	ARRAY(char *) strings;
	struct map tasks_by_tid;
	struct map aliases; /* see store/aliases.h */
	/* See store/extent.h. Each is empty for most recordings. */
	ARRAY(struct host) hosts;
	ARRAY(struct kept_span) windows;
	clock_steps suspends;
	uint64_t origin_ns; /* the first event of a file, from which views count elapsed time */
};

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* Takes a string, to free it with the catalog. */
const char *catalog_keep(struct catalog *catalog, char *text);

/* Finds a task, or adds one that has no name yet. */
struct task *catalog_task(struct catalog *catalog, uint32_t tid);

const struct module *catalog_module(const struct catalog *catalog, uint64_t id);

/* The time of day, as CLOCK_REALTIME, at a time of the recording. */
uint64_t catalog_wall_ns(const struct catalog *catalog, uint64_t time_ns);

/* The latest value, or NULL. */
const char *catalog_property(const struct catalog *catalog, const char *key);
int64_t catalog_number(const struct catalog *catalog, const char *key, int64_t otherwise);
/* The name of the machine that a task ran on. */
const char *catalog_host(const struct catalog *catalog, uint32_t tid);
/* In a merged recording, the task's host; otherwise NULL. */
const struct host *catalog_merged_host(const struct catalog *catalog, uint32_t tid);
/* A number for a task's CPU that no other host's has. */
uint64_t catalog_cpu(const struct catalog *catalog, uint32_t tid, uint64_t cpu);
/* Those of the task's host. */
struct kept_spans catalog_windows(const struct catalog *catalog, uint32_t tid);
/* When the recording began, in local time. The caller frees it. */
char *catalog_date(const struct catalog *catalog);

/* Each host has a task that stands for the machine. */
static inline bool task_is_machine(uint32_t tid)
{
	return tid % HOST_ID_STEP == 0;
}

/* A pulled event pairs with ours by the id that its task has at home. */
static inline uint32_t event_own_id(const struct event *event, uint32_t id)
{
	return event->schema->pulled_from ? id % HOST_ID_STEP : id;
}
