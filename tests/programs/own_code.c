/*
 * usage: own_code HOW [threaded]
 * Calls leaf() 1000 times, and halfway changes its own code or has the kernel change it.
 */
#include "case.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PAGE = 4096
};

#ifdef __aarch64__
#define SUM_DOWN "mov w1, 0; 1: add w1, w1, w0; subs w0, w0, 1; b.ne 1b; mov w0, w1; ret"
#define ADD_1000 "add w0, w0, 1000; ret"
#define RETURN_7 0xe0, 0, 0x80, 0x52, 0xc0, 3, 0x5f, 0xd6
#else
#define SUM_DOWN "xor %eax, %eax; 1: add %edi, %eax; dec %edi; jne 1b; ret"
#define ADD_1000 "mov %edi, %eax; add $1000, %eax; ret"
#define RETURN_7 0xb8, 7, 0, 0, 0, 0xc3
#endif

extern const char __executable_start[];
static volatile int sum, is_over;

TRACED __attribute__((aligned(PAGE))) int leaf(int x)
{
	return sum += x;
}

TRACED __attribute__((aligned(PAGE))) int after_leaf(int x)
{
	return x + 1;
}

TRACED int copied(int x)
{
	return x * 12345 + 6;
}

/* Its first instruction is all that comes before its loop. */
__asm__(".text; .balign 32; .type looping, @function\n"
	"looping: " SUM_DOWN "; .size looping, . - looping; .balign 32");
int looping(int count);

static void *keep_calling(void *unused)
{
	while (!is_over)
		CHECK(after_leaf(1) == 2);
	return NULL;
}

static int add_uprobe(const void *function, int is_return)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.config = is_return,
					.config1 = (uintptr_t) "/proc/self/exe",
					.config2 = (const char *)function - __executable_start };
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");

	/* NOLINTNEXTLINE(cert-err34-c): the kernel writes the numbers */
	CHECK(type && fscanf(type, "%u", &attr.type) == 1);

	const int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	CHECK(fd >= 0);
	return fd;
}

static void remove_uprobe(int fd)
{
	long hits;

	CHECK(read(fd, &hits, sizeof(hits)) == sizeof(hits));
	printf("%ld hits\n", hits);
	close(fd);
}

static void wait_for_input(const char *what)
{
	puts(what);
	fflush(stdout);
	getchar();
}

/* As a library for hooks does: it overwrites the start of a function, and later puts it back. */
static void rewrite(void)
{
	static const unsigned char return_7[] = { RETURN_7 };
	unsigned char saved[sizeof(return_7)];
	void *volatile target = leaf;

	CHECK(mprotect(leaf, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	memcpy(saved, target, sizeof(saved));
	memcpy(target, return_7, sizeof(saved));
	__builtin___clear_cache(target, (char *)target + sizeof(saved));
	CHECK(leaf(0) == 7);
	memcpy(target, saved, sizeof(saved));
	__builtin___clear_cache(target, (char *)target + sizeof(saved));
}

/* As a program that moves its code to huge pages does. The loader's hook then looks at the modules.
 */
static void remap(void)
{
	char *volatile start = (char *)__executable_start + PAGE, *end = (char *)after_leaf + PAGE;
	void *copy =
		mmap(NULL, end - start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, end - start);
	CHECK(mprotect(copy, end - start, PROT_READ | PROT_EXEC) == 0);
	CHECK(mremap(copy, end - start, end - start, MREMAP_MAYMOVE | MREMAP_FIXED, start) ==
	      start);
	CHECK(dlopen("libm.so.6", RTLD_NOW));
}

__asm__(".text; .balign 32; .type template, @function\n"
	"template: " ADD_1000 "; template_end: nop; .size template, . - template; .balign 32");
extern const char template[] __attribute__((visibility("hidden"))),
	template_end[] __attribute__((visibility("hidden")));

/* As a JIT does. It knows the end of one function, and reads the bytes of the other directly. */
static void copy(void)
{
	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *volatile start = template, *volatile end = template_end;

	memcpy(page, start, end - start);
	memcpy(page + 64, copied, 16);
	__builtin___clear_cache(page, page + PAGE);
	printf("%d %d\n", ((int (*)(int))page)(1), ((int (*)(int))(page + 64))(1));
}

static void change(const char *how, int *probes)
{
	if (strcmp(how, "drop") == 0) {
		CHECK(madvise(leaf, PAGE, MADV_DONTNEED) == 0);
	} else if (strcmp(how, "rewrite") == 0) {
		rewrite();
	} else if (strcmp(how, "remap") == 0) {
		remap();
	} else if (strcmp(how, "copy") == 0) {
		copy();
	} else if (strcmp(how, "reload") == 0) {
		CHECK(mmap(leaf, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
			   open("/proc/self/exe", O_RDONLY),
			   (char *)leaf - __executable_start) == leaf);
		wait_for_input("changed");
	} else if (strcmp(how, "uprobe") == 0) {
		probes[0] = add_uprobe(leaf, 0);
		probes[1] = add_uprobe(leaf, 1);
	} else if (strcmp(how, "exposed") == 0) {
		probes[0] = add_uprobe(looping, 0);
		CHECK(looping(3) == 6);
		wait_for_input("changed");
	}
}

int main(int argc, char **argv)
{
	int probes[2] = { 0 };
	pthread_t other;

	if (strcmp(argv[1], "uprobe first") == 0) {
		probes[0] = add_uprobe(leaf, 0);
		wait_for_input("ready");
	}
	if (argc > 2)
		pthread_create(&other, NULL, keep_calling, NULL);
	for (int i = 0; i < 1000; i++) {
		if (i == 500)
			change(argv[1], probes);
		for (int p = 0; i == 750 && p < 2 && probes[p]; p++)
			remove_uprobe(probes[p]);
		leaf(i);
		CHECK(looping(3) == 6);
	}
	is_over = 1;
	printf("%d\n", sum);
	return 0;
}
