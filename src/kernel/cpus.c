#include "kernel/cpus.h"

#include <ctype.h>
#include <unistd.h>

#include "base/file.h"

bool cpus_parse(struct cpus *cpus, const char *list)
{
	for (char *end;; list = end + 1) {
		list += strspn(list, " ");

		const unsigned long first = strtoul(list, &end, 10);
		const unsigned long last = *end == '-' && isdigit((unsigned char)end[1])
						   ? strtoul(end + 1, &end, 10)
						   : first;

		if (!isdigit((unsigned char)*list) || last < first || last >= CPU_LIMIT)
			return false;
		for (unsigned long cpu = first; cpu <= last; cpu++)
			cpus_add(cpus, (int)cpu);
		end += strspn(end, " \n");
		if (*end != ',')
			return !*end;
	}
}

struct cpus cpus_online(void)
{
	SCOPED struct buffer list = { 0 };
	struct cpus cpus = { 0 };

	if (file_load(&list, "/sys/devices/system/cpu/online") < 0)
		buffer_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
	cpus_parse(&cpus, buffer_string(&list));
	return cpus;
}

int cpus_first(const struct cpus *cpus)
{
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpus_hold(cpus, cpu))
			return cpu;
	return -1;
}
