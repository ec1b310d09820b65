#include "import/uftrace/kernel.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "source/ftrace/pages.h"

enum {
	UFTRACE_CPU_LIMIT = 1024,
	PAGE_LIMIT_BYTES = 1 << 20
};

/* Files of tracefs follow a line each: "TRACEFS: events/SYSTEM/NAME/format: SIZE". */
static void read_formats(struct tracepoints *formats, const char *header)
{
	static const char mark[] = "TRACEFS: events/";

	for (const char *at = header; (at = strstr(at, mark));) {
		at += strlen(mark);

		const char *text = at + strcspn(at, "\n");
		SCOPED char *system = string_format("%.*s", (int)strcspn(at, "/:"), at);

		if (*text && at[strlen(system)] == '/')
			tracepoints_add(
				formats, system,
				cursor_over(text + 1,
					    strnlen(text + 1, text_number_after(at, ": "))));
	}
}

static void open_cpus(struct ftrace_pages *pages, const char *directory)
{
	for (uint32_t cpu = 0; cpu < UFTRACE_CPU_LIMIT; cpu++) {
		SCOPED char *path = string_format("%s/kernel-cpu%" PRIu32 ".dat", directory, cpu);
		const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0)
			ARRAY_PUSH(pages->cpus, (struct cpu_pages){ fd, cpu });
	}
}

void uftrace_kernel_import(const struct uftrace_info *info, uint32_t first_tid,
			   struct pipeline *pipeline)
{
	const struct event_sink sink = { pipeline };
	SCOPED char *symbols = string_format("%s/kallsyms", info->directory);
	SCOPED struct buffer text = { 0 };

	file_load(&text, "%s/kernel_header", info->directory);

	const char *header = buffer_string(&text);
	struct ftrace_pages pages = { &sink, .page_bytes = text_number_after(header, "PAGE_SIZE:"),
				      .long_bytes =
					      text_number_after(header, "LONG_SIZE:") == 4 ? 4 : 8,
				      .first_tid = first_tid };

	tracepoints_init(&pages.formats, strstr(header, "ENDIAN: BE"), (unsigned)pages.long_bytes);
	read_formats(&pages.formats, header);
	if (pages.page_bytes && pages.page_bytes <= PAGE_LIMIT_BYTES)
		open_cpus(&pages, info->directory);
	pages.frames = kernel_frames_create(
		&(struct kernel_frames_options){ &sink, symbols, NULL, info->shortest_ns });
	while (ftrace_pages_read(&pages, UINT64_MAX) != UINT64_MAX)
		continue;
	if (!pages.cpus.count || pages.is_damaged)
		notice("the kernel's data in %s is %s, and the rest is shown", info->directory,
		       pages.cpus.count ? "cut short or damaged" : "missing");
	if (pages.unknown_records)
		notice("%s holds %" PRIu64
		       " kernel events without their format, which are left out",
		       info->directory, pages.unknown_records);
	ftrace_pages_free(&pages);
}
