#include "kernel/remote.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/page.h"

int remote_open_memory(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);

	const int fd = open(path, O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int remote_read(const struct remote *remote, uint64_t address, void *data, size_t size)
{
	if (remote->memory_fd < 0 && remote->copy)
		return remote->copy(remote->context, address, data, size, false);
	return file_read_at(remote->memory_fd, data, size, address);
}

int remote_write(const struct remote *remote, uint64_t address, const void *data, size_t size)
{
	/* Running threads see one write after another, as libweft must its host and its epoch. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	if (remote->memory_fd < 0 && remote->copy)
		return remote->copy(remote->context, address, (void *)(uintptr_t)data, size, true);
	return file_write_at(remote->memory_fd, data, size, address);
}

int remote_write_code(const struct remote *remote, uint64_t address, const void *data, size_t size)
{
	const uint64_t start = page_start(address), length = address + size - start;

	/* A kernel may be built to refuse this write even where it allows the others. */
	if (file_write_at(remote->memory_fd, data, size, address) == 0)
		return 0;

	int result = (int)REMOTE_SYSCALL(remote, mprotect, start, length,
					 PROT_READ | PROT_WRITE | PROT_EXEC);

	if (result == 0) {
		result = remote_write(remote, address, data, size);
		REMOTE_SYSCALL(remote, mprotect, start, length, PROT_READ | PROT_EXEC);
	}
	return result;
}
