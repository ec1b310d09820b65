#include "source/tasks/ptraced.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "kernel/tracee.h"
#include "source/tasks/ptrace_helper.h"
#include "source/tasks/records.h"

enum {
	PIPE_BYTES = 1 << 20
};

struct ptraced {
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
	ARRAY_PUSH(ptraced->instructions, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
								       AUDIT_ARCH_X86_64, 1, 0));
	ARRAY_PUSH(ptraced->instructions, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, 0));

	const size_t first = ptraced->instructions.count;
	const bool spares = add_table(ptraced, config->rules[TASKS_ABI_64]);

	ptraced->instructions.items[first - 1].k = (uint32_t)(ptraced->instructions.count - first);
	add_table(ptraced, config->rules[TASKS_ABI_32]);
	if (spares && config->follows_children)
		ptraced->filter = (struct sock_fprog){ (uint16_t)ptraced->instructions.count,
						       ptraced->instructions.items };
}

int ptraced_create(const struct tasks_options *options, const struct event_sink *sink,
		   struct ptraced **out, struct error *error)
{
	struct ptraced *ptraced = *out = memory_zeroed(1, sizeof(*ptraced));
	const int result = task_config_make(options, &ptraced->config, error);

	ptraced->fd = -1;
	task_records_init(&ptraced->records, options, sink);
	ptraced->records.clock_offset_ns = 0;
	if (result == 0)
		make_filter(ptraced);
	return result;
}

const struct sock_fprog *ptraced_filter(const struct ptraced *ptraced)
{
	return ptraced->filter.len ? &ptraced->filter : NULL;
}

int ptraced_follow(struct ptraced *ptraced, pid_t child, struct error *error)
{
	int ends[2], code = EIO;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(error, errno, "cannot start tracing");
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	ptraced->fd = ends[0];
	ptraced->child = child;
	if ((ptraced->helper = fork()) == 0)
		ptrace_helper_run(&(struct ptrace_helper_options){
			&ptraced->config->kernel, child, ends[1], ptraced_filter(ptraced),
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

bool ptraced_drain(struct ptraced *ptraced)
{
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
	return size > PIPE_BYTES / 32;
}

bool ptraced_is_filling(const struct ptraced *ptraced)
{
	int bytes;

	return ioctl(ptraced->fd, FIONREAD, &bytes) == 0 &&
	       bytes > fcntl(ptraced->fd, F_GETPIPE_SZ) / 4;
}

void ptraced_stop(struct ptraced *ptraced, bool has_ended)
{
	while (ptraced->fd >= 0 && has_ended && !ptraced->has_told_end) {
		poll(&(struct pollfd){ ptraced->fd, POLLIN, 0 }, 1, -1);
		ptraced_drain(ptraced);
	}
	file_close(ptraced->fd);
	ptraced->fd = -1;
}

void ptraced_destroy(struct ptraced *ptraced)
{
	if (!ptraced)
		return;
	file_close(ptraced->fd);
	if (ptraced->helper > 0)
		waitpid(ptraced->helper, NULL, WNOHANG);
	task_records_free(&ptraced->records);
	task_config_free(ptraced->config);
	buffer_free(&ptraced->unread);
	free(ptraced->instructions.items);
	free(ptraced);
}
