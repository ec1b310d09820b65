/* The viewer's requests. An input is a byte that chooses a saved recording, and then NAME?QUERY. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/commands.h"
#include "fuzz.h"
#include "query/reading.h"
#include "view/web/asking.h"

static const char *const recordings[] = {
	BUILD_DIRECTORY "/../tests/recordings/release-1.0/every-kind.weft",
	BUILD_DIRECTORY "/../tests/recordings/release-1.0/services.weft",
};

void fuzz_questions(struct cursor input)
{
	const char *path = recordings[cursor_byte(&input) % COUNT_OF(recordings)];
	SCOPED char *address = fuzz_text(input);
	char *query = address;
	const char *name = strsep(&query, "?");
	struct output output = { .fd = open("/dev/null", O_WRONLY | O_CLOEXEC) };
	struct invocation invocation = { 0 };
	struct reading reading;

	if (reading_open(&invocation, path, &reading) < 0)
		abort();
	reading.output = &output;
	asking_answer(&reading, name, query ? query : "", &invocation.error);
	output_finish(&output);
	close(output.fd);
	reading_close(&reading);
}
