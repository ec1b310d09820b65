#include "source/tasks/ptrace_copy.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/memory.h"
#include "base/page.h"
#include "source/tasks/proc_peer.h"

#define ROUTINE static
#define BOUND(value) (void)(value)

static long read_memory(const struct tasks_draft *draft, void *to, size_t size, uint64_t address)
{
	const struct iovec ours = { to, size }, theirs = { (void *)address, size };

	return !size || process_vm_readv((pid_t)draft->head.tid, &ours, 1, &theirs, 1, 0) ==
				       (ssize_t)size
		       ? 0
		       : -1;
}

static long read_string(const struct tasks_draft *draft, void *to, size_t size, uint64_t address)
{
	char *text = to;

	for (size_t done = 0, step; done < size; done += step) {
		step = MIN(size - done,
			   SMALLEST_PAGE_BYTES - (address + done) % SMALLEST_PAGE_BYTES);
		if (read_memory(draft, text + done, step, address + done) < 0)
			return -1;
		if (memchr(text + done, 0, step))
			return (long)strlen(text) + 1;
	}
	return (long)size;
}

#include "bpf/arguments.h"

static int put_file(struct tasks_draft *draft, __u32 argument, __u32 fd)
{
	struct tasks_piece *piece = piece_open(draft);
	char link[64];

	snprintf(link, sizeof(link), "/proc/%u/fd/%u", draft->head.tid, fd);

	const ssize_t size = piece ? readlink(link, (char *)(piece + 1), TASKS_TEXT_BYTES) : -1;
	struct tasks_pseudo_file socket;

	if (size > 0 && draft->tells_peers &&
	    proc_peer_find(draft->head.tid, (const char *)(piece + 1), (size_t)size, &socket)) {
		memcpy(piece + 1, &socket, sizeof(socket));
		piece_close(draft, piece, argument, PIECE_PSEUDO, sizeof(socket));
	} else if (size > 0) {
		piece_close(draft, piece, argument, PIECE_WHOLE, (size_t)size);
	}
	return 0;
}

static int is_tcp(struct tasks_draft *draft, __u32 fd)
{
	char link[64], name[64] = "";

	snprintf(link, sizeof(link), "/proc/%u/fd/%u", draft->head.tid, fd);
	return getxattr(link, "system.sockprotoname", name, sizeof(name)) < 0 || names_tcp(name);
}

void ptrace_copy_room(struct tasks_draft *draft, const struct tasks_plan *plan)
{
	note_room(draft, &draft->syscall, plan);
}

void ptrace_copy_arguments(struct tasks_draft *draft, const struct tasks_plan *plan)
{
	draft_begin(draft, sizeof(draft->syscall));
	put_arguments(draft, plan);
}

static void put_own(struct tasks_draft *draft, __u32 subject, const void *data, size_t size)
{
	struct tasks_piece *piece = piece_open(draft);

	if (!piece)
		return;
	memcpy(piece + 1, data, size);
	piece_close(draft, piece, subject, PIECE_WHOLE, size);
}

void ptrace_copy_stack(struct tasks_draft *draft, const struct tasks_config *config)
{
	struct registers registers;

	if (registers_read((pid_t)draft->head.tid, &registers) < 0)
		return;
	if (config->stacks == STACKS_DWARF) {
		put_own(draft, SUBJECT_REGISTERS, &registers, sizeof(registers));
		put_pages(draft, registers.stack_pointer,
			  registers.stack_pointer + config->stack_bytes);
		return;
	}

	uint64_t frames[TASKS_FRAME_LIMIT] = { registers.pc };
	size_t count = 1;

	for (uint64_t frame = registers.frame_pointer;
	     count < TASKS_FRAME_LIMIT && (frames[count] = read_word(draft, frame, 1)) > 1; count++)
		frame = read_word(draft, frame, 0);
	put_own(draft, SUBJECT_USER_FRAMES, frames, count * sizeof(uint64_t));
}
