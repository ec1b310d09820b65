/*
 * Loads the runtime where ptrace is denied. The recorder starts the program with this library as
 * the first entry of LD_PRELOAD, as "/proc/self/fd/N", and with the arena as descriptor N + 1. The
 * library closes both and takes itself out of the environment.
 */
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <stddef.h>

#include "embed.h"
#include "machine.h"

EMBED(image, "runtime/runtime.bin");

static int starts_with(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return !*prefix;
}

/* Returns N, or 0. */
static uint64_t leave_environment(char **environment)
{
	static const char ours[] = "LD_PRELOAD=/proc/self/fd/";
	uint64_t fd = 0;

	while (*environment && !starts_with(*environment, ours))
		environment++;
	if (!*environment)
		return 0;

	char *rest = *environment + sizeof(ours) - 1, *value = *environment + sizeof("LD_PRELOAD");

	while (*rest >= '0' && *rest <= '9')
		fd = fd * 10 + (uint64_t)(*rest++ - '0');
	if (*rest == ':') {
		while ((*value++ = *++rest))
			continue;
	} else {
		while ((environment[0] = environment[1]))
			environment++;
	}
	return fd;
}

/* Under PR_SET_MDWE nothing may become executable, so the code goes into pages that already are. */
static int write_code(uint64_t base)
{
	const int64_t fd = SYSCALL(openat, (uint64_t)AT_FDCWD, (uint64_t) "/proc/self/mem",
				   O_WRONLY | O_CLOEXEC);
	const int is_written =
		SYSCALL(mmap, base, RT_STATE_OFFSET, PROT_READ | PROT_EXEC,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, UINT64_MAX) > 0 &&
		SYSCALL(pwrite64, (uint64_t)fd, (uint64_t)image, image_size, base) > 0;

	SYSCALL(close, (uint64_t)fd);
	return is_written;
}

static int map_runtime(uint64_t base, uint64_t arena_fd)
{
	machine_copy((void *)base, image, image_size);
	machine_flush_code(base, image_size);
	SYSCALL(madvise, base, RT_CONTROL_OFFSET, MADV_NOHUGEPAGE);
	return (SYSCALL(mprotect, base, RT_STATE_OFFSET, PROT_READ | PROT_EXEC) == 0 ||
		write_code(base)) &&
	       SYSCALL(madvise, base + RT_THREADS_OFFSET, RT_CONTROL_OFFSET - RT_THREADS_OFFSET,
		       MADV_WIPEONFORK) == 0 &&
	       SYSCALL(mmap, base + RT_CONTROL_OFFSET, RT_CONTROL_BYTES, PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_FIXED | MAP_NORESERVE, arena_fd) > 0;
}

__attribute__((constructor)) static void load(int argc, char **argv, char **environment)
{
	const uint64_t fd = leave_environment(environment);

	(void)argc, (void)argv;
	if (!fd)
		return;

	const int64_t base = SYSCALL(mmap, 0, RT_TOTAL_BYTES, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX);
	const int is_mapped = base > 0 && map_runtime((uint64_t)base, fd + 1);

	SYSCALL(close, fd);
	SYSCALL(close, fd + 1);
	if (is_mapped)
		((void (*)(void))((uint64_t)base +
				  ((const struct rt_image *)(const void *)image)->start))();
}
