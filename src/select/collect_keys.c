#include "select/collect_keys.h"

#define AT(member) offsetof(struct collect_config, member)
/* clang-format off */
#define FREQUENCY(module, help) \
	{ module, "frequency", KEY_NUMBER, AT(modules[module].frequency), "9", help, 1, 1000 }
#define FILTERS(module) \
	{ module, "pid_filters", KEY_PIDS, AT(modules[module].pids), "[]", \
	  "Only these processes, those of filter_process, and their new children." }, \
	{ module, "filter_process", KEY_NAMES, AT(modules[module].names), "[]", \
	  "In place of the list in [bpf]." }
/* clang-format on */

const char *const module_names[] = { "thread_tracker", "cpu_util", "profiler",	  "schedtrace",
				     "nettrack",       "block_io", "perfcounter", NULL };
const char *const block_operation_names[] = { "read", "write", "flush", "discard", "other", NULL };

static const char *const protocols[] = { "tcp", "udp", NULL }, *const directions[] = { "send",
										       "receive",
										       NULL };
static const char *const scopes[] = { "host", "process", "peer", NULL };
static const char *const net_metrics[] = { "bytes", "operations", "errors", NULL };
static const char *const block_metrics[] = { "throughput", "iops",   "latency",
					     "saturation", "errors", NULL };

const struct config_key config_keys[] = {
	{ TABLE_GLOBAL, "buffer_size", KEY_NUMBER, AT(buffer_size), "8388608",
	  "The bytes of memory shared with each application of [[user]].", 4096, UINT32_MAX },
	{ TABLE_BPF, "filter_process", KEY_NAMES, AT(names), "[]",
	  "Only the processes with one of these names, paths or base names, and their new "
	  "children." },
	{ MODULE_TRACKER, "ringbuf", KEY_NUMBER, AT(modules[MODULE_TRACKER].ringbuf), "65536",
	  "How many events may wait for weft.", 1, 1 << 24 },
	FREQUENCY(MODULE_CPU, "How often it is read, in Hz."),
	{ MODULE_CPU, "exact_kernel_time", KEY_BOOLEAN, AT(exact_kernel_time), "false",
	  "Time each syscall, and do not sample. That slows every syscall on the machine." },
	FILTERS(MODULE_CPU),
	{ MODULE_CPU, "ringbuf", KEY_NUMBER, AT(modules[MODULE_CPU].ringbuf), "65536",
	  "How many threads it can follow at once.", 1, 1 << 24 },
	{ MODULE_PROFILER, "frequency", KEY_NUMBER, AT(modules[MODULE_PROFILER].frequency), "99",
	  "Samples in a second, on each CPU.", 1, 100000 },
	{ MODULE_PROFILER, "kernel_samples", KEY_BOOLEAN, AT(profiler.kernel_samples), "false",
	  "Take the kernel's frames." },
	{ MODULE_PROFILER, "user_samples", KEY_BOOLEAN, AT(profiler.user_samples), "true",
	  "Take the program's frames." },
	{ MODULE_PROFILER, "debug_syms", KEY_BOOLEAN, AT(profiler.debug_syms), "true",
	  "Use DWARF and separate debug files, for inlined and stripped functions." },
	{ MODULE_PROFILER, "perf_map", KEY_BOOLEAN, AT(profiler.perf_map), "false",
	  "Read a JIT's /tmp/perf-PID.map." },
	{ MODULE_PROFILER, "map_files", KEY_BOOLEAN, AT(profiler.map_files), "true",
	  "Open binaries through /proc, which finds deleted ones and those in containers." },
	FILTERS(MODULE_PROFILER),
	{ MODULE_PROFILER, "ringbuf", KEY_NUMBER, AT(modules[MODULE_PROFILER].ringbuf), "65536",
	  "Each CPU's ring, in units of 256 bytes.", 1, 1 << 24 },
	FILTERS(MODULE_SCHED),
	{ MODULE_SCHED, "ringbuf", KEY_NUMBER, AT(modules[MODULE_SCHED].ringbuf), "262144",
	  "How many events may wait for weft.", 1, 1 << 24 },
	FREQUENCY(MODULE_NET, "How often the host and the processes are read, in Hz."),
	{ MODULE_NET, "peer_frequency", KEY_NUMBER, AT(net.peer_frequency), "1",
	  "How often the peers are read, in Hz.", 1, 1000 },
	{ MODULE_NET, "scaled", KEY_BOOLEAN, AT(net.scaled), "false",
	  "Give bits in a second, and not bytes so far." },
	{ MODULE_NET, "protocols", KEY_CHOICES, AT(net.protocols), "[\"tcp\", \"udp\"]",
	  "Any of:", .choices = protocols },
	{ MODULE_NET, "directions", KEY_CHOICES, AT(net.directions), "[\"send\", \"receive\"]",
	  "Any of:", .choices = directions },
	{ MODULE_NET, "scopes", KEY_CHOICES, AT(net.scopes), "[\"host\"]",
	  "Any of:", .choices = scopes },
	{ MODULE_NET, "metrics", KEY_CHOICES, AT(net.metrics), "[\"bytes\"]",
	  "Any of:", .choices = net_metrics },
	FILTERS(MODULE_NET),
	{ MODULE_NET, "max_process_entries", KEY_NUMBER, AT(net.max_process_entries), "1024",
	  "Past this many live processes, traffic is summed under \"other\".", 1, 1 << 20 },
	{ MODULE_NET, "max_peer_entries", KEY_NUMBER, AT(net.max_peer_entries), "4096",
	  "Past this many peers of live processes, traffic is summed under \"other\".", 1,
	  1 << 20 },
	{ MODULE_NET, "max_peer_tracks", KEY_NUMBER, AT(net.max_peer_tracks), "512",
	  "Past this many peers in all, traffic is summed under \"other\".", 1, 1 << 20 },
	FREQUENCY(MODULE_BLOCK, "How often it is read, in Hz."),
	{ MODULE_BLOCK, "operations", KEY_CHOICES, AT(block.operations), "[\"read\", \"write\"]",
	  "Any of:", .choices = block_operation_names },
	{ MODULE_BLOCK, "metrics", KEY_CHOICES, AT(block.metrics),
	  "[\"throughput\", \"iops\", \"latency\", \"saturation\", \"errors\"]",
	  "Any of:", .choices = block_metrics },
	{ MODULE_BLOCK, "devices", KEY_NAMES, AT(block.devices), "[]",
	  "Only these: names, paths in /dev, or major:minor. A partition stands for its disk." },
	{ MODULE_BLOCK, "max_devices", KEY_NUMBER, AT(block.max_devices), "64",
	  "How many disks it can follow.", 1, 4096 },
	{ MODULE_BLOCK, "max_requests", KEY_NUMBER, AT(block.max_requests), "32768",
	  "How many requests it can follow at once.", 1, (1 << BLOCK_LEVEL_BITS) - 1 },
	{ MODULE_BLOCK, "timeline", KEY_BOOLEAN, AT(block.timeline), "false",
	  "Also show each request." },
	{ MODULE_BLOCK, "timeline_sample_every", KEY_NUMBER, AT(block.timeline_sample_every), "1",
	  "Show only one in this many.", 1, UINT32_MAX },
	{ MODULE_BLOCK, "timeline_min_latency_us", KEY_NUMBER, AT(block.timeline_min_latency_us),
	  "0", "Show only those that took this long.", 0, UINT32_MAX },
	{ MODULE_BLOCK, "ringbuf", KEY_POWER_OF_TWO, AT(modules[MODULE_BLOCK].ringbuf), "8388608",
	  "The bytes of the timeline's ring: a power of two.", 4096, 1U << 31 },
	FREQUENCY(MODULE_COUNTERS, "How often it is read, in Hz."),
	{ MODULE_COUNTERS, "counters", KEY_COUNTERS, AT(counters),
	  "[\"cpu-cycles\", \"cpu-instructions\"]",
	  "Events as for `weft stat -e`, \"ipc\", or { name = \"custom\", type = 0, config = "
	  "0x1234 }. Put a config of 2^63 or more in quotes." },
	{ MODULE_COUNTERS, "ringbuf", KEY_NUMBER, AT(modules[MODULE_COUNTERS].ringbuf), "262144",
	  "Bytes for readings that wait to be written: about 80 for each counter on each CPU.", 1,
	  UINT32_MAX },
	{ TABLE_USER, "socket", KEY_STRING, offsetof(struct user_config, socket), NULL,
	  "Where the application listens." },
	{ TABLE_USER, "log_filter", KEY_STRING, offsetof(struct user_config, log_filter),
	  "\"DEBUG\"", "A level, and rules such as my_module=trace." },
	{ TABLE_USER, "random_process_id", KEY_BOOLEAN,
	  offsetof(struct user_config, random_process_id), "false",
	  "Replace the application's pid with a random one." },
	{ 0 },
};

static void print_title(struct buffer *out, size_t table)
{
	static const char *const jobs[MODULE_COUNT] = {
		"Processes and threads, through fork, exec, rename and exit.",
		"Each thread's share of a CPU, and the part of it inside syscalls.",
		"Samples of stacks.",
		"When each thread ran, waited for a CPU or was blocked, and who woke it.",
		"What TCP and UDP send and receive.",
		"The requests of each disk.",
		"The counters of each CPU."
	};

	if (table < MODULE_COUNT)
		buffer_printf(out, "\n# %s\n[bpf.%s]\n", jobs[table], module_names[table]);
	else
		buffer_put_text(out, table == TABLE_GLOBAL ? "# A module is on when its table is "
							     "there. These are the defaults.\n\n"
				     : table == TABLE_BPF
					     ? "\n[bpf]\n"
					     : "\n# One for each application.\n# [[user]]\n");
}

void collect_config_print(struct buffer *out)
{
	for (const struct config_key *key = config_keys; key->name; key++) {
		if (key == config_keys || key->table != key[-1].table)
			print_title(out, key->table);
		buffer_printf(out, "# %s", key->help);
		for (const char *const *choice = key->choices; choice && *choice; choice++)
			buffer_printf(out, " %s%c", *choice, choice[1] ? ',' : '.');
		buffer_printf(out, "\n%s%s = %s\n", key->table == TABLE_USER ? "# " : "", key->name,
			      key->standard ? key->standard : "\"/run/app.sock\"");
	}
}
