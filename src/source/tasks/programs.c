#include "source/tasks/programs.h"

#include <bpf/bpf.h>
#include <sched.h>

#include "base/file.h"
#include "base/text.h"
#include "embedded.h"
#include "kernel/cgroup.h"
#include "kernel/memory_limits.h"
#include "runtime/embed.h"
#include "select/binding.h"
#include "source/tasks/probes.h"
#include "source/tasks/unhooking.h"

EMBED(tasks_object, "tasks.bpf.o");

enum {
	RING_BYTES = 8 << 20,
	SMALLEST_RING_BYTES = 256 << 10,
	LARGEST_DEFAULT_RING_BYTES = 64 << 20,
	LARGEST_RING_BYTES = 1 << 30,
	TALLY_LIMIT = 1 << 17,
	KERNEL_STACK_BYTES = 16 << 10,
	/* From here on, preallocated entries are too small a part of a memory limit to matter. */
	AMPLE_LIMIT_BYTES = 1 << 30
};

static bool may_unhook(const struct task_config *config)
{
	const struct tasks_options *options = config->options;

	if (options->selection)
		ARRAY_EACH(selector, options->selection->list->items)
			if (selector->kind == SELECT_SYSCALL)
				return false;
	return options->tells_requests && config->kernel.sum_slots && !options->skips_scheduling;
}

static bool is_needed(const void *context, const char *name)
{
	const struct task_config *config = context;
	const struct tasks_options *options = config->options;
	const struct {
		const char *name;
		bool is_needed;
	} optional[] = {
		{ "on_sys_exit", !options->skips_syscalls },
		{ "on_sched_switch", !options->skips_scheduling },
		{ "on_sched_waking", !options->skips_scheduling },
		{ "on_interrupt_", !options->skips_scheduling },
		{ "on_disk_", options->tells_disks },
		{ "on_socket_", options->tells_requests },
		{ "on_old_socket_", options->tells_requests },
		{ "on_connection_state", options->tells_requests },
		{ "on_connection_retransmit", options->tells_requests && options->tells_causes },
		{ UNHOOKED_PROGRAM, may_unhook(config) },
		{ "on_sample", options->tells_causes && !options->skips_scheduling },
		{ "on_blocking", options->tells_entries && !options->skips_syscalls },
		{ "on_runtime", options->accrues_runtime },
		{ "on_signal", config->kernel.signals.is_shown },
		{ "on_fault", config->kernel.faults.is_shown || options->counters },
		{ "on_tracepoint", config->tracepoint_rules.count },
		{ "on_probe", options->tracepoints && options->tracepoints->probes.count },
	};

	for (size_t i = 0; i < COUNT_OF(optional); i++)
		if (text_starts_with(name, optional[i].name))
			return optional[i].is_needed;
	return true;
}

static size_t count_drafts(const struct bpf_programs *programs)
{
	const enum draft_user last = bpf_programs_has(programs, "on_probe")	   ? FOR_PROBE
				     : bpf_programs_has(programs, "on_fault")	   ? FOR_FAULT
				     : bpf_programs_has(programs, "on_tracepoint") ? FOR_TRACEPOINT
				     : bpf_programs_has(programs, "on_connection_state") ? FOR_SEND
											 : FOR_LAST;

	return (size_t)last + 1;
}

static bool follows_one_program(const struct trace_targets *targets)
{
	return !targets || (!targets->is_machine &&
			    targets->processes.pids.count + targets->threads.pids.count <= 1);
}

/*
 * The maps are charged to weft's cgroup, and the kernel frees them only some time after weft has
 * closed them or been killed. Until then the program cannot have that memory.
 */
static void shrink_maps(const struct bpf_programs *programs, const struct tasks_options *options)
{
	/* Each task's kernel stack counts against the limit, so no more tasks than this fit. */
	if (follows_one_program(options->targets))
		bpf_programs_size_map(programs, "followed",
				      MIN(options->shared_limit_bytes / KERNEL_STACK_BYTES,
					  TASKS_FOLLOWED_LIMIT));
	if (options->shared_limit_bytes < AMPLE_LIMIT_BYTES)
		bpf_programs_allocate_late(programs, "disk_requests");
}

static void choose_socket_programs(struct bpf_programs *programs)
{
	const bool is_new = bpf_programs_find_tracepoint(programs, "sock_recv_length") &&
			    bpf_programs_find_tracepoint(programs, "sk_data_ready");

	bpf_programs_leave_out(programs, is_new ? "on_old_socket_" : "on_socket_");
	if (!is_new)
		bpf_programs_leave_out(programs, UNHOOKED_PROGRAM);
	programs->loader.deferred = UNHOOKED_PROGRAM;
}

static int load(struct bpf_programs *programs, const struct tasks_options *options,
		const struct task_config *config, uint64_t ring_bytes)
{
	const int result = bpf_programs_open(programs, cursor_over(tasks_object, tasks_object_size),
					     is_needed, config);

	if (result < 0)
		return result;
	choose_socket_programs(programs);
	bpf_programs_size_map(programs, "socket_slots", config->kernel.socket_slots);
	bpf_programs_size_map(programs, "records", ring_bytes);
	if (!options->tells_disks)
		bpf_programs_size_map(programs, "disk_requests", 0);
	bpf_programs_size_map(programs, "tallies", config->kernel.tallies ? TALLY_LIMIT : 0);
	bpf_programs_size_map(programs, "syscall_sums", config->kernel.sum_slots);
	bpf_programs_size_map(programs, "tracepoint_rules", config->tracepoint_rules.count);
	bpf_programs_size_map(programs, "pids_filtered",
			      options->targets ? options->targets->left_out.pids.count : 0);
	bpf_programs_size_map(programs, "drafts", count_drafts(programs));
	if (options->shared_limit_bytes)
		shrink_maps(programs, options);

	return bpf_programs_load(programs, &config->kernel, sizeof(config->kernel));
}

static int load_to_fit(struct bpf_programs *programs, const struct tasks_options *options,
		       const struct task_config *config)
{
	uint64_t wanted = options->ring_bytes ? options->ring_bytes : RING_BYTES;

	while (wanted < MIN(options->least_ring_bytes, LARGEST_RING_BYTES))
		wanted *= 2;

	/* The ring is charged to weft's cgroup, which may be the program's too. */
	const uint64_t share_bytes = wanted > LARGEST_DEFAULT_RING_BYTES ? wanted
				     : options->shared_limit_bytes ? memory_own_share_bytes() / 2
								   : 2 * memory_own_share_bytes();
	uint64_t ring_bytes = wanted;
	int result;

	while (ring_bytes > MAX(share_bytes, SMALLEST_RING_BYTES))
		ring_bytes /= 2;
	while ((result = load(programs, options, config, ring_bytes)) == -ENOMEM &&
	       ring_bytes > SMALLEST_RING_BYTES)
		ring_bytes /= 2;
	if (result == 0 && ring_bytes < wanted)
		notice("memory is short, so the ring for kernel events has only %u KiB",
		       (unsigned)(ring_bytes >> 10));

	return result;
}

static int fill_maps(const struct bpf_programs *programs, const struct tasks_options *options,
		     const struct task_config *config, struct error *error)
{
	for (uint32_t i = 0; i < config->tracepoint_rules.count; i++)
		bpf_map_update_elem(bpf_programs_map(programs, "tracepoint_rules"), &i,
				    &config->tracepoint_rules.items[i], BPF_ANY);
	for (size_t i = 0; options->targets && i < options->targets->left_out.pids.count; i++)
		bpf_map_update_elem(bpf_programs_map(programs, "pids_filtered"),
				    &options->targets->left_out.pids.items[i], &(uint8_t){ 1 },
				    BPF_ANY);
	for (uint32_t i = 0; i < config->cgroups.count; i++) {
		const int fd = cgroup_open(config->cgroups.items[i], error);
		const int result =
			fd < 0 ? 0
			       : bpf_map_update_elem(bpf_programs_map(programs, "cgroups"), &i, &fd,
						     BPF_ANY);

		file_close(fd);
		if (fd < 0 || result < 0)
			return fd < 0 ? fd
				      : error_system(error, -result, "cannot use the cgroup %s",
						     config->cgroups.items[i]);
	}
	return 0;
}

/* The event is opened on one CPU, but its program runs on all. */
static int attach_tracepoints(struct bpf_programs *programs, const struct tracepoint_set *set,
			      struct error *error)
{
	for (size_t i = 0; set && i < set->chosen.count; i++) {
		const struct tracepoint *tracepoint = set->chosen.items[i];
		const union tasks_cookie cookie = { .id = (uint16_t)tracepoint->id,
						    tracepoint->fixed_bytes,
						    tracepoint->last_dynamic & 0x7fffU,
						    tracepoint->is_relative,
						    (uint16_t)i };
		const struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
							    .config = tracepoint->id };
		const int result =
			tracepoint->id >= FIRST_PROBE_ID
				? 0
				: bpf_programs_attach_to(
					  programs, "on_tracepoint",
					  perf_event_open(attributes, -1, sched_getcpu(), -1),
					  cookie.whole);

		if (result < 0)
			return error_system(error, -result,
					    "cannot listen to the kernel's event %s",
					    tracepoint->schema.name);
	}
	return probes_attach(programs, set, 0, error);
}

/* The tracepoints come first, so that they see a task before its exit ends the following. */
int task_programs_start(struct bpf_programs *programs, const struct tasks_options *options,
			const struct task_config *config, struct error *error)
{
	const char *action = options->choice ? "cannot trace through BPF"
					     : "cannot record syscalls and scheduling";
	int result = load_to_fit(programs, options, config);

	if (result < 0)
		return bpf_programs_explain(result, action, error);
	if ((result = fill_maps(programs, options, config, error)) < 0 ||
	    (result = attach_tracepoints(programs, options->tracepoints, error)) < 0)
		return result;
	result = bpf_programs_attach(programs);
	return result < 0 ? bpf_programs_explain(result, action, error) : 0;
}

int task_programs_watch_faults(struct bpf_programs *programs, unsigned faults,
			       struct counter_scope scope, struct error *error)
{
	int result = 0;

	for (unsigned bit = FAULTS_MAJOR; result == 0 && bit <= FAULTS_MINOR; bit <<= 1) {
		const struct perf_event_attr attributes = {
			.type = PERF_TYPE_SOFTWARE,
			.config = bit == FAULTS_MAJOR ? PERF_COUNT_SW_PAGE_FAULTS_MAJ
						      : PERF_COUNT_SW_PAGE_FAULTS_MIN,
			.sample_period = 1,
			.sample_type = PERF_SAMPLE_ADDR
		};

		if (faults & bit)
			result = bpf_programs_attach_across(programs, "on_fault", attributes, scope,
							    bit == FAULTS_MAJOR);
	}
	return result < 0 ? error_system(error, -result, "cannot listen to page faults") : 0;
}

int task_programs_watch_counters(struct bpf_programs *programs, const struct overflows *counters,
				 struct counter_scope scope, struct error *error)
{
	for (size_t i = 0; counters && i < counters->count; i++) {
		const int result = bpf_programs_attach_across(programs, "on_fault",
							      counters->items[i].attributes, scope,
							      OVERFLOW_FIRST_COUNTER + i);

		if (result < 0)
			return error_system(error, -result, "cannot listen to %s",
					    counters->items[i].schema.name);
	}
	return 0;
}

int task_programs_keep_branches(struct counters *counters, struct counter_scope scope,
				struct error *error)
{
	const struct perf_event_attr attributes = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = INT32_MAX,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK
	};

	if (counters_open(counters, attributes, scope, false, NULL) < 0)
		return error_set(error, ENOTSUP,
				 "cannot use --call-graph lbr: this CPU gives no last branch "
				 "records of calls (use dwarf)");
	return 0;
}
