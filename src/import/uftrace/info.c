#include "import/uftrace/info.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"

enum {
	BIG_ENDIAN_DATA = 2,
	CLASS_32 = 1,
	OLDEST_VERSION = 3,
	NEWEST_VERSION = 4,
	ENDIAN_OFFSET = 14
};

static void read_default_options(struct uftrace_info *info)
{
	SCOPED struct buffer text = { 0 };

	file_load(&text, "%s/default.opts", info->directory);

	const char *option = strstr(buffer_string(&text), "-t ");

	if (option)
		duration_parse(option + 3, strcspn(option + 3, " \n"), 1, &info->shortest_ns);
}

int uftrace_info_read(struct uftrace_info *info, const char *directory, struct error *error)
{
	*info = (struct uftrace_info){ directory };
	if (file_load(&info->lines, "%s/info", directory) == -EACCES)
		return file_read_error(error, EACCES, directory);

	struct cursor header = cursor_over(info->lines.data, info->lines.size);

	if (info->lines.size < UFTRACE_HEADER_BYTES ||
	    strcmp(cursor_terminated(&header), UFTRACE_MAGIC) != 0)
		return error_set(error, EINVAL,
				 "cannot read %s: it is a directory, and not a weft recording or a "
				 "uftrace.data",
				 directory);
	info->is_big_endian = info->lines.data[ENDIAN_OFFSET] == BIG_ENDIAN_DATA;
	info->long_bytes = info->lines.data[ENDIAN_OFFSET + 1] == CLASS_32 ? 4 : 8;

	const uint64_t version = cursor_ordered(&header, 4, info->is_big_endian);

	cursor_take(&header, 4);
	info->features = cursor_ordered(&header, 8, info->is_big_endian);
	memset(info->lines.data, '\n', UFTRACE_HEADER_BYTES);
	buffer_string(&info->lines);
	read_default_options(info);
	if (version < OLDEST_VERSION || version > NEWEST_VERSION)
		return error_set(error, ENOTSUP,
				 "cannot read %s: its format is version %" PRIu64
				 ", and weft reads 3 and 4",
				 directory, version);
	return 0;
}

char *uftrace_info_value(const struct uftrace_info *info, const char *prefix)
{
	const char *value = "";

	/* The last: a group's first line gives the count of the others. */
	for (const char *line = (const char *)info->lines.data; (line = strchr(line, '\n'));)
		if (text_starts_with(++line, prefix) &&
		    !text_starts_with(line + strlen(prefix), "lines="))
			value = line + strlen(prefix);
	return string_format("%.*s", (int)strcspn(value, "\r\n"), value);
}

static double unit_of_size(const char *text)
{
	return strstr(text, "TB")   ? 0x1p40
	       : strstr(text, "GB") ? 0x1p30
	       : strstr(text, "MB") ? 0x1p20
				    : 0x1p10;
}

static void write_numbers(const struct uftrace_info *info, struct pipeline *pipeline)
{
	/* A line holds one number, or two with a slash between them. A unit of 0 stands on the
	 * line. */
	static const struct {
		const char *prefix, *keys[2];
		double unit;
	} numbers[] = {
		{ "cpuinfo:nr_cpus=", { "cpu.online", "cpu.possible" }, 1 },
		{ "meminfo:", { "memory.free_bytes", "memory.total_bytes" }, 0 },
		{ "elapsed_time:", { "end_ns" }, 1e9 },
		{ "taskinfo:tids=", { "process.pid" }, 1 },
		{ "usageinfo:systime=", { "usage.system_ns" }, 1e9 },
		{ "usageinfo:usrtime=", { "usage.user_ns" }, 1e9 },
		{ "usageinfo:ctxsw=",
		  { "usage.voluntary_switches", "usage.involuntary_switches" },
		  1 },
		{ "usageinfo:maxrss=", { "usage.max_rss_kib" }, 1 },
		{ "usageinfo:pagefault=", { "usage.major_faults", "usage.minor_faults" }, 1 },
		{ "usageinfo:iops=", { "usage.blocks_read", "usage.blocks_written" }, 1 },
	};

	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		char *value = uftrace_info_value(info, numbers[i].prefix), *at = value;
		const double unit = numbers[i].unit > 0 ? numbers[i].unit : unit_of_size(value);

		for (size_t k = 0; k < 2 && numbers[i].keys[k] && *at; k++, at += strspn(at, " /"))
			pipeline_property(pipeline, numbers[i].keys[k], "%.0f",
					  strtod(at, &at) * unit);
		free(value);
	}
}

void uftrace_info_write(const struct uftrace_info *info, struct pipeline *pipeline)
{
	static const char *const texts[][2] = {
		{ "exename:", "process.path" },
		{ "build_id:", "process.build_id" },
		{ "exit_status:", "process.wait_status" },
		{ "cmdline:", "command_line" },
		{ "loadinfo:", "load" },
		{ "pattern_type:", "pattern" },
		{ "cpuinfo:desc=", "cpu.model" },
		{ "osinfo:kernel=Linux ", "kernel.release" },
		{ "osinfo:hostname=", "hostname" },
		{ "osinfo:distro=", "distro" },
		{ "uftrace_version:", "uftrace.version" },
		{ "record_date:", "uftrace.date" },
		{ "argspec:", "values.arguments" },
		{ "retspec:", "values.results" },
		{ "auto-args:", "values.all" },
	};

	pipeline_property(pipeline, "uftrace.version", "uftrace");
	pipeline_property(pipeline, "uftrace.date", "?");
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		SCOPED char *value = uftrace_info_value(info, texts[i][0]);

		if (*value)
			pipeline_property(pipeline, texts[i][1], "%s",
					  strcmp(texts[i][1], "values.all") == 0 ? "true" : value);
	}
	write_numbers(info, pipeline);
}
