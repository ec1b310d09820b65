/* The machine and the process of a recording, in uftrace's layout. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"
#include "store/extent.h"
#include "view/calls/overhead.h"
#include "view/views.h"

struct info {
	const struct catalog *catalog;
	struct buffer *text;
};

static void put_line(const struct info *info, const char *title, const char *value)
{
	if (!value)
		return;
	buffer_printf(info->text, "# %-20s: ", title);
	text_escape(info->text, value, strlen(value));
	buffer_put_byte(info->text, '\n');
}

__attribute__((format(printf, 3, 4))) static void
put_formatted(const struct info *info, const char *title, const char *format, ...)
{
	char value[256];
	va_list args;

	va_start(args, format);
	vsnprintf(value, sizeof(value), format, args);
	va_end(args);
	put_line(info, title, value);
}

static const char *text_of(const struct info *info, const char *key)
{
	const char *value = catalog_property(info->catalog, key);

	return value ? value : "?";
}

static double ratio_of(const struct info *info, const char *key, uint64_t unit)
{
	return (double)catalog_number(info->catalog, key, 0) / (double)unit;
}

static void put_pair(const struct info *info, const char *title, const char *first,
		     const char *second, const char *legend)
{
	put_formatted(info, title, "%s / %s (%s)", text_of(info, first), text_of(info, second),
		      legend);
}

static void put_machine(const struct info *info)
{
	put_line(info, "cpu info", text_of(info, "cpu.model"));
	put_pair(info, "number of cpus", "cpu.online", "cpu.possible", "online / possible");
	put_formatted(info, "memory info", "%.1f / %.1f GB (free / total)",
		      ratio_of(info, "memory.free_bytes", 1 << 30),
		      ratio_of(info, "memory.total_bytes", 1 << 30));
	put_formatted(info, "system load", "%s (1 / 5 / 15 min)", text_of(info, "load"));
	put_formatted(info, "kernel version", "Linux %s", text_of(info, "kernel.release"));
	put_line(info, "machine", catalog_property(info->catalog, "kernel.machine"));
	put_line(info, "hostname", text_of(info, "hostname"));
	put_line(info, "distro", catalog_property(info->catalog, "distro"));
}

void view_system(struct reading *reading, const void *machine)
{
	static const char *const settings[] = { "perf_event_paranoid", "kptr_restrict" };
	const struct info info = { machine, &reading->output->text };
	SCOPED struct buffer value = { 0 };

	buffer_put_text(info.text, "# system information\n# ==================\n");
	put_machine(&info);
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (file_load(&value, "/proc/sys/kernel/%s", settings[i]) == 0)
			put_line(&info, settings[i], text_trim(buffer_string(&value), "\n"));
}

static void put_system(const struct info *info)
{
	char *date = catalog_date(info->catalog);

	buffer_put_text(info->text, "# system information\n# ==================\n");
	if (catalog_property(info->catalog, "uftrace.version"))
		put_line(info, "program version", text_of(info, "uftrace.version"));
	else
		put_formatted(info, "program version", "weft %s", text_of(info, "weft.version"));
	put_line(info, "recorded on", date);
	free(date);
	put_line(info, "cmdline", text_of(info, "command_line"));
	put_machine(info);
}

static void put_tasks(const struct info *info)
{
	struct buffer list = { 0 };

	ARRAY_EACH(task, info->catalog->tasks)
		buffer_printf(&list, "%s%" PRIu32 "(%s)", list.size ? ", " : "", (*task)->tid,
			      (*task)->name);
	put_formatted(info, "number of tasks", "%zu", info->catalog->tasks.count);
	put_line(info, "task list", buffer_string(&list));
	buffer_free(&list);
}

static void put_ending(const struct info *info)
{
	const int status = (int)catalog_number(info->catalog, "process.wait_status", -1);
	const uint64_t end_ns = (uint64_t)catalog_number(info->catalog, "end_ns", 0);
	const uint64_t elapsed_ns = end_ns - (uint64_t)catalog_number(info->catalog, "start_ns", 0);

	if (status < 0)
		put_line(info, "exit status",
			 "not known: the recording ended first, or was an attach");
	else if (WIFSIGNALED(status))
		put_formatted(info, "exit status", "terminated by signal: %d (%s)",
			      WTERMSIG(status), strsignal(WTERMSIG(status)));
	else
		put_formatted(info, "exit status", "exited with code: %d", WEXITSTATUS(status));
	if (end_ns)
		put_formatted(info, "elapsed time", "%" PRIu64 ".%09" PRIu64 " sec",
			      elapsed_ns / NS_PER_S, elapsed_ns % NS_PER_S);
	if (status < 0)
		return;
	put_formatted(info, "cpu time", "%.3f / %.3f sec (sys / user)",
		      ratio_of(info, "usage.system_ns", NS_PER_S),
		      ratio_of(info, "usage.user_ns", NS_PER_S));
	put_pair(info, "context switch", "usage.voluntary_switches", "usage.involuntary_switches",
		 "voluntary / involuntary");
	put_formatted(info, "max rss", "%s KB", text_of(info, "usage.max_rss_kib"));
	put_pair(info, "page fault", "usage.major_faults", "usage.minor_faults", "major / minor");
	put_pair(info, "disk iops", "usage.blocks_read", "usage.blocks_written", "read / write");
}

static void put_moment(struct buffer *line, const struct info *info, const char *before,
		       uint64_t time_ns)
{
	buffer_put_text(line, before);
	duration_put(line, time_ns - MIN(time_ns, info->catalog->origin_ns));
}

static void put_host(const struct info *info, const struct host *host)
{
	const size_t index = (size_t)(host - info->catalog->hosts.items);
	struct buffer line = { 0 };

	buffer_printf(&line, "%s, ids from %zu, ", host->name, index * HOST_ID_STEP);
	host_put_alignment(&line, host);
	put_line(info, "host", buffer_string(&line));
	buffer_free(&line);
}

static void put_extent(const struct info *info, const struct reading *reading)
{
	char *overhead = overhead_describe(reading);
	struct buffer line = { 0 };

	put_line(info, "estimated overhead", overhead);
	put_line(info, "no samples", catalog_property(info->catalog, "samples.missing"));
	if (catalog_property(info->catalog, "kernel.unhooked_ns")) {
		put_moment(&line, info, "while the server was busy, first at ",
			   (uint64_t)catalog_number(info->catalog, "kernel.unhooked_ns", 0));
		put_line(info, "partial syscalls", buffer_string(&line));
	}
	ARRAY_EACH(host, info->catalog->hosts)
		put_host(info, host);
	ARRAY_EACH(window, info->catalog->windows) {
		line.size = 0;
		put_moment(&line, info, "", window->from_ns);
		put_moment(&line, info, " to ", window->to_ns);
		buffer_printf(&line, " (%s)", window->reason);
		put_line(info, "window", buffer_string(&line));
	}
	ARRAY_EACH(suspend, info->catalog->suspends) {
		line.size = 0;
		duration_put(&line, suspend->gained_ns);
		put_moment(&line, info, ", at ", suspend->time_ns);
		buffer_put_text(&line, " (no duration includes it)");
		put_line(info, "suspended", buffer_string(&line));
	}
	for (uint32_t id = 0; id < info->catalog->functions.count; id++) {
		if (!info->catalog->functions.items[id].dropped_ns)
			continue;
		line.size = 0;
		buffer_put_text(&line, labels_function(&reading->labels, id)->text);
		put_moment(&line, info, ", at ", info->catalog->functions.items[id].dropped_ns);
		put_line(info, "dropped", buffer_string(&line));
	}
	buffer_free(&line);
	free(overhead);
}

void view_info(struct reading *reading, const void *options)
{
	const struct info info = { store_reader_catalog(reading->reader), &reading->output->text };

	(void)options;
	put_system(&info);
	buffer_put_text(info.text, "#\n# process information\n# ===================\n");
	put_tasks(&info);
	put_line(&info, "exe image", text_of(&info, "process.path"));
	put_line(&info, "build id", catalog_property(info.catalog, "process.build_id"));
	put_line(&info, "arguments", catalog_property(info.catalog, "values.arguments"));
	put_line(&info, "return values", catalog_property(info.catalog, "values.results"));
	put_line(&info, "auto-args", catalog_property(info.catalog, "values.all"));
	put_line(&info, "pattern", catalog_property(info.catalog, "pattern"));
	put_ending(&info);
	put_line(&info, "timestamps", catalog_property(info.catalog, "clock.shown"));
	put_line(&info, "call clock", catalog_property(info.catalog, "calls.clock"));
	put_extent(&info, reading);
	reading_count_losses(reading);
	if (!reading->losses.totals.count)
		put_line(&info, "lost", "nothing");
	ARRAY_EACH(total, reading->losses.totals) {
		char *line = loss_with_count(total->text, total->count);

		put_line(&info, "lost", line);
		free(line);
	}
	buffer_put_byte(info.text, '\n');
	loss_totals_free(&reading->losses);
}
