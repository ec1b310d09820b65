#include "source/task_programs.h"

#include <bpf/bpf.h>
#include <sched.h>
#include <sys/mman.h>

#include "base/file.h"
#include "embedded.h"
#include "kernel/cgroup.h"
#include "runtime/embed.h"

EMBED(tasks_object, "tasks.bpf.o");

enum {
	RING_BYTES = 8 << 20,
	SMALLEST_RING_BYTES = 256 << 10,
	TALLY_LIMIT = 1 << 17
};

static bool is_needed(const struct tasks_options *options, const struct task_config *config,
		      const char *name)
{
	const struct {
		const char *name;
		bool is_needed;
	} optional[] = {
		{ "on_sys_exit", !options->skips_syscalls },
		{ "on_sched_switch", !options->skips_scheduling },
		{ "on_sched_waking", !options->skips_scheduling },
		{ "on_blocking", options->tells_entries && !options->skips_syscalls },
		{ "on_runtime", options->accrues_runtime },
		{ "on_signal", config->kernel.signals.is_shown },
		{ "on_fault", config->kernel.faults.is_shown },
		{ "on_tracepoint", config->tracepoint_rules.count },
	};

	for (size_t i = 0; i < COUNT_OF(optional); i++)
		if (strcmp(name, optional[i].name) == 0)
			return optional[i].is_needed;
	return true;
}

static void size_map(const struct task_programs *programs, const char *name, size_t entries)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(programs->object, name),
				 (uint32_t)MAX(entries, 1));
}

static int load(struct task_programs *programs, const struct tasks_options *options,
		const struct task_config *config, uint64_t ring_bytes)
{
	bpf_object__close(programs->object);
	programs->object = bpf_object__open_mem(tasks_object, tasks_object_size, NULL);
	if (!programs->object)
		return -errno;
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(programs->object, program));)
		bpf_program__set_autoload(program,
					  is_needed(options, config, bpf_program__name(program)));
	size_map(programs, "records", ring_bytes);
	size_map(programs, "tallies", config->kernel.tallies ? TALLY_LIMIT : 0);
	size_map(programs, "tracepoint_rules", config->tracepoint_rules.count);
	size_map(programs, "pids_filtered",
		 options->targets ? options->targets->left_out.pids.count : 0);

	const int result = bpf_map__set_initial_value(
		bpf_object__find_map_by_name(programs->object, ".rodata"), &config->kernel,
		sizeof(config->kernel));

	return result < 0 ? result : bpf_object__load(programs->object);
}

static int explain(int result, const struct tasks_options *options, struct error *error)
{
	const char *action = options->choice ? "cannot trace through BPF"
					     : "cannot record syscalls and scheduling";

	if (result == -EPERM)
		return error_set(
			error, EPERM,
			"%s: permission denied (run as root, or grant CAP_PERFMON and CAP_BPF)",
			action);
	if (result == -ENOMEM)
		return error_set(error, ENOMEM, "%s: the kernel has no memory for the ring",
				 action);
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return error_set(
			error, -result,
			"%s: the kernel has no BTF (use one built with CONFIG_DEBUG_INFO_BTF)",
			action);
	return error_set(error, -result,
			 "%s: the kernel refused the BPF programs (it must be 6.1 or later; "
			 "WEFT_DEBUG_BPF=1 shows why)",
			 action);
}

static int load_to_fit(struct task_programs *programs, const struct tasks_options *options,
		       const struct task_config *config)
{
	const uint64_t wanted = options->ring_bytes ? options->ring_bytes : RING_BYTES;
	uint64_t ring_bytes = wanted;
	int result;

	while ((result = load(programs, options, config, ring_bytes)) == -ENOMEM &&
	       ring_bytes > SMALLEST_RING_BYTES)
		ring_bytes /= 2;
	if (result < 0)
		return result;
	if (ring_bytes < wanted)
		notice("memory is short, so the ring for kernel events has only %u KiB",
		       (unsigned)(ring_bytes >> 10));

	void *control = mmap(NULL, sizeof(*programs->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     task_programs_map(programs, ".bss"), 0);

	programs->control = control == MAP_FAILED ? NULL : control;
	return programs->control ? 0 : -errno;
}

static int fill_maps(const struct task_programs *programs, const struct tasks_options *options,
		     const struct task_config *config, struct error *error)
{
	for (uint32_t i = 0; i < config->tracepoint_rules.count; i++)
		bpf_map_update_elem(task_programs_map(programs, "tracepoint_rules"), &i,
				    &config->tracepoint_rules.items[i], BPF_ANY);
	for (size_t i = 0; options->targets && i < options->targets->left_out.pids.count; i++)
		bpf_map_update_elem(task_programs_map(programs, "pids_filtered"),
				    &options->targets->left_out.pids.items[i], &(uint8_t){ 1 },
				    BPF_ANY);
	for (uint32_t i = 0; i < config->cgroups.count; i++) {
		const int fd = cgroup_open(config->cgroups.items[i], error);
		const int result =
			fd < 0 ? 0
			       : bpf_map_update_elem(task_programs_map(programs, "cgroups"), &i,
						     &fd, BPF_ANY);

		file_close(fd);
		if (fd < 0 || result < 0)
			return fd < 0 ? fd
				      : error_system(error, -result, "cannot use the cgroup %s",
						     config->cgroups.items[i]);
	}
	return 0;
}

static int keep_link(struct task_programs *programs, struct bpf_link *link)
{
	if (!link)
		return -errno;
	ARRAY_PUSH(programs->links, link);
	return 0;
}

/* Takes the descriptor, or its error. */
static int attach_to_event(struct task_programs *programs, const char *name, int fd,
			   uint64_t cookie)
{
	const struct bpf_perf_event_opts options = { .sz = sizeof(options), .bpf_cookie = cookie };
	const int result =
		fd < 0 ? fd
		       : keep_link(programs,
				   bpf_program__attach_perf_event_opts(
					   bpf_object__find_program_by_name(programs->object, name),
					   fd, &options));

	if (result < 0)
		file_close(fd);
	return result;
}

/* The event is opened on one CPU, but its program runs on all. */
static int attach_tracepoints(struct task_programs *programs, const struct tracepoint_set *set,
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
		const int result = attach_to_event(
			programs, "on_tracepoint",
			perf_event_open(attributes, -1, sched_getcpu(), -1), cookie.whole);

		if (result < 0)
			return error_system(error, -result,
					    "cannot listen to the kernel's event %s",
					    tracepoint->schema.name);
	}
	return 0;
}

/* The tracepoints come first, so that they see a task before its exit ends the following. */
int task_programs_start(struct task_programs *programs, const struct tasks_options *options,
			const struct task_config *config, struct error *error)
{
	if (!getenv("WEFT_DEBUG_BPF"))
		libbpf_set_print(NULL);

	int result = load_to_fit(programs, options, config);

	if (result < 0)
		return explain(result, options, error);
	if ((result = fill_maps(programs, options, config, error)) < 0 ||
	    (result = attach_tracepoints(programs, options->tracepoints, error)) < 0)
		return result;
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(programs->object, program));)
		if (bpf_program__autoload(program) &&
		    bpf_program__type(program) == BPF_PROG_TYPE_TRACING &&
		    (result = keep_link(programs, bpf_program__attach(program))) < 0)
			return explain(result, options, error);
	return 0;
}

int task_programs_watch_faults(struct task_programs *programs, unsigned faults,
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
		struct counters counters = { 0 };

		if (faults & bit)
			result = counters_open(&counters, attributes, scope, false);
		while (result == 0 && counters.opened.count)
			result = attach_to_event(programs, "on_fault",
						 counters.opened.items[--counters.opened.count].fd,
						 bit == FAULTS_MAJOR);
		counters_close(&counters);
	}
	return result < 0 ? error_system(error, -result, "cannot listen to page faults") : 0;
}

int task_programs_keep_branches(struct task_programs *programs, struct counter_scope scope,
				struct error *error)
{
	const struct perf_event_attr attributes = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = INT32_MAX,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK
	};

	if (counters_open(&programs->counters, attributes, scope, false) < 0)
		return error_set(error, ENOTSUP,
				 "cannot use --call-graph lbr: this CPU gives no last branch "
				 "records of calls (use dwarf)");
	return 0;
}

int task_programs_map(const struct task_programs *programs, const char *name)
{
	return bpf_object__find_map_fd_by_name(programs->object, name);
}

uint64_t task_programs_skipped_runs(const struct task_programs *programs)
{
	uint64_t count = 0;

	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(programs->object, program));) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			count += info.recursion_misses;
	}
	return count;
}

void task_programs_detach(struct task_programs *programs)
{
	while (programs->links.count)
		bpf_link__destroy(programs->links.items[--programs->links.count]);
	counters_close(&programs->counters);
}

void task_programs_free(struct task_programs *programs)
{
	task_programs_detach(programs);
	if (programs->control)
		munmap((void *)programs->control, sizeof(*programs->control));
	bpf_object__close(programs->object);
	free(programs->links.items);
}
