/*
 * The task source without privileges: a helper process traces a launched program through ptrace,
 * and sends the records that the BPF programs would.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/duration.h"
#include "base/file.h"
#include "kernel/tracee.h"
#include "runtime/abi.h"
#include "source/source.h"
#include "source/tasks/ptrace_helper.h"
#include "source/tasks/records.h"

#define POLL_NS (2 * NS_PER_MS)

enum {
	PIPE_BYTES = 1 << 20
};

struct ptraced {
	struct source_context *context;
	struct task_config *config;
	struct task_records records;
	ARRAY(struct sock_filter) instructions;
	struct sock_fprog filter;
	struct buffer unread;
	pid_t child, helper;
	int fd;
	bool has_begun, has_told_end;
};

static void add_return(struct ptraced *ptraced, bool stops)
{
	ARRAY_PUSH(ptraced->instructions,
		   (struct sock_filter)BPF_STMT(BPF_RET | BPF_K,
						stops ? SECCOMP_RET_TRACE : SECCOMP_RET_ALLOW));
}

static void add_load(struct ptraced *ptraced, uint32_t offset)
{
	ARRAY_PUSH(ptraced->instructions,
		   (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

/* Returns whether any syscall is spared its stops. */
static bool add_table(struct ptraced *ptraced, const struct tasks_rule *rules)
{
	const bool stops_others = rules[TASKS_SYSCALL_LIMIT - 1].is_watched;
	bool spares = !stops_others;

	add_load(ptraced, offsetof(struct seccomp_data, nr));
	for (uint32_t number = 0; number < TASKS_SYSCALL_LIMIT; number++) {
		if (rules[number].is_watched == stops_others)
			continue;
		ARRAY_PUSH(ptraced->instructions,
			   (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
		add_return(ptraced, !stops_others);
		spares = true;
	}
	add_return(ptraced, stops_others);
	return spares;
}

/* A filter cannot be taken off again, so there is none where it would save nothing. */
static void make_filter(struct ptraced *ptraced)
{
	const struct tasks_config *config = &ptraced->config->kernel;

	add_load(ptraced, offsetof(struct seccomp_data, arch));
	ARRAY_PUSH(ptraced->instructions,
		   (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RT_AUDIT_ARCH, 1, 0));
	ARRAY_PUSH(ptraced->instructions, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, 0));

	const size_t first = ptraced->instructions.count;
	const bool spares = add_table(ptraced, config->rules[TASKS_ABI_64]);

	ptraced->instructions.items[first - 1].k = (uint32_t)(ptraced->instructions.count - first);
	add_table(ptraced, config->rules[TASKS_ABI_32]);
	if (spares && config->follows_children)
		ptraced->filter = (struct sock_fprog){ (uint16_t)ptraced->instructions.count,
						       ptraced->instructions.items };
}

/* What ptrace cannot give; or NULL. */
static const char *needs_kernel(const struct source_context *context)
{
	const struct tasks_options *tasks = context->options->tasks;

	return !context->launched_path		  ? "a target other than a command"
	       : tasks->tracepoints->chosen.count ? "a tracepoint"
	       : tasks->counters		  ? "a counter"
	       : tasks->sampler			  ? "a profile"
	       : tasks->choice->faults		  ? "-F"
	       : tasks->kernel_syscall_stacks	  ? "--kernel-syscall-graph"
	       : tasks->stacks == STACKS_BRANCHES ? "--call-graph lbr"
	       : tasks->map_name		  ? "--map-dump"
						  : NULL;
}

/* The error still says why BPF has failed. */
static int open_ptraced(struct source_context *context, void **source, struct error *error)
{
	const struct error cause = *error;
	const int code = -context->bpf_failure;

	if (!code)
		return 0;
	if (needs_kernel(context))
		return error_set(error, code, "%s; %s needs that", cause.text,
				 needs_kernel(context));
	if (file_gains_privileges(context->launched_path))
		return error_set(
			error, code,
			"%s; %s is setuid or has capabilities, which ptrace would take away",
			cause.text, context->launched_path);
	notice("%s; using ptrace, which is slower", cause.text);

	struct ptraced *ptraced = *source = memory_zeroed(1, sizeof(*ptraced));
	const int result = task_config_make(context->options->tasks, &ptraced->config, error);

	ptraced->context = context;
	ptraced->fd = -1;
	task_records_init(&ptraced->records, context->options->tasks, &context->sink);
	ptraced->records.clock_offset_ns = 0;
	if (result == 0)
		make_filter(ptraced);
	context->sink.trace_gate->follows_kernel = false;
	context->uses_ptrace = true;
	context->launch_filter = ptraced->filter.len ? &ptraced->filter : NULL;
	return result;
}

/* The child waits to exec, and lets this process trace it. */
static int begin(void *source, struct error *error)
{
	struct ptraced *ptraced = source;
	const struct source_context *context = ptraced->context;
	const pid_t child = context->processes->pids.items[0];
	int ends[2], code = EIO;

	context->sink.trace_gate->start_ns = clock_now_ns() + context->targets->delay_ns;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(error, errno, "cannot start tracing");
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	ptraced->fd = ends[0];
	ptraced->child = child;
	if ((ptraced->helper = fork()) == 0)
		ptrace_helper_run(&(struct ptrace_helper_options){
			&ptraced->config->kernel, child, ends[1], context->launch_filter,
			ptraced->records.options->accrues_runtime });
	close(ends[1]);
	while (read(ptraced->fd, &code, sizeof(code)) < 0 && errno == EINTR)
		continue;
	fcntl(ptraced->fd, F_SETFL, O_NONBLOCK);
	if (code)
		return error_set(error, code, "cannot trace through BPF or ptrace: %s (%s)",
				 strerror(code), tracee_remedy());
	return 0;
}

static void take(struct ptraced *ptraced, const struct tasks_head *head, size_t size)
{
	const struct event untraced =
		event_loss(head->tid, head->start_ns, 0, 0, "the events of a program",
			   "it is setuid or has capabilities, which ptrace would take away");

	if (!ptraced->has_begun && head->kind == TASKS_SYSCALL) {
		pipeline_property(ptraced->records.sink->pipeline, "first_event_ns", "%" PRIu64,
				  (uint64_t)head->start_ns);
		ptraced->has_begun = true;
	}
	ptraced->has_told_end |= (head->kind == TASKS_EXIT || head->kind == TASKS_LOSS) &&
				 head->tid == (uint32_t)ptraced->child;
	if (head->kind == TASKS_LOSS)
		pipeline_event(ptraced->records.sink->pipeline, &untraced);
	else
		task_records_write(&ptraced->records, head, size);
}

static uint64_t drain(void *source, uint64_t now_ns)
{
	struct ptraced *ptraced = source;
	struct buffer *unread = &ptraced->unread;
	const ssize_t size = read(ptraced->fd, buffer_reserve(unread, PIPE_BYTES), PIPE_BYTES);

	ptraced->has_told_end |= size == 0;
	unread->size += (size_t)MAX(size, 0);

	struct cursor rest = cursor_over(unread->data, unread->size);

	for (struct cursor next = rest;; rest = next) {
		const uint64_t record_bytes = cursor_unsigned(&next, sizeof(record_bytes));
		const struct cursor record =
			cursor_take(&next, ROUND_UP(record_bytes, sizeof(record_bytes)));

		if (next.failed)
			break;
		take(ptraced, (const struct tasks_head *)record.at, record_bytes);
	}
	unread->size = cursor_left(&rest);
	memmove(unread->data, rest.at, unread->size);
	task_records_flush(&ptraced->records);
	return now_ns + (size > PIPE_BYTES / 32 ? 0 : POLL_NS);
}

/* The helper will soon have to wait for a drain, and the traced tasks with it. */
static bool is_needed(const void *source)
{
	const struct ptraced *ptraced = source;
	int bytes;

	return ioctl(ptraced->fd, FIONREAD, &bytes) == 0 &&
	       bytes > fcntl(ptraced->fd, F_GETPIPE_SZ) / 4;
}

/* The helper then lets the rest go as soon as it can. */
static void stop(void *source, enum source_ending ending)
{
	struct ptraced *ptraced = source;

	while (ptraced->fd >= 0 && ending == SOURCE_TARGETS_ENDED && !ptraced->has_told_end) {
		poll(&(struct pollfd){ ptraced->fd, POLLIN, 0 }, 1, -1);
		drain(ptraced, 0);
	}
	file_close(ptraced->fd);
}

static void destroy(void *source)
{
	struct ptraced *ptraced = source;

	if (ptraced->helper > 0)
		waitpid(ptraced->helper, NULL, WNOHANG);
	task_records_free(&ptraced->records);
	task_config_free(ptraced->config);
	buffer_free(&ptraced->unread);
	free(ptraced->instructions.items);
	free(ptraced);
}

const struct source_type ptraced_source = {
	.open = open_ptraced,
	.begin = begin,
	.drain = drain,
	.is_needed = is_needed,
	.stop = stop,
	.close = destroy,
};
