/*
 * usage: resolve-names FILE <NAMES
 * For each line, prints the addresses that -P would choose, a bar, and those that uprobe: would.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "source/calls/plan/choice.h"
#include "source/calls/plan/planner.h"
#include "source/tasks/probes.h"

static void print_patched(const struct plan *plan, const char *name)
{
	struct choice choice = { .takes_only_named = true };
	struct error error;

	if (choice_add_rule(&choice, name, true, &error) == 0)
		ARRAY_EACH(function, plan->functions)
			if (choice_wants_function(&choice, plan, true, function))
				printf("%" PRIx64 " ", function->address);
	choice_free(&choice);
}

static void print_probed(const struct elf_file *file, const char *path, const char *name)
{
	char *pattern = string_format("uprobe:%s@%s", name, path);
	struct tracepoint_set set = { 0 };
	struct error error;

	probes_add(&set, pattern, &error);
	ARRAY_EACH(probe, set.probes)
		ARRAY_EACH(segment, elf_file_layout(file)->segments)
			if (probe->offset - segment->offset < cursor_left(&segment->bytes))
				printf(" %" PRIx64,
				       probe->offset - segment->offset + segment->address);
	tracepoint_set_free(&set);
	free(pattern);
}

int main(int argc, char **argv)
{
	struct elf_file *file;
	char *name = NULL;
	size_t size;

	if (argc != 2 || elf_file_open(open(argv[1], O_RDONLY), &file) < 0)
		return EXIT_FAILURE;

	struct plan *plan = plan_create(
		file, &(struct plan_request){ .path = argv[1], .root = "", .is_executable = true });

	while (getline(&name, &size, stdin) > 0) {
		name[strcspn(name, "\n")] = 0;
		print_patched(plan, name);
		putchar('|');
		print_probed(file, argv[1], name);
		putchar('\n');
	}
	plan_destroy(plan);
	elf_file_close(file);
	free(name);
	return EXIT_SUCCESS;
}
