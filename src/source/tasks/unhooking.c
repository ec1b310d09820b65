#include "source/tasks/unhooking.h"

#include <inttypes.h>

#include "base/duration.h"
#include "event/clock.h"

#define JUDGED_NS (50 * NS_PER_MS)
#define CALM_NS (500 * NS_PER_MS)

/* Requests in each second. The hooks come off above the first, and go back below the second. */
enum {
	BUSY_RATE = 4000,
	CALM_RATE = 2000
};

static const char *const hooks[] = { "on_sys_", "on_interrupt_soft" };

static void tell(struct task_records *records, uint32_t tid, bool is_hooked)
{
	pipeline_event(records->sink->pipeline,
		       &(struct event){ &schema_syscall_hooks, clock_now_ns(), 0, tid, EVENT_NO_CPU,
					.values = { value_of_text(is_hooked ? "on" : "off") } });
}

static void unhook(struct unhooking *unhooking, struct bpf_programs *programs,
		   struct task_records *records)
{
	if ((unhooking->has_failed = bpf_programs_attach_named(programs, UNHOOKED_PROGRAM) < 0))
		return;
	programs->control->is_unhooked = true;
	for (size_t i = 0; i < COUNT_OF(hooks); i++)
		bpf_programs_detach_named(programs, hooks[i]);
	if (!unhooking->has_happened)
		pipeline_property(records->sink->pipeline, "kernel.unhooked_ns", "%" PRIu64,
				  clock_now_ns());
	unhooking->has_happened = true;
	tell(records, records->first_tid, false);
}

static void rehook(struct unhooking *unhooking, struct bpf_programs *programs,
		   struct task_records *records)
{
	for (size_t i = 0; i < COUNT_OF(hooks); i++)
		unhooking->has_failed |= bpf_programs_attach_named(programs, hooks[i]) < 0;
	if (unhooking->has_failed)
		return;
	programs->control->path_changes++;
	programs->control->rehooked_ns = task_records_now_ns(records);
	programs->control->is_unhooked = false;
	bpf_programs_detach_named(programs, UNHOOKED_PROGRAM);
	tell(records, records->first_tid, true);
}

void unhooking_tend(struct unhooking *unhooking, struct bpf_programs *programs,
		    struct task_records *records, bool may_unhook, uint64_t now_ns)
{
	const uint64_t elapsed_ns = now_ns - unhooking->judged_ns,
		       served = records->connections.events.served;

	if (elapsed_ns < JUDGED_NS || unhooking->has_failed ||
	    !bpf_programs_has(programs, UNHOOKED_PROGRAM))
		return;

	const uint64_t rate = (served - unhooking->served) * NS_PER_S / elapsed_ns;

	unhooking->judged_ns = now_ns;
	unhooking->served = served;
	unhooking->busy_ns = rate >= CALM_RATE ? now_ns : unhooking->busy_ns;
	if (!programs->control->is_unhooked && may_unhook && rate >= BUSY_RATE)
		unhook(unhooking, programs, records);
	else if (programs->control->is_unhooked && now_ns > unhooking->busy_ns + CALM_NS)
		rehook(unhooking, programs, records);
}
