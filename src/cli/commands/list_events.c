/* --list-event: a program's SDT probes, and the kernel's events. */
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "kernel/tracefs.h"
#include "session/launch.h"
#include "symbol/sdt.h"

static void put_probe(void *context, const struct sdt_probe *probe)
{
	SCOPED char *raw = string_format("%s:%s %s", probe->provider, probe->name,
					 probe->arguments),
		    *text = text_escaped(raw);

	(void)context;
	printf("[SDT event] %s\n", text);
}

static void put_kernel_event(void *context, const char *system, const char *name)
{
	(void)context;
	printf("[kernel event] %s:%s\n", system, name);
}

static int list_probes(char *const *program, struct error *error)
{
	struct elf_file *file = NULL;
	struct launch launch;
	int result = launch_init(&launch, program, error);
	const int fd = result < 0 ? -1 : open(launch.path, O_RDONLY | O_CLOEXEC);

	if (result == 0 && (fd < 0 || elf_file_open(fd, &file) < 0))
		result =
			error_set(error, ENOEXEC,
				  "cannot list the probes of %s: it is not a readable " MACHINE_NAME
				  " ELF file",
				  launch.path);
	if (file)
		sdt_each_probe(file, put_probe, NULL);
	elf_file_close(file);
	launch_free(&launch);
	return result;
}

int command_list_events(struct invocation *invocation)
{
	char *const *program = invocation->arguments.rest;
	const int result = *program ? list_probes(program, &invocation->error) : 0;

	if (result < 0)
		return result;

	const int root = tracefs_open(&invocation->error);

	if (root < 0 && *program)
		notice("%s", invocation->error.text);
	if (root < 0)
		return *program ? 0 : root;
	tracefs_each_event(root, put_kernel_event, NULL);
	close(root);
	return 0;
}
