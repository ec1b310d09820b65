/* The preset of blktrace. A request is known by its disk and its first sector. */
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/profilers/preset.h"
#include "kernel/disks.h"

/* A request that grows at its front gets a new first sector, and one that joins another ends. */
static const char *const stages[][2] = { { "block_getrq", "block_bio_frontmerge" },
					 { "block_rq_insert" },
					 { "block_rq_issue" },
					 { "block_rq_complete", "block_rq_merge" } };

static uint64_t number_in(const char *directory, const char *name)
{
	SCOPED struct buffer text = { 0 };

	file_load(&text, "%s/%s", directory, name);
	return strtoull(buffer_string(&text), NULL, 10);
}

static char *directory_of(const char *device)
{
	struct stat file;

	if (device[0] == '/' && stat(device, &file) == 0)
		return string_format("/sys/dev/block/%u:%u", major(file.st_rdev),
				     minor(file.st_rdev));
	return string_format(strchr(device, ':') ? "/sys/dev/block/%s" : "/sys/class/block/%s",
			     device);
}

/* A flush has no sectors, and so nothing to know it by. */
static int make_filter(struct buffer *filter, const char *device, struct error *error)
{
	const uint64_t disk = device ? disk_find(device) : 0;

	buffer_put_text(filter, "nr_sector > 0");
	if (!device)
		return 0;
	if (!disk)
		return error_set(error, EINVAL,
				 "cannot use --device '%s': there is no such block device (see "
				 "`lsblk`)",
				 device);

	SCOPED char *directory = directory_of(device);
	const bool is_partition = number_in(directory, "partition");
	const uint64_t start = number_in(directory, "start");
	SCOPED char *queues = string_format(is_partition ? "%s/../mq" : "%s/mq", directory);

	if (access(queues, F_OK) < 0)
		return error_set(error, EINVAL,
				 "cannot use --device '%s': it has no requests of its own (give a "
				 "disk under it)",
				 device);
	buffer_printf(filter, " && dev == %" PRIu64, disk);
	if (is_partition)
		buffer_printf(filter, " && sector >= %" PRIu64 " && sector < %" PRIu64, start,
			      start + number_in(directory, "size"));
	return 0;
}

int prepare_blktrace(struct analyser_run *run, const struct arguments *arguments,
		     struct error *error)
{
	struct analysis_options *options = &run->options;
	SCOPED struct buffer filter = { 0 };
	int result = make_filter(&filter, arguments->last[PROFILER_DEVICE], error);

	if (arguments->last[PROFILER_PRINT_STEPS] && !options->has_than)
		return error_set(error, EINVAL, "-v needs --than (--than 0 prints every step)");
	options->skips_stages = options->counts_outliers = true;
	options->hides_outliers = !arguments->last[PROFILER_PRINT_STEPS];
	for (size_t i = 0; result == 0 && i < COUNT_OF(stages); i++) {
		SCOPED struct buffer text = { 0 };

		for (size_t k = 0; k < COUNT_OF(stages[i]) && stages[i][k]; k++)
			buffer_printf(&text, "%sblock:%s/%s/key=dev * 0x9e3779b97f4a7c15 + sector/",
				      k ? "," : "", stages[i][k], buffer_string(&filter));
		result = preset_add_stage(run, "", error, "%s", buffer_string(&text));
	}
	ARRAY_EACH(selector, run->plan.selectors.items)
		selector->is_optional = strcmp(selector_name(selector), "block_rq_complete") != 0;
	return result;
}
