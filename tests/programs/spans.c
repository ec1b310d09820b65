/* Uses libweft. It runs each command of its arguments, or else of its input, and says "done". */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft.h>

#define SEPARATE __attribute__((noinline))

enum {
	THREADS = 8
};

static volatile long sink, handled;
static long amount;
static jmp_buf escape;

SEPARATE void leaf(void)
{
	sink++;
}

SEPARATE void nested(void)
{
	WEFT_SPAN(WEFT_INFO, "app", "outer");
	leaf();
	{
		WEFT_SPAN(WEFT_DEBUG, "app::db", "inner", WEFT_INT("row", -7));
		leaf();
		WEFT_INSTANT(WEFT_TRACE, "app", "mark");
	}
	leaf();
}

SEPARATE weft_span opener(void)
{
	return WEFT_BEGIN(WEFT_INFO, "app", "across");
}

SEPARATE void closer(weft_span span)
{
	WEFT_END(span);
	leaf();
}

SEPARATE void across(void)
{
	const weft_span span = opener();

	leaf();
	closer(span);
	sink++;
}

SEPARATE void jumper(void)
{
	WEFT_SPAN(WEFT_INFO, "app", "abandoned");
	longjmp(escape, 1);
}

SEPARATE void jumps(void)
{
	WEFT_SPAN(WEFT_INFO, "app", "catcher");
	if (!setjmp(escape))
		jumper();
}

static void *finish(void *span)
{
	WEFT_SPAN(WEFT_INFO, "app", "consume", WEFT_FLOW_END(42));
	usleep(20000);
	WEFT_END(*(weft_span *)span);
	return NULL;
}

static void kinds(void)
{
	static char long_text[2000];
	weft_span job, other = WEFT_BEGIN(WEFT_INFO, "app", "upload", WEFT_TRACK("gpu"));
	pthread_t thread;

	memset(long_text, 'x', sizeof(long_text) - 1);
	{
		WEFT_SPAN(WEFT_INFO, "app", "labelled", WEFT_INT("int", INT64_MIN),
			  WEFT_UINT("uint", 7), WEFT_FLOAT("float", 0.1), WEFT_BOOL("bool", 2),
			  WEFT_STRING("text", "caf\xc3\xa9 \x1b[0m"),
			  WEFT_STRING("long", long_text), WEFT_STRING("null", NULL), WEFT_FLOW(42));
		job = WEFT_BEGIN_ASYNC(WEFT_INFO, "app", "job", WEFT_INT("number", 5));
	}
	WEFT_INSTANT(WEFT_INFO, "app", "fence", WEFT_TRACK("gpu"));
	WEFT_END(other);
	WEFT_LOG(WEFT_WARN, "app", "%d left", 3);
	WEFT_COUNTER(WEFT_INFO, "app", "queue", -2.5, WEFT_STRING("unit", "bytes"));
	pthread_create(&thread, NULL, finish, &job);
	pthread_join(thread, NULL);
}

static void *write_many(void *number)
{
	char text[32];

	for (long i = 0; i < amount; i++) {
		if (i % 1000) {
			WEFT_SPAN(WEFT_INFO, "app", "many");
			continue;
		}
		snprintf(text, sizeof(text), "%ld of thread %ld", i, (long)number);
		WEFT_SPAN(WEFT_INFO, "app", "some", WEFT_INT("i", i),
			  WEFT_INT("thread", (long)number), WEFT_STRING("text", text),
			  WEFT_FLOAT("half", i + 0.5));
	}
	return NULL;
}

static void threads(void)
{
	pthread_t all[THREADS];

	for (long i = 0; i < THREADS; i++)
		pthread_create(&all[i], NULL, write_many, (void *)i);
	for (long i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
}

static void on_alarm(int number)
{
	WEFT_SPAN(WEFT_INFO, "app", "handler", WEFT_STRING("text", "from a signal handler"));
	handled++;
}

static void signals(void)
{
	long spans = 0;

	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	for (; handled < amount; spans++) {
		WEFT_SPAN(WEFT_INFO, "app", "interrupted",
			  WEFT_STRING("text", "from the thread itself"));
	}
	signal(SIGALRM, SIG_IGN);
	printf("%ld ", spans + handled);
}

static void forks(void)
{
	WEFT_SPAN(WEFT_INFO, "app", "parent");
	if (fork() == 0) {
		WEFT_END(WEFT_BEGIN(WEFT_INFO, "app", "child"));
		exit(0);
	}
	wait(NULL);
}

/* Overwrites all the memory that it shares with a collector, and goes on writing spans. */
static void scribble(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned long seed = amount;
	char line[512], *rest;

	while (fgets(line, sizeof(line), maps)) {
		unsigned char *at = (unsigned char *)strtoul(line, &rest, 16),
			      *end = (unsigned char *)strtoul(rest + 1, NULL, 16);

		for (; strstr(line, "weft-spans") && at < end; at++) {
			seed = seed * 6364136223846793005 + 1442695040888963407;
			/* Often enough a state of a ring, or the lap of a cell. */
			*at = (long)at % 1024 < 4   ? 2 * ((long)at % 4 == 0)
			      : (long)at % 16 == 15 ? 1
						    : seed >> 56;
		}
	}
	fclose(maps);
	nested();
}

static void wait_until_enabled(void)
{
	while (weft_is_enabled(WEFT_ERROR, "app", "outer") != amount)
		usleep(500);
}

static void crash(void)
{
	WEFT_SPAN(WEFT_INFO, "app", "doomed");
	raise(SIGKILL);
}

static void admit(void)
{
	weft_admit(amount);
}

static void obey(const char *command)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} commands[] = {
		{ "nested", nested }, { "across", across },	{ "jumps", jumps },
		{ "kinds", kinds },   { "threads", threads },	{ "signals", signals },
		{ "forks", forks },   { "scribble", scribble }, { "enabled", wait_until_enabled },
		{ "crash", crash },   { "admit", admit },	{ "stop", weft_stop_listening }
	};

	amount = strchr(command, '=') ? strtol(strchr(command, '=') + 1, NULL, 10) : 0;
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		if (strncmp(command, commands[i].name, strlen(commands[i].name)) == 0)
			commands[i].run();
	puts("done");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char line[64];

	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	while (argc == 1 && fgets(line, sizeof(line), stdin))
		obey(line);
	return 0;
}
