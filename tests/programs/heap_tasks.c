/* Allocates across threads, processes, fibers, libraries and an attach, as its argument says. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noipa)) static void

enum {
	THREADS = 4,
	ROUNDS = 50000,
	PAGE = 4096
};

static void *volatile sink, *shelf[8], *early[2];

SITE leak_in_thread(void)
{
	sink = malloc(24);
}

/* Most blocks are freed by another thread, and their addresses are soon used again. */
__attribute__((noipa)) static void *tidy_trade(void *unused)
{
	for (size_t i = 0; i < ROUNDS; i++) {
		void *old = __atomic_exchange_n(&shelf[i % 8], malloc(24), __ATOMIC_ACQ_REL);

		free(realloc(old, 24 + i % 3 * 100));
		if (i % 50 == 0)
			leak_in_thread();
	}
	return unused;
}

SITE trade(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, tidy_trade, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < 8; i++)
		free(shelf[i]), shelf[i] = NULL;
}

SITE leak_in_parent(void)
{
	sink = malloc(501);
}
SITE leak_in_child(void)
{
	sink = malloc(502);
}
SITE leak_after_exec(void)
{
	sink = malloc(503);
}
SITE tidy_before_exec(void)
{
	sink = malloc(504);
}
SITE tidy_for_vfork(void)
{
	sink = malloc(505);
}

SITE start_processes(char *self)
{
	leak_in_parent();
	if (fork() == 0) {
		free(sink);
		leak_in_child();
		_exit(0);
	}
	if (fork() == 0) {
		tidy_before_exec();
		execl(self, self, "after-exec", NULL);
	}
	tidy_for_vfork();
	if (vfork() == 0) {
		free(sink); /* NOLINT(clang-analyzer-unix.Vfork): shells do this */
		_exit(0);
	}
	while (wait(NULL) > 0)
		continue;
}

SITE leak_in_fiber(void)
{
	sink = malloc(601);
}
SITE leak_under_wrong_table(void)
{
	sink = malloc(602);
}

/* Its unwind table says that its caller lies in the page above the fiber's stack. */
void mislead(void (*)(void));
__asm__(".text; .type mislead, @function; mislead: .cfi_startproc; push %rax;"
	".cfi_def_cfa_offset 2048; call *%rdi; pop %rax; ret; .cfi_endproc; .size mislead, "
	".-mislead");

SITE fiber(void)
{
	leak_in_fiber();
	mislead(leak_under_wrong_table);
	sink = NULL;
}

SITE run_fiber(void)
{
	char *stack =
		mmap(NULL, 9 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t home, away;

	mprotect(stack + 8 * PAGE, PAGE, PROT_NONE);
	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = 8 * PAGE };
	away.uc_link = &home;
	makecontext(&away, fiber, 0);
	swapcontext(&home, &away);
}

SITE leak_too_deep(void)
{
	sink = malloc(603);
}

SITE descend(int depth)
{
	depth ? descend(depth - 1) : leak_too_deep();
	sink = NULL;
}

/* Each is loaded where the one before was. */
SITE run_plugins(char **paths)
{
	for (; *paths; paths++) {
		void *plugin = dlopen(*paths, RTLD_NOW);
		void (*run)(void) = dlsym(plugin, "run");

		run();
		printf("%p\n", run);
		dlclose(plugin);
	}
}

SITE tidy_early(void)
{
	early[0] = malloc(700), early[1] = malloc(701);
}
SITE leak_grown(void)
{
	early[1] = realloc(early[1], 70200);
}

SITE serve(void)
{
	char line[16];

	tidy_early();
	for (dprintf(1, "ready\n"); read(0, line, sizeof(line)) > 0; dprintf(1, "done\n")) {
		trade();
		free(early[0]), early[0] = NULL;
		leak_grown();
	}
}

int main(int count, char **words)
{
	if (strcmp(words[1], "threads") == 0)
		trade();
	else if (strcmp(words[1], "processes") == 0)
		start_processes(words[0]);
	else if (strcmp(words[1], "after-exec") == 0)
		leak_after_exec();
	else if (strcmp(words[1], "stacks") == 0)
		run_fiber(), descend(2000);
	else if (strcmp(words[1], "plugins") == 0)
		run_plugins(words + 2);
	else
		serve();
	return 7;
}
