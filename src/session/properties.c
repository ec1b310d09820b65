#include "session/properties.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/machine.h"
#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"
#include "kernel/proc.h"
#include "pipeline/extent_notes.h"
#include "symbol/elf_file.h"

enum {
	COMMAND_BYTES = 4096
};

static void write_number(struct pipeline *pipeline, const char *key, int64_t value)
{
	pipeline_property(pipeline, key, "%" PRId64, value);
}

static void write_line(struct pipeline *pipeline, const char *key, const char *line)
{
	pipeline_property(pipeline, key, "%.*s", (int)strcspn(line, "\n"), line);
}

/* Only the first CPU's lines: reading them all takes long on a big machine. */
static void write_cpu_model(struct pipeline *pipeline)
{
	enum {
		FIRST_BYTES = 1024
	};
	const int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	struct buffer text = { 0 };
	const ssize_t size = read(fd, buffer_reserve(&text, FIRST_BYTES), FIRST_BYTES);

	text.size = (size_t)MAX(size, 0);
	/* An Arm processor has numbers for its maker and its design, but no name. */
	if (proc_field(&text, "CPU part")[0])
		pipeline_property(pipeline, "cpu.model", "implementer 0x%02lx, part 0x%03lx",
				  strtoul(proc_field(&text, "CPU implementer"), NULL, 0),
				  strtoul(proc_field(&text, "CPU part"), NULL, 0));
	else
		write_line(pipeline, "cpu.model", proc_field(&text, "model name"));
	buffer_free(&text);
	file_close(fd);
}

void properties_write_offset(struct pipeline *pipeline, const char *key, clockid_t clock)
{
	write_number(pipeline, key, clock_offset_ns(clock));
}

void properties_note_suspend(struct pipeline *pipeline, struct clock_watch *watch)
{
	struct clock_step suspend;

	if (pipeline && clock_watch_poll(watch, &suspend))
		extent_write_suspend(pipeline, suspend);
}

void properties_write_machine(struct pipeline *pipeline, char *const *command_line)
{
	static const char distro_key[] = "PRETTY_NAME=";
	const uint64_t now_ns = clock_now_ns();
	char *clock = clock_identity();
	struct buffer text = { 0 };
	struct utsname names;
	struct sysinfo system;

	properties_write_offset(pipeline, "clock.boot_offset_ns", CLOCK_BOOTTIME);
	properties_write_offset(pipeline, "clock.wall_offset_ns", CLOCK_REALTIME);
	write_line(pipeline, "clock.id", clock);
	free(clock);
	write_number(pipeline, "start_ns", (int64_t)now_ns);
	pipeline_property(pipeline, "weft.version", "%s", WEFT_VERSION);
	for (char *const *word = command_line; *word; word++)
		buffer_printf(&text, word == command_line ? "%s" : " %s", *word);
	pipeline_property(pipeline, "command_line", "%s", buffer_string(&text));
	write_cpu_model(pipeline);
	write_number(pipeline, "cpu.online", get_nprocs());
	write_number(pipeline, "cpu.possible", get_nprocs_conf());
	if (sysinfo(&system) == 0) {
		const double unit = 1 << SI_LOAD_SHIFT;

		write_number(pipeline, "memory.free_bytes",
			     (int64_t)(system.freeram * system.mem_unit));
		write_number(pipeline, "memory.total_bytes",
			     (int64_t)(system.totalram * system.mem_unit));
		pipeline_property(pipeline, "load", "%.2f / %.2f / %.2f",
				  (double)system.loads[0] / unit, (double)system.loads[1] / unit,
				  (double)system.loads[2] / unit);
	}
	if (uname(&names) == 0) {
		write_line(pipeline, "kernel.release", names.release);
		write_line(pipeline, "kernel.machine", MACHINE_UNAME);
		write_line(pipeline, "hostname", names.nodename);
	}
	if (file_load(&text, "/proc/sys/kernel/random/boot_id") == 0)
		write_line(pipeline, "kernel.boot_id", buffer_string(&text));
	file_load(&text, "/etc/os-release");

	const char *distro = strstr(buffer_string(&text), distro_key);

	if (distro)
		write_line(pipeline, "distro", distro + strlen(distro_key));
	buffer_free(&text);
}

void properties_write_process(struct pipeline *pipeline, pid_t pid, const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char *resolved = realpath(path, NULL);
	struct elf_file *file = NULL;
	struct proc_task task;

	if (!resolved)
		resolved = proc_executable(pid);
	write_number(pipeline, "process.pid", pid);
	pipeline_property(pipeline, "process.path", "%s", resolved);
	if (fd >= 0 && elf_file_open(fd, &file) == 0)
		write_line(pipeline, "process.build_id", elf_file_build_id(file));
	if (proc_task_read(pid, &task) == 0)
		pipeline_task(pipeline, &(struct task){ (uint32_t)pid, (uint32_t)pid,
							(uint32_t)task.parent_pid, task.name });
	elf_file_close(file);
	free(resolved);
}

void properties_write_command(struct pipeline *pipeline, pid_t pid)
{
	SCOPED struct buffer words = { 0 };
	SCOPED char *key = string_format("command.%d", pid);

	if (file_load(&words, "/proc/%d/cmdline", pid) < 0)
		return;
	words.size = MIN(words.size, COMMAND_BYTES);
	while (words.size && !words.data[words.size - 1])
		words.size--;
	for (size_t i = 0; i < words.size; i++)
		words.data[i] = words.data[i] ? words.data[i] : '\n';
	if (words.size)
		pipeline_property(pipeline, key, "%s\n", buffer_string(&words));
}

static int64_t ns_of(struct timeval time)
{
	return time.tv_sec * (int64_t)NS_PER_S + time.tv_usec * (int64_t)NS_PER_US;
}

void properties_write_ending(struct pipeline *pipeline, int wait_status, const struct rusage *usage)
{
	write_number(pipeline, "process.wait_status", wait_status);
	write_number(pipeline, "usage.system_ns", ns_of(usage->ru_stime));
	write_number(pipeline, "usage.user_ns", ns_of(usage->ru_utime));
	write_number(pipeline, "usage.voluntary_switches", usage->ru_nvcsw);
	write_number(pipeline, "usage.involuntary_switches", usage->ru_nivcsw);
	write_number(pipeline, "usage.max_rss_kib", usage->ru_maxrss);
	write_number(pipeline, "usage.major_faults", usage->ru_majflt);
	write_number(pipeline, "usage.minor_faults", usage->ru_minflt);
	write_number(pipeline, "usage.blocks_read", usage->ru_inblock);
	write_number(pipeline, "usage.blocks_written", usage->ru_oublock);
}
