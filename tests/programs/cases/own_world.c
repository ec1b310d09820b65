/* A program with its own malloc, which closes every descriptor and sees none but its own. */
#include "../case.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static char heap[1 << 22] __attribute__((aligned(16)));
static size_t used;

TRACED void *malloc(size_t size)
{
	used += (size + 15) / 16 * 16;
	return heap + used - (size + 15) / 16 * 16;
}

TRACED void free(void *pointer)
{
	__asm__ volatile("" : : "r"(pointer));
}

TRACED void *calloc(size_t count, size_t size)
{
	void *(*volatile allocate)(size_t) = malloc;

	return allocate(count * size);
}

TRACED void *realloc(void *old, size_t size)
{
	return old ? memmove(malloc(size), old, size) : malloc(size);
}

TRACED char *copy(const char *text)
{
	char *result = strdup(text);

	BUSY();
	return result;
}

int main(void)
{
	for (int fd = 3; fd < 1024; fd++)
		CHECK(fcntl(fd, F_GETFD) < 0);
	CHECK(close_range(3, ~0U, 0) == 0);
	for (int i = 0; i < 1000; i++)
		CHECK(copy("text")[0] == 't');
	printf("%d\n", open("/dev/null", O_RDONLY));
	EXPECT("main/copy", 1000);
	return 0;
}
