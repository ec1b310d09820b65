#include "source/collect/programs.h"

#include <bpf/bpf.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/page.h"
#include "base/text.h"
#include "embedded.h"
#include "runtime/embed.h"
#include "source/tasks/task_names.h"

EMBED(collect_object, "collect.bpf.o");

enum {
	SMALLEST_RING_BYTES = 64 << 10,
	LARGEST_RING_BYTES = 1 << 30,
	RECORD_BYTES = 128, /* about */
	PENDING_LIMIT = 4096,
	MINOR_BITS = 20
};

/* Its rate is a prime, so that it keeps step with no timer of a program's. */
static const struct perf_event_attr usage_timer = { .type = PERF_TYPE_SOFTWARE,
						    .config = PERF_COUNT_SW_CPU_CLOCK,
						    .sample_period = NS_PER_S / 997 };

struct needs {
	const struct collect_settings *settings;
	bool has_socket_tracepoints, samples_usage;
};

bool collect_is_filtered(const struct collect_config *config, enum collect_module module)
{
	return config->modules[module].pids.pids.count ||
	       collect_config_names(config, module)->names.count;
}

static bool has_function(const char *name)
{
	return libbpf_find_vmlinux_btf_id(name, BPF_TRACE_FEXIT) > 0;
}

/* Then an fexit program can be attached, but never runs. */
static bool is_ftrace_off(void)
{
	SCOPED struct buffer text = { 0 };

	return file_load(&text, "/proc/sys/kernel/ftrace_enabled") == 0 &&
	       buffer_string(&text)[0] == '0';
}

/* A kernel can have the function's type, and still refuse fexit. */
static bool can_hook_exit_of(const char *name)
{
	static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
						       { BPF_JMP | BPF_EXIT } };
	const int id = libbpf_find_vmlinux_btf_id(name, BPF_TRACE_FEXIT);
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = BPF_TRACE_FEXIT,
					      .attach_btf_id = (uint32_t)id };
	const int program = id < 0 ? id
				   : bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "Dual MIT/GPL",
						   return_zero, COUNT_OF(return_zero), &options);
	const int link = program < 0 ? program : bpf_raw_tracepoint_open(NULL, program);

	file_close(link);
	file_close(program);
	return link >= 0;
}

static bool has_usage_timer(bool has_scope)
{
	const int fd = perf_event_open(usage_timer, has_scope ? 0 : -1, sched_getcpu(), -1);

	file_close(fd);
	return fd >= 0;
}

static bool counts_tcp_receives(const struct collect_settings *settings)
{
	return settings->modules >> MODULE_NET & settings->net_flows >> NET_TCP_RECEIVE & 1;
}

static bool awaits_splices(const struct collect_settings *settings)
{
	return counts_tcp_receives(settings) && !settings->net_sees_splices;
}

static bool is_needed(const void *context, const char *name)
{
	static const struct {
		const char *prefix;
		enum collect_module module;
	} owners[] = { { "on_usage_", MODULE_CPU },	 { "on_wait_", MODULE_SCHED },
		       { "on_net_", MODULE_NET },	 { "on_inet", MODULE_NET },
		       { "on_block_", MODULE_BLOCK },	 { "on_sample", MODULE_PROFILER },
		       { "on_interrupt_", MODULE_SCHED } };
	const struct needs *needs = context;

	for (size_t i = 0; i < COUNT_OF(owners); i++)
		if (text_starts_with(name, owners[i].prefix) &&
		    !(needs->settings->modules >> owners[i].module & 1))
			return false;
	if (strcmp(name, "on_usage_sample") == 0)
		return needs->samples_usage;
	if (text_starts_with(name, "on_usage_syscall_"))
		return !needs->samples_usage;
	if (strcmp(name, "on_net_result") == 0)
		return needs->settings->net_reads_results;
	if (text_starts_with(name, "on_tcp_exit_"))
		return needs->settings->net_sees_splices;
	if (text_starts_with(name, "on_tcp_taken"))
		return awaits_splices(needs->settings);
	if (text_starts_with(name, "on_net_"))
		return needs->has_socket_tracepoints;
	if (strcmp(name, "on_inet_send_page") == 0)
		return has_function("inet_sendpage");
	return !text_starts_with(name, "on_inet") ||
	       (!needs->has_socket_tracepoints &&
		(!text_starts_with(name, "on_inet6") || has_function("inet6_sendmsg")));
}

static struct collect_settings settings_for(const struct collect_config *config, uint32_t modules,
					    bool has_scope)
{
	struct collect_settings settings = {
		proc_own_pid_namespace(),
		modules,
		.net_scopes = (uint32_t)config->net.scopes,
		.block_operations = (uint32_t)config->block.operations,
		.block_device_limit = (uint32_t)config->block.max_devices,
		.block_adds_devices = !config->block.devices.names.count,
		.block_sample_every =
			config->block.timeline ? (uint32_t)config->block.timeline_sample_every : 0,
		.block_shortest_ns = config->block.timeline_min_latency_us * NS_PER_US,
	};

	for (unsigned module = 0; module < MODULE_COUNT; module++) {
		settings.needed[module] = (has_scope ? SELECTED_IN_SCOPE : 0) |
					  (uint32_t)collect_is_filtered(config, module) << module;
		settings.has_names |= (uint32_t)collect_config_names(config, module)->names.count;
	}
	for (unsigned flow = 0; flow < NET_FLOWS; flow++)
		settings.net_flows |= (uint32_t)(config->net.protocols >> flow / 2 &
						 config->net.directions >> flow % 2 & 1)
				      << flow;
	return settings;
}

static void size_maps(const struct bpf_programs *programs, const struct collect_config *config,
		      const struct collect_settings *settings)
{
	const bool has_disks = settings->modules >> MODULE_BLOCK & 1;
	const uint64_t scopes = settings->modules >> MODULE_NET & 1 ? config->net.scopes : 0;
	size_t names = 0, records = 0, ring_bytes = SMALLEST_RING_BYTES;

	for (unsigned module = 0; module < MODULE_COUNT; module++) {
		names += collect_config_names(config, module)->names.count;
		if ((module == MODULE_TRACKER || module == MODULE_SCHED) &&
		    (settings->modules >> module & 1))
			records = MAX(records, config->modules[module].ringbuf);
	}
	while (ring_bytes < MIN(records * RECORD_BYTES, LARGEST_RING_BYTES))
		ring_bytes *= 2;
	bpf_programs_size_map(programs, "records", ring_bytes);
	bpf_programs_size_map(programs, "names", names);
	bpf_programs_size_map(programs, "files", names);
	bpf_programs_size_map(programs, "usages", config->modules[MODULE_CPU].ringbuf);
	bpf_programs_size_map(programs, "net_processes",
			      scopes >> NET_PROCESS & 1 ? config->net.max_process_entries + 1 : 0);
	bpf_programs_size_map(programs, "net_peers",
			      scopes >> NET_PEER & 1 ? config->net.max_peer_entries + 1 : 0);
	bpf_programs_size_map(
		programs, "net_pending",
		settings->net_reads_results || awaits_splices(settings) ? PENDING_LIMIT : 0);
	bpf_programs_size_map(programs, "disks", has_disks ? config->block.max_devices : 0);
	bpf_programs_size_map(programs, "requests", has_disks ? config->block.max_requests : 0);
	bpf_programs_size_map(programs, "timeline",
			      has_disks && config->block.timeline
				      ? config->modules[MODULE_BLOCK].ringbuf
				      : (uint32_t)page_bytes());
}

static bool has_socket_tracepoints(void)
{
	return libbpf_find_vmlinux_btf_id("sock_recv_length", BPF_TRACE_RAW_TP) > 0;
}

int collect_programs_explain(int result, uint32_t modules, struct error *error)
{
	libbpf_print_fn_t printer = libbpf_set_print(NULL);
	const bool lacks_hooks = modules >> MODULE_NET & 1 && has_function("inet_sendmsg") &&
				 !has_socket_tracepoints() && !can_hook_exit_of("inet_sendmsg");

	libbpf_set_print(printer);
	if (lacks_hooks)
		return error_set(
			error, ENOTSUP,
			"this kernel has neither fexit nor the sock tracepoints (use Linux "
			"6.3 or later)");
	return bpf_programs_explain(result, "BPF failed", error);
}

int collect_programs_load(struct bpf_programs *programs, const struct collect_config *config,
			  uint32_t modules, bool has_scope)
{
	struct collect_settings settings = settings_for(config, modules, has_scope);
	libbpf_print_fn_t printer = libbpf_set_print(NULL);
	const struct needs needs = { &settings,
				     (modules >> MODULE_NET & 1) && has_socket_tracepoints(),
				     (modules >> MODULE_CPU & 1) && !config->exact_kernel_time &&
					     has_usage_timer(has_scope) };

	settings.net_sees_splices = counts_tcp_receives(&settings) && !is_ftrace_off() &&
				    can_hook_exit_of("tcp_splice_read");
	libbpf_set_print(printer);
	if ((modules >> MODULE_NET & 1) && !needs.has_socket_tracepoints && is_ftrace_off())
		notice("nettrack will count nothing: on this kernel it needs fexit, and ftrace is "
		       "off "
		       "(set kernel.ftrace_enabled to 1)");
	settings.net_reads_results =
		needs.has_socket_tracepoints && (settings.net_flows >> NET_UDP_RECEIVE & 1) &&
		((config->net.scopes >> NET_PEER | config->net.metrics >> METRIC_OPERATIONS) & 1);

	const int result = bpf_programs_open(
		programs, cursor_over(collect_object, collect_object_size), is_needed, &needs);

	if (result < 0)
		return result;
	size_maps(programs, config, &settings);
	return bpf_programs_load(programs, &settings, sizeof(settings));
}

int collect_programs_sample_usage(struct bpf_programs *programs, struct counter_scope scope)
{
	if (!bpf_programs_has(programs, "on_usage_sample"))
		return 0;

	const int result =
		bpf_programs_attach_across(programs, "on_usage_sample", usage_timer, scope, 0);

	return result < 0 ? result : 1;
}

static void add_bit(int map_fd, const void *key, unsigned module)
{
	uint32_t bits = 0;

	bpf_map_lookup_elem(map_fd, key, &bits);
	bpf_map_update_elem(map_fd, key, &(uint32_t){ bits | 1U << module }, BPF_ANY);
}

static void add_name(const struct bpf_programs *programs, const char *name, unsigned module)
{
	char key[COLLECT_NAME_BYTES] = { 0 };
	struct stat file;

	memcpy(key, name, strlen(name) + 1);
	add_bit(bpf_programs_map(programs, "names"), key, module);
	if (name[0] == '/' && stat(name, &file) == 0)
		add_bit(bpf_programs_map(programs, "files"),
			&(struct collect_file){ (uint64_t)major(file.st_dev) << MINOR_BITS |
							minor(file.st_dev),
						file.st_ino },
			module);
}

/* It may have been run through a link, whose name is left only in its task's, cut short. */
static bool has_name(const struct name_list *list, const struct proc_task *task,
		     const char *executable, struct buffer *command)
{
	const char *first = buffer_string(command),
		   *second = strlen(first) < command->size ? first + strlen(first) + 1 : "";

	ARRAY_EACH(name, list->names) {
		SCOPED char *resolved = (*name)[0] == '/' ? realpath(*name, NULL) : NULL;
		const bool is_run_as =
			strncmp(path_base(*name), task->name, sizeof(task->name) - 1) == 0 &&
			text_is_one_of(*name,
				       (const char *const[]){ first, path_base(first), second,
							      path_base(second), NULL });
		const bool matches =
			is_run_as ||
			text_is_one_of(resolved ? resolved : *name,
				       (const char *const[]){ task->name, executable,
							      path_base(executable), NULL });

		if (matches)
			return true;
	}
	return false;
}

static uint64_t bits_of(const struct collect_config *config, pid_t pid, bool has_names)
{
	struct proc_task task = { 0 };
	SCOPED struct buffer command = { 0 };
	SCOPED char *executable = has_names ? proc_executable(pid) : NULL;
	uint64_t bits = 0;

	if (has_names && proc_task_read(pid, &task) == 0)
		file_load(&command, "/proc/%d/cmdline", pid);
	for (unsigned module = 0; module < MODULE_COUNT; module++)
		if (pid_list_holds(&config->modules[module].pids, pid) ||
		    (has_names &&
		     has_name(collect_config_names(config, module), &task, executable, &command)))
			bits |= 1U << module;
	return bits;
}

static void tell_threads(struct pipeline *pipeline, pid_t pid)
{
	SCOPED struct pid_list threads = { 0 };

	proc_list_tasks(pid, &threads);
	ARRAY_EACH(tid, threads.pids)
		task_names_complete(pipeline, (uint32_t)*tid);
}

void collect_programs_select(const struct bpf_programs *programs,
			     const struct collect_config *config, pid_t scope,
			     struct pipeline *pipeline)
{
	const struct collect_settings settings = settings_for(config, 0, scope);
	const uint64_t tracked = settings.needed[MODULE_TRACKER];
	const int fd = bpf_programs_map(programs, "selected");
	SCOPED struct pid_list processes = { 0 };

	for (unsigned module = 0; module < MODULE_COUNT; module++)
		ARRAY_EACH(name, collect_config_names(config, module)->names)
			add_name(programs, *name, module);
	if (scope)
		ARRAY_PUSH(processes.pids, scope);
	else
		proc_list_tasks(0, &processes);
	ARRAY_EACH(pid, processes.pids) {
		struct collect_selection selection = { 0 };

		bpf_map_lookup_elem(fd, pid, &selection);
		selection.bits |=
			bits_of(config, *pid, settings.has_names) | (scope ? SELECTED_IN_SCOPE : 0);
		if (selection.bits)
			bpf_map_update_elem(fd, pid, &selection, BPF_ANY);
		if (pipeline && (selection.bits & tracked) == tracked)
			tell_threads(pipeline, *pid);
	}
}
