/*
 * A file in the cache of plans, after damage. An input is how many bytes to cut from its end, and
 * then places with the bits to flip there. The plan must come out as it was.
 */
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz.h"
#include "source/calls/plan/plan_cache.h"
#include "source/calls/plan/planner.h"

#define PROGRAM "/usr/bin/ls"

static const struct plan_request request = { PROGRAM, "/", .is_executable = true };

static struct {
	struct elf_file *file;
	struct plan *plan;
	glob_t paths;
	struct buffer bytes;
} stored;

static void store(void)
{
	SCOPED char *directory = getcwd(NULL, 0);

	setenv("XDG_CACHE_HOME", directory, true);
	if (elf_file_open(open(PROGRAM, O_RDONLY | O_CLOEXEC), &stored.file) < 0)
		abort();
	stored.plan = plan_cache_get(stored.file, &request);
	if (glob("weft/plans/*", 0, NULL, &stored.paths) != 0 ||
	    file_load(&stored.bytes, "%s", stored.paths.gl_pathv[0]) < 0)
		abort();
}

void fuzz_plans(struct cursor input)
{
	if (!stored.plan)
		store();

	const size_t cut = cursor_unsigned(&input, 3) % stored.bytes.size,
		     size = stored.bytes.size - cut;
	SCOPED uint8_t *damaged = memory_copy(stored.bytes.data, size);

	while (cursor_left(&input)) {
		const size_t place = cursor_unsigned(&input, 3) % size;

		damaged[place] ^= cursor_byte(&input);
	}
	fuzz_write(stored.paths.gl_pathv[0], cursor_over(damaged, size));

	struct plan *plan = plan_cache_get(stored.file, &request);

	if (plan->functions.count != stored.plan->functions.count ||
	    plan->sites.count != stored.plan->sites.count ||
	    plan->windows.count != stored.plan->windows.count)
		abort();
	for (size_t i = 0; i < plan->windows.count; i++)
		if (plan->windows.items[i].address != stored.plan->windows.items[i].address)
			abort();
	plan_destroy(plan);
}
