/*
 * Preloaded into weft, it stands in for the PMUs of a hybrid CPU, by the rules in the kernel's
 * intel-hybrid.txt and perf_event_open(2). CORE_CPU is of cpu_core, and ATOM_CPU of cpu_atom.
 *
 * Every event of theirs becomes a count of page faults, which a test can plant. The real kernel
 * does the rest: an event that is opened for one CPU stands still while its task runs on another.
 * Nothing here counts for the whole machine. Such an event is written to `opened`, and then counts
 * for weft itself. With SHARES_HARDWARE, an event seems to have had the hardware half of the time.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	CORE = PERF_TYPE_RAW,
	ATOM = 90,
	UNCORE = 91,
	FD_LIMIT = 1024
};

/* By descriptor: its PMU, the CPU that was asked for, and the CPU that it has. */
static struct {
	int pmu, asked_cpu, cpu;
} events[FD_LIMIT];

static long refuse(int code)
{
	errno = code;
	return -1;
}

static long open_event(long (*real)(long, ...), struct perf_event_attr attributes, pid_t pid,
		       int cpu, int leader, long flags)
{
	const int is_generic =
		attributes.type == PERF_TYPE_HARDWARE || attributes.type == PERF_TYPE_HW_CACHE;
	const int named = is_generic ? attributes.config >> PERF_PMU_TYPE_SHIFT : attributes.type;
	const int pmu = named == CORE || named == ATOM || named == UNCORE ? named
			: is_generic					  ? CORE
									  : 0;
	const char *own = getenv(pmu == ATOM ? "ATOM_CPU" : "CORE_CPU");
	const int own_cpu = own ? strtol(own, NULL, 10) : 0, asked_cpu = cpu;

	if (pid == -1 && !attributes.disabled) {
		FILE *log = fopen("opened", "a");

		fprintf(log, "%d %d\n", pmu, cpu);
		fclose(log);
	}
	if (pmu == UNCORE && pid != -1)
		return refuse(EINVAL);
	if (pmu == ATOM && attributes.type == PERF_TYPE_HARDWARE &&
	    (uint32_t)attributes.config == PERF_COUNT_HW_BUS_CYCLES)
		return refuse(ENOENT);
	if (pmu && pmu != UNCORE && cpu >= 0 && cpu != own_cpu)
		return refuse(ENOENT);
	if (leader >= 0 && (events[leader].asked_cpu != cpu ||
			    (pmu && events[leader].pmu && events[leader].pmu != pmu)))
		return refuse(EINVAL);
	if (pmu) {
		attributes.type = PERF_TYPE_SOFTWARE;
		attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
	}
	if (cpu < 0)
		cpu = leader >= 0 ? events[leader].cpu : pmu ? own_cpu : cpu;

	const long fd =
		real(SYS_perf_event_open, &attributes, pid == -1 ? 0 : pid, cpu, leader, flags);

	if (fd >= 0)
		events[fd] = (typeof(events[0])){ pmu, asked_cpu, cpu };
	return fd;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open)
		return open_event(real, *(struct perf_event_attr *)words[0], words[1], words[2],
				  words[3], words[4]);
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int close(int fd)
{
	if (fd >= 0 && fd < FD_LIMIT)
		events[fd].pmu = 0;
	return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(fd);
}

/* Of an event with no group, the words are its value and its times enabled and running. */
ssize_t read(int fd, void *bytes, size_t size)
{
	const ssize_t result = ((typeof(read) *)dlsym(RTLD_NEXT, "read"))(fd, bytes, size);
	uint64_t *words = bytes;

	if (result == 3 * sizeof(*words) && fd < FD_LIMIT && events[fd].pmu &&
	    getenv("SHARES_HARDWARE")) {
		words[0] /= 2;
		words[2] /= 2;
	}
	return result;
}

__attribute__((constructor)) static void spare_the_program(void)
{
	unsetenv("LD_PRELOAD");
}
