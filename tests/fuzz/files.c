/* Recordings, uftrace.data and perf.data. An input's first byte chooses the command that reads it.
 */
#include <sys/stat.h>

#include "fuzz.h"
#include "remote/inbox.h"

static const char *const views[] = {
	"replay -d input",
	"replay -d input -f all --srcline --libname --column-view --kernel-full --color yes",
	"replay -d input --match glob -t 1us -D 3 -F main -N slow -C leaf -T twig@backtrace",
	"replay -d input --flat -r 1us~20ms --demangle no",
	"report -d input -f all,p99",
	"report -d input --task",
	"report -d input --diff input",
	"report -d input --html /dev/null",
	"graph -d input",
	"graph -d input leaf",
	"graph -d input --task",
	"info -d input",
	"info -d input --patches",
	"dump -d input",
	"dump -d input --json",
	"dump -d input --perfetto",
	"dump -d input --chrome",
	"dump -d input --pprof",
	"dump -d input --svg",
	"dump -d input --graphviz",
	"dump -d input --uftrace -o exported",
	"why -d input",
	"why -d input --json main",
	"sql -d input select(count(*))from(calls)where(ts>5)and(name='leaf')",
	"trace -i input -o /dev/null -S",
	"trace -i input -o /dev/null --json",
	"trace -i input -o /dev/null --libtraceevent_print",
	"list -d input",
	"top -d input -e syscall:*,func:*",
	"multi-trace -d input -e *:* --cycle --than 1us --detail=samecpu",
	"merge input input -o merged",
};

static void view(uint8_t choice)
{
	fuzz_command(views[choice % COUNT_OF(views)]);
	fuzz_empty(".");
}

void fuzz_recording(struct cursor input)
{
	const uint8_t choice = cursor_byte(&input);
	struct buffer stream = { 0 };

	fuzz_seal(input, &stream);
	fuzz_write("input", cursor_over(stream.data, stream.size));
	buffer_free(&stream);
	view(choice);
}

/* A directory, of uftrace or perf. Each file is a name with its zero, a size of two bytes, and its
 * contents. */
void fuzz_uftrace(struct cursor input)
{
	const uint8_t choice = cursor_byte(&input);

	mkdir("input", 0700);
	while (cursor_left(&input)) {
		const char *name = cursor_terminated(&input);
		const uint64_t size = cursor_unsigned(&input, 2);
		const struct cursor bytes = cursor_take(&input, MIN(size, cursor_left(&input)));
		char *path = string_format("input/%s", name);

		if (inbox_name_is_plain(name))
			fuzz_write(path, bytes);
		free(path);
	}
	view(choice);
}

void fuzz_perf(struct cursor input)
{
	const uint8_t choice = cursor_byte(&input);

	fuzz_write("input", input);
	view(choice);
}
