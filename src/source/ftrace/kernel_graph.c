/*
 * Before Linux 6.10, only the top level of tracefs has the graph tracer. Even after, its depth and
 * its filters are set there for all instances. So one weft at a time uses it, through a journal.
 */
#include "source/ftrace/kernel_graph.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <unistd.h>
#include <xxhash.h>

#include "arch/machine.h"
#include "base/duration.h"
#include "base/file.h"
#include "base/page.h"
#include "base/text.h"
#include "event/clock.h"
#include "kernel/tracefs_journal.h"
#include "source/ftrace/pages.h"
#include "source/source.h"
#include "symbol/symbol_table.h"

#define POLL_NS (5 * NS_PER_MS)
#define ACTION "cannot trace the kernel's functions: "

struct kernel_graph {
	struct source_context *context;
	struct tracefs_journal journal;
	char *instance; /* its path with a slash, or empty for the top level */
	struct ftrace_pages pages;
	struct error *error;
};

static bool file_holds(const struct kernel_graph *graph, const char *directory, const char *name,
		       const char *wanted)
{
	SCOPED char *path = string_format("%s%s", directory, name);
	SCOPED struct buffer text = { 0 };

	return tracefs_read(graph->journal.root, path, &text) == 0 &&
	       strstr(buffer_string(&text), wanted);
}

static int set(struct kernel_graph *graph, const char *directory, const char *name,
	       const char *value)
{
	SCOPED char *path = string_format("%s%s", directory, name);

	return tracefs_journal_set(&graph->journal, path, value, graph->error);
}

static int set_number(struct kernel_graph *graph, const char *directory, const char *name,
		      uint64_t number)
{
	SCOPED char *text = string_format("%" PRIu64, number);

	return set(graph, directory, name, text);
}

static int choose_instance(struct kernel_graph *graph)
{
	if (!file_holds(graph, "", "available_tracers", "function_graph"))
		return error_set(
			graph->error, ENOTSUP,
			ACTION
			"this kernel has no graph tracer (it needs CONFIG_FUNCTION_GRAPH_TRACER)");
	if (file_holds(graph, "", "current_tracer", "function_graph"))
		return error_set(graph->error, EBUSY,
				 ACTION "another program uses the graph tracer (stop that first)");
	graph->instance = string_format("instances/weft-%d/", getpid());
	if (tracefs_journal_make_instance(&graph->journal, graph->instance) == 0 &&
	    file_holds(graph, graph->instance, "available_tracers", "function_graph"))
		return 0;
	graph->instance[0] = 0;
	if (file_holds(graph, "", "current_tracer", "nop") &&
	    file_holds(graph, "", "events/enable", "0"))
		return 0;
	return error_set(
		graph->error, EBUSY,
		ACTION
		"another program uses tracefs, and this kernel cannot share it (stop that first)");
}

static bool any_rule_names(const struct function_rules *rules, uint32_t wanted, const char *name)
{
	struct function_names names = { &(struct function){ name }, "" };
	bool is_named = false;

	ARRAY_EACH(rule, rules->rules)
		if ((rule->marks.rules & wanted) && pattern_rule_is_for_kernel(rule) &&
		    function_names_match(&names, &rule->pattern))
			is_named = rule->has_matched = true;
	function_names_free(&names);
	return is_named;
}

/* As for the program's functions, a later rule overrides an earlier one. */
static bool is_patched(const struct function_rules *patches, const struct symbol *symbol)
{
	struct function_names names = {
		&(struct function){ symbol->name, .aliases = symbol->aliases }, ""
	};
	bool is_wanted = true;

	ARRAY_EACH(rule, patches->rules)
		is_wanted &= rule->option != 'P';
	ARRAY_EACH(rule, patches->rules) {
		if (function_names_match(&names, &rule->pattern)) {
			is_wanted = rule->option == 'P';
			rule->has_matched = true;
		}
	}
	function_names_free(&names);
	return is_wanted;
}

/* Adds the hash of each of their names, since ftrace may list a function by any one of those. */
static void find_patched(const struct function_rules *patches, struct map *found)
{
	struct symbol_table table = { 0 };

	symbol_table_add_kernel(&table, "/proc/kallsyms");
	symbol_table_sort(&table);
	ARRAY_EACH(symbol, table.symbols) {
		const char *names = !is_patched(patches, symbol) ? ""
				    : symbol->aliases		 ? symbol->aliases
								 : symbol->name;

		for (size_t size; *names; names += size + (names[size] != 0))
			map_put(found, XXH3_64bits(names, size = strcspn(names, ALIAS_SEPARATOR)),
				found);
	}
	symbol_table_free(&table);
}

/* Lists a function by its line's number, which the kernel looks up far faster than a name. */
static int set_patches(struct kernel_graph *graph, const struct function_rules *patches,
		       struct buffer *numbers)
{
	ARRAY_EACH(rule, patches->rules)
		if (!rule->has_matched)
			return error_set(graph->error, ENOENT,
					 "-%c %s matched no function (see /proc/kallsyms)",
					 rule->option, rule->typed);
	if (patches->rules.count && !numbers->size)
		return error_set(graph->error, EINVAL,
				 ACTION "ftrace can hook none of those that -P and -U have chosen");
	return set(graph, graph->instance, "set_ftrace_filter", buffer_string(numbers));
}

/* So that the kernel does not trace what the filters would drop. */
static int set_filters(struct kernel_graph *graph, const struct kernel_graph_options *options)
{
	static const struct {
		uint32_t rule;
		const char *file;
	} lists[] = { { RULE_KERNEL_FILTER, "set_graph_function" },
		      { RULE_NOTRACE, "set_graph_notrace" } };
	struct buffer all = { 0 }, patched = { 0 }, names[COUNT_OF(lists)] = { 0 };
	const bool has_patches = options->patches->rules.count;
	bool needs_names = has_patches;
	SCOPED struct map chosen = { 0 };
	size_t number = 0;

	if (has_patches)
		find_patched(options->patches, &chosen);
	ARRAY_EACH(rule, options->rules->rules)
		needs_names |= pattern_rule_is_for_kernel(rule);
	if (needs_names)
		tracefs_read(graph->journal.root, "available_filter_functions", &all);
	for (char *rest = buffer_string(&all), *line; (line = strsep(&rest, "\n")) && line[0];) {
		line[strcspn(line, " ")] = 0;
		number++;
		if (text_starts_with(line, "__ftrace_invalid"))
			continue;
		if (map_get(&chosen, XXH3_64bits(line, strlen(line))))
			buffer_printf(&patched, "%zu\n", number);
		for (size_t i = 0; i < COUNT_OF(lists); i++)
			if (any_rule_names(options->rules, lists[i].rule, line))
				buffer_printf(&names[i], "%s\n", line);
	}

	int result = set_patches(graph, options->patches, &patched);

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		result = result < 0 ? result
				    : set(graph, "", lists[i].file, buffer_string(&names[i]));
		buffer_free(&names[i]);
	}
	buffer_free(&patched);
	buffer_free(&all);
	return result;
}

static int set_tasks(struct kernel_graph *graph)
{
	SCOPED struct pid_list threads = { 0 };
	SCOPED struct buffer list = { 0 };

	ARRAY_EACH(pid, graph->context->processes->pids)
		proc_list_tasks(*pid, &threads);
	ARRAY_EACH(tid, threads.pids)
		buffer_printf(&list, "%d ", *tid);

	/* An empty list would mean every task. */

	return list.size ? set(graph, graph->instance, "set_ftrace_pid", buffer_string(&list))
			 : error_set(graph->error, ESRCH, ACTION "there is no process to trace");
}

/* They only pass a syscall on, and would take up the first level. Not every kernel has them. */
static int hide_dispatchers(struct kernel_graph *graph)
{
	const int result =
		set(graph, graph->instance, "set_ftrace_notrace", MACHINE_SYSCALL_DISPATCHERS);

	return result == -EINVAL ? 0 : result;
}

static int configure(struct kernel_graph *graph, const struct kernel_graph_options *options)
{
	const char *own = graph->instance;
	int result;

	if ((result = set(graph, own, "tracing_on", "0")) < 0 ||
	    (result = set(graph, own, "trace_clock", "mono")) < 0 ||
	    (options->buffer_bytes &&
	     (result = set_number(graph, own, "buffer_size_kb",
				  MAX(options->buffer_bytes >> 10, 1))) < 0) ||
	    (result = set(graph, own, "options/overwrite", "1")) < 0 ||
	    (result = set(graph, own, "options/function-fork", "1")) < 0 ||
	    (result = set_tasks(graph)) < 0 || (result = hide_dispatchers(graph)) < 0 ||
	    (result = set_number(graph, "", "max_graph_depth", options->depth)) < 0 ||
	    (result = set_filters(graph, options)) < 0)
		return result;

	return set(graph, own, "current_tracer", "function_graph");
}

static int open_pages(struct kernel_graph *graph)
{
	static const char *const names[] = { "funcgraph_entry", "funcgraph_exit" };
	SCOPED struct buffer text = { 0 };
	bool is_known = true;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		is_known &= file_load(&text, TRACEFS_EVENT "format", graph->journal.root, "ftrace",
				      names[i]) == 0 &&
			    tracepoints_add(&graph->pages.formats, "ftrace",
					    cursor_over(text.data, text.size));
	for (int cpu = 0; cpu < get_nprocs_conf(); cpu++) {
		SCOPED char *path =
			string_format("%sper_cpu/cpu%d/trace_pipe_raw", graph->instance, cpu);
		const int fd = openat(graph->journal.root, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0)
			ARRAY_PUSH(graph->pages.cpus, (struct cpu_pages){ fd, (uint32_t)cpu });
	}
	return is_known && graph->pages.cpus.count
		       ? 0
		       : error_set(graph->error, ENOTSUP,
				   ACTION "the graph tracer's rings cannot be read");
}

static int open_ftrace(struct source_context *context, void **source, struct error *error)
{
	const struct kernel_graph_options *options = context->options->ftrace;
	const struct event_sink *sink = &context->sink;
	const struct pid_list *processes = context->processes;

	if (!options)
		return 0;
	if (proc_own_pid_namespace() || clock_namespace_offset_ns(0))
		return error_set(error, ENOTSUP,
				 ACTION "ftrace knows only the host's ids and clock (run weft "
					"outside the container)");

	struct kernel_graph *graph = *source = memory_zeroed(1, sizeof(*graph));
	int result;

	graph->context = context;
	context->has_kernel_calls = true;
	graph->error = error;
	graph->pages = (struct ftrace_pages){
		sink, .page_bytes = (uint32_t)page_bytes(), .long_bytes = sizeof(long),
		.first_tid = processes->pids.count ? (uint32_t)processes->pids.items[0] : 0
	};
	tracepoints_init(&graph->pages.formats, false, sizeof(long));
	/* The symbols come first, since the tracer slows the whole kernel. */
	if ((result = tracefs_journal_open(&graph->journal, error)) == 0 &&
	    (result = choose_instance(graph)) == 0)
		graph->pages.frames = kernel_frames_create(&(struct kernel_frames_options){
			sink, "/proc/kallsyms", options->rules, options->shortest_ns,
			context->has_tasks });
	if (result < 0 || (result = configure(graph, options)) < 0 ||
	    (result = open_pages(graph)) < 0)
		return result;
	return set(graph, graph->instance, "tracing_on", "1");
}

/* One that joins the targets later. Those that they start are followed by the kernel. */
static int enter(void *source, const struct source_process *process, struct error *error)
{
	const struct kernel_graph *graph = source;
	SCOPED struct pid_list threads = { 0 };

	if (process->way != PROCESS_ATTACHED ||
	    pid_list_holds(graph->context->processes, process->pid))
		return 0;

	SCOPED char *path = string_format("%sset_ftrace_pid", graph->instance);
	const int fd = openat(graph->journal.root, path, O_WRONLY | O_APPEND | O_CLOEXEC),
		  code = errno;

	proc_list_tasks(process->pid, &threads);
	ARRAY_EACH(tid, threads.pids)
		dprintf(fd, "%d ", *tid);
	file_close(fd);
	return fd < 0 ? error_system(error, code, ACTION "its tasks cannot be added") : 0;
}

static uint64_t drain(void *source, uint64_t now_ns)
{
	struct kernel_graph *graph = source;
	const uint64_t read_ns = ftrace_pages_read(&graph->pages, now_ns);

	graph->context->settled_ns = MIN(graph->context->settled_ns, read_ns);
	return now_ns + (read_ns < now_ns ? 0 : POLL_NS);
}

static void flush(void *source)
{
	kernel_frames_flush(((struct kernel_graph *)source)->pages.frames);
}

/* It also puts tracefs back as it was. */
static void stop(void *source, enum source_ending ending)
{
	struct kernel_graph *graph = source;
	struct error error;

	(void)ending;
	graph->error = &error;
	if (graph->pages.cpus.count && set(graph, graph->instance, "tracing_on", "0") == 0)
		while (ftrace_pages_read(&graph->pages, UINT64_MAX) != UINT64_MAX)
			continue;
	/* First, since the tracer cannot change while its rings are open. */
	ftrace_pages_free(&graph->pages);
	tracefs_journal_close(&graph->journal);
	free(graph->instance);
	free(graph);
}

const struct source_type ftrace_source = { open_ftrace, enter, .drain = drain, flush,
					   .stop = stop };
