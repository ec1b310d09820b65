/*
 * /proc/TID/sched gives the time at which a thread last ran, by a clock that is its CPU's own and
 * that may leave out interrupts and time stolen by a hypervisor. Any task that has just run on that
 * CPU shows how the clock stands now.
 */
#include "kernel/sleeps.h"

#include <sched.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"
#include "kernel/proc.h"

enum {
	/* NTP may slow CLOCK_MONOTONIC by one part in this many, and does not touch a CPU's clock.
	 */
	DRIFT_PARTS = 2000
};

/* Returns the thread's state. The CPU is read last, so it is right if the thread has not woken. */
static char read_note(pid_t tid, struct sleep_note *note)
{
	SCOPED struct buffer text = { 0 };
	struct proc_stat stat;
	char *fraction;

	file_load(&text, "/proc/%d/sched", tid);
	note->task_clock_ns =
		strtoull(proc_field(&text, "se.exec_start"), &fraction, 10) * NS_PER_MS;
	if (*fraction == '.')
		note->task_clock_ns += strtoull(fraction + 1, NULL, 10);
	note->switches = strtoull(proc_field(&text, "nr_voluntary_switches"), NULL, 10);
	proc_stat_read(tid, &stat);
	note->cpu = stat.cpu;
	return stat.state;
}

struct sleep_note sleep_note_take(pid_t tid)
{
	struct sleep_note note;

	return read_note(tid, &note) == 'S' ? note : (struct sleep_note){ 0 };
}

static int64_t *offset_of(struct sleep_clocks *clocks, uint32_t cpu)
{
	while (clocks->offsets_ns.count <= cpu)
		ARRAY_PUSH(clocks->offsets_ns, 0);
	return &clocks->offsets_ns.items[cpu];
}

/* The task ran some time ago, so the least offset is the best. */
static void learn_from(struct sleep_clocks *clocks, const struct sleep_note *note)
{
	const int64_t found_ns = (int64_t)(clock_now_ns() - note->task_clock_ns);
	int64_t *offset_ns = offset_of(clocks, note->cpu);

	if (note->task_clock_ns && (!*offset_ns || found_ns < *offset_ns))
		*offset_ns = found_ns;
}

static void visit_cpu(struct sleep_clocks *clocks, uint32_t cpu)
{
	cpu_set_t before, only;
	struct sleep_note own;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(before), &before) < 0 ||
	    sched_setaffinity(0, sizeof(only), &only) < 0)
		return;
	/* This brings the scheduler's record of this thread up to date. */
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){ 0 });
	read_note(gettid(), &own);
	learn_from(clocks, &own);
	sched_setaffinity(0, sizeof(before), &before);
}

uint64_t sleep_began_ns(struct sleep_clocks *clocks, pid_t tid, const struct sleep_note *note)
{
	struct sleep_note stopped;

	if (!note->task_clock_ns)
		return 0;
	read_note(tid, &stopped);
	if (stopped.switches != note->switches + 1)
		return 0;
	learn_from(clocks, &stopped);
	if (!*offset_of(clocks, note->cpu))
		visit_cpu(clocks, note->cpu);

	const int64_t offset_ns = *offset_of(clocks, note->cpu);
	const uint64_t began_ns = note->task_clock_ns + (uint64_t)offset_ns,
		       now_ns = clock_now_ns();

	return offset_ns && began_ns < now_ns ? began_ns + (now_ns - began_ns) / DRIFT_PARTS
					      : now_ns;
}

void sleep_clocks_free(struct sleep_clocks *clocks)
{
	free(clocks->offsets_ns.items);
}
