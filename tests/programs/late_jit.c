/*
 * usage: late_jit late|reused|rewritten|stays
 * Runs two pieces of generated code, and writes its /tmp/perf-PID.map in one of the ways
 * that JITs do. It prints that path, and with "stays" it then waits for the end of its input.
 */
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* push rbp; mov rbp,rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				      0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
static char path[64];

static void run(char *at)
{
	memcpy(at, code, sizeof(code));
	for (const clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
		((void (*)(long))at)(3000000);
}

static void name(const char *mode, char *at, const char *text)
{
	FILE *map = fopen(path, mode);

	fprintf(map, "%lx %zx %s\n", (long)at, sizeof(code), text);
	fclose(map);
}

/* Runs the code until the recorder has read the line. */
static void name_and_run(const char *mode, char *at, const char *text)
{
	const int watch = inotify_init1(IN_NONBLOCK);
	char events[4096];

	name(mode, at, text);
	inotify_add_watch(watch, path, IN_CLOSE_NOWRITE);
	do
		run(at);
	while (read(watch, events, sizeof(events)) < 0);
}

int main(int argc, char **argv)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (strcmp(argv[1], "reused") == 0) {
		name_and_run("w", page, "first");
		name("a", page, "second");
		run(page);
	} else if (strcmp(argv[1], "rewritten") == 0) {
		name_and_run("w", page, "first");
		run(page + 64);
		name("w", page + 64, "second");
	} else {
		run(page);
		run(page + 64);
		name("w", page, "first");
		name("a", page + 64, "second");
	}
	puts(path);
	fflush(stdout);
	return strcmp(argv[1], "stays") == 0 && getchar() != EOF;
}
