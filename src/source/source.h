/*
 * What a session asks of a source of events. A source is one struct source_type, with a row in the
 * table of source.c. It is opened, enters each process, begins, is drained in every round, and is
 * stopped. Every function but `open` may be NULL.
 */
#pragma once

#include <linux/filter.h>

#include "kernel/futex.h"
#include "kernel/tracee.h"
#include "pipeline/sink.h"
#include "select/trace_targets.h"
#include "source/counters/counters.h"
#include "source/goroutines/tracks.h"
#include "source/stacks.h"

/* The options of each source. One with none stays off. */
struct source_options {
	const struct calls_options *calls;
	const struct tasks_options *tasks;
	const struct kernel_graph_options *ftrace;
	const struct sampler_options *sampler;
	const struct counting_options *counting;
	struct collect_config *collector;
	bool has_no_budget;	 /* so goroutines are followed whatever that costs */
	bool shows_interpreters; /* in the stacks that have the frames of their language */
	struct choice *filters;	 /* of functions, which also cut the other events; or NULL */
};

/* What the sources of one session share. It lasts as long as they do. */
struct source_context {
	const struct source_options *options;
	const struct trace_targets *targets;
	struct event_sink sink;
	const struct pid_list *processes; /* the targets at the start, a launched one too */
	struct counter_scope scope;	  /* the same, for perf events */
	const char *launched_path;	  /* if the target is a launched program; or NULL */
	bool holds_programs;		  /* as in struct session_options */
	uint64_t shared_limit_bytes;	  /* on the memory of both weft and the targets; or 0 */
	bool is_short_of_memory;

	/* The sources set the rest. */
	struct own_code_test own_code;
	struct languages *languages; /* or NULL */
	struct goroutine_tracks goroutines;
	uint64_t held_ns;      /* how long the targets have waited for the recorder, in all */
	uint64_t settled_ns;   /* lower it in a drain, if earlier events may still come */
	int bpf_failure;       /* which ptrace may make up for */
	bool has_tasks;	       /* BPF tells of the tasks' lives, syscalls and waits */
	bool has_kernel_calls; /* from ftrace */
	bool uses_ptrace;      /* so the program must be started again, with this filter or none */
	const struct sock_fprog *launch_filter;
	int sample_filter_fd; /* a BPF program that keeps only the samples of followed tasks; or 0
			       */
	bool is_unhooked;     /* a busy server's syscalls have no hooks */
	bool sums_syscalls;   /* so short ones that do not block are counted, and not stored */
	struct {
		uint64_t stored_syscalls, summed_syscalls, waits;
	} kernel_counts; /* since the start */
};

struct source_process {
	pid_t pid;
	/* A source may hold the process, and then the others find it held. The session lets it go.
	 */
	struct tracee *tracee;
	enum {
		PROCESS_ATTACHED,
		PROCESS_FIRST_EXEC, /* a launched program, which is held just after its exec */
		PROCESS_LATER_EXEC,
		PROCESS_UNHELD, /* a launched program that cannot be held, before its exec */
	} way;
	int arena_fd; /* of an unheld one that will preload the runtime; or -1 */
};

enum source_ending {
	SOURCE_FAILED, /* the session could not start */
	SOURCE_STOPPED,
	SOURCE_TARGETS_ENDED
};

struct futex_watches {
	ARRAY(struct futex_watch) list;
};

struct source_type {
	/* Leaves `source` NULL if it is off. One that it has set is closed, even after a failure.
	 */
	int (*open)(struct source_context *context, void **source, struct error *error);
	/* It may be given a process that it already follows. */
	int (*enter)(void *source, const struct source_process *process, struct error *error);
	/* Every source has entered that process, and it is about to go on. */
	void (*let_go)(void *source);
	/* The first targets have been entered. */
	int (*begin)(void *source, struct error *error);
	/* It is called in every round. Returns the latest time for the next one, or `now_ns` if
	 * more is waiting. */
	uint64_t (*drain)(void *source, uint64_t now_ns);
	void (*flush)(void *source);
	/* Adds what to wake for, besides the time. */
	void (*watch)(const void *source, struct futex_watches *watches);
	/* Whether a traced process waits for it. This is also called in a fork. */
	bool (*is_needed)(const void *source);
	/* Whether the session should go on for it, after the targets have ended. */
	bool (*is_following)(void *source);
	/* Gives up the memory that the kernel is slow to free. Returns what is then lost, or NULL.
	 */
	const char *(*give_way)(void *source);
	/* Ends its events at once, if its `stop` is too late or too slow to end them with the
	 * others'. */
	void (*halt)(void *source);
	/* Writes what is left. */
	void (*stop)(void *source, enum source_ending ending);
	/* The pipeline has been finished, so its schemas may go. */
	void (*close)(void *source);
	bool stops_slowly; /* so the recording's end is the moment before it does */
};

/* Sources open and stop in this order. They enter, drain and halt in the reverse. It ends with
 * NULL. */
extern const struct source_type *const source_types[];
