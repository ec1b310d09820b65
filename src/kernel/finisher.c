#include "kernel/finisher.h"

#include <assert.h>
#include <errno.h>

#include "base/duration.h"
#include "base/page.h"
#include "event/clock.h"
#include "kernel/finisher_machine.h"
#include "kernel/lifeline.h"

enum {
	/* The code starts this far before the end of the vDSO. The lifeline comes after it. */
	PLACE_BYTES = LIFELINE_BYTES + 384,
	/* What lies before it must be zeroes too, since the vDSO's own last fields may be. */
	MARGIN_BYTES = 64,
};

#define CHECK_OFFSET(member, offset)                                                               \
	static_assert(offsetof(struct finisher_frame, member) == (offset), "")

CHECK_OFFSET(flags, FRAME_FLAGS);
CHECK_OFFSET(pc, FRAME_PC);
CHECK_OFFSET(args, FRAME_SAVED_ARGS);
CHECK_OFFSET(number, FRAME_SAVED_NUMBER);
CHECK_OFFSET(poll_timeout, FRAME_POLL_TIMEOUT);
CHECK_OFFSET(job.number, FRAME_NUMBER);
CHECK_OFFSET(job.args, FRAME_ARGS);
CHECK_OFFSET(job.done, FRAME_DONE);
CHECK_OFFSET(job.goal, FRAME_GOAL);
CHECK_OFFSET(job.next_part, FRAME_NEXT_PART);
CHECK_OFFSET(job.parts_left, FRAME_PARTS_LEFT);
CHECK_OFFSET(job.expired, FRAME_EXPIRED);
CHECK_OFFSET(job.poll, FRAME_POLL);
CHECK_OFFSET(job.ending_events, FRAME_ENDING_EVENTS);
CHECK_OFFSET(job.repeats, FRAME_REPEATS);
CHECK_OFFSET(gate, FRAME_GATE);
CHECK_OFFSET(resume, FRAME_RESUME);
static_assert(sizeof(struct finisher_frame) == FRAME_BYTES, "");

static uint64_t offset_of(const uint8_t *label)
{
	return (uintptr_t)label - (uintptr_t)finisher_code;
}

static bool is_planted_at(const struct remote *remote, uint64_t address)
{
	uint8_t found[PLACE_BYTES];

	return remote_read(remote, address, found, offset_of(finisher_end)) == 0 &&
	       memcmp(found, finisher_code, offset_of(finisher_end)) == 0;
}

static bool plant_at(const struct remote *remote, uint64_t address)
{
	static const uint8_t zeroes[MARGIN_BYTES + PLACE_BYTES - LIFELINE_BYTES];
	uint8_t found[sizeof(zeroes)];

	return remote_read(remote, address - MARGIN_BYTES, found, sizeof(found)) == 0 &&
	       memcmp(found, zeroes, sizeof(found)) == 0 &&
	       remote_write(remote, address, finisher_code, offset_of(finisher_end)) == 0;
}

bool finisher_plant(struct finisher *finisher, const struct remote *remote,
		    const struct proc_maps *maps)
{
	const struct mapping *vdso = proc_maps_named(maps, "[vdso]");

	if (!vdso)
		return false;
	finisher->code = vdso->end - PLACE_BYTES;
	if (!is_planted_at(remote, finisher->code) && !plant_at(remote, finisher->code))
		return false;
	finisher->gate = finisher_plant_gate(remote, vdso);
	if (!finisher->gate)
		finisher->gate = finisher->code + offset_of(finisher_gate);
	return true;
}

static uint64_t ns_until(uint64_t deadline_ns)
{
	const uint64_t now_ns = clock_now_ns();

	return deadline_ns > now_ns ? deadline_ns - now_ns : 0;
}

uint64_t milliseconds_until(uint64_t deadline_ns)
{
	return ROUND_UP(ns_until(deadline_ns), NS_PER_MS) / NS_PER_MS;
}

static void set_timeout(struct finisher_frame *frame, uint64_t address)
{
	struct finisher_job *job = &frame->job;
	const uint64_t left_ns = ns_until(job->deadline_ns),
		       left = address + offsetof(struct finisher_frame, left);

	frame->left = (struct timespec){ (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };
	switch (job->timeout_form) {
	case TIMEOUT_IN_POLL:
		frame->poll_timeout = left;
		break;
	case TIMEOUT_MILLISECONDS:
		job->args[job->timeout_arg] = milliseconds_until(job->deadline_ns);
		break;
	case TIMEOUT_TIMESPEC:
		job->args[job->timeout_arg] = left;
		break;
	case TIMEOUT_URING:
		job->uring[2] = left;
		job->args[job->timeout_arg] = address + offsetof(struct finisher_frame, job.uring);
		break;
	}
}

int finisher_enter(const struct finisher *finisher, const struct remote *remote,
		   const struct finisher_job *job, struct registers *registers)
{
	const uint64_t address = registers->stack_pointer - FRAME_DEPTH_BYTES;
	struct finisher_frame frame = { .flags = registers->state,
					.pc = registers->pc,
					.number = registers->syscall,
					.job = *job,
					.gate = finisher->gate,
					.resume = finisher->code +
						  offset_of(job->poll.events ? finisher_polled
									     : finisher_called) };

	if (!finisher_can_return(remote, registers->pc))
		return -ENOTSUP;
	registers_get_arguments(registers, frame.args);
	if (job->deadline_ns)
		set_timeout(&frame, address);

	const int result = remote_write(remote, address, &frame, sizeof(frame));

	if (result < 0)
		return result;
	if (job->poll.events)
		registers_set_syscall(
			registers, SYS_ppoll,
			(const uint64_t[6]){ address + FRAME_POLL, 1, frame.poll_timeout });
	else
		registers_set_syscall(registers, job->number, frame.job.args);
	registers->pc = frame.gate + SYSCALL_BYTES;
	registers->stack_pointer = address;
	/* So a signal that came meanwhile ends the call, as it would have ended the program's. */
	registers->result = (uint64_t)-ERESTARTNOHAND;
	return 0;
}

int finisher_leave(const struct remote *remote, struct registers *registers,
		   struct finisher_progress *progress)
{
	struct finisher_frame frame;

	if (remote_read(remote, registers->stack_pointer, &frame, sizeof(frame)) < 0)
		return 0;

	const uint64_t place = registers->pc - frame.gate <= SYSCALL_BYTES ? frame.resume
									   : registers->pc,
		       code = page_start(place) + page_bytes() - PLACE_BYTES;
	const bool has_called = place - code == offset_of(finisher_called);
	const int64_t result = (int64_t)registers->result;

	if (place - code >= offset_of(finisher_end) || !is_planted_at(remote, code))
		return 0;
	if ((int64_t)registers->syscall < 0 || registers->pc != frame.gate + SYSCALL_BYTES)
		return -EAGAIN;

	const uint64_t done = frame.job.done + (has_called && result > 0 ? (uint64_t)result : 0);

	progress->deadline_ns = frame.job.deadline_ns;
	progress->was_waiting = !has_called || result == -EINTR ||
				registers_show_restart(registers) ||
				(result == -EAGAIN && frame.job.repeats);
	registers_set_syscall(registers, frame.number, frame.args);
	registers->result = done ? done : (uint64_t)(progress->was_waiting ? -EINTR : result);
	registers->pc = frame.pc;
	registers->stack_pointer += FRAME_DEPTH_BYTES;
	registers->state = frame.flags;
	return 1;
}
