/* Each mode plants a value for one of the profilers, and prints what it measured of that itself. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/kvm.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define MS 1000000L

enum {
	PAGE = 4096
};

volatile long watched, other;

static long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void check(int is_fine, const char *what)
{
	if (!is_fine) {
		perror(what);
		exit(1);
	}
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	check(sched_setaffinity(0, sizeof(set), &set) == 0, "pin");
}

KEPT static void nap(long ms)
{
	nanosleep(&(struct timespec){ 0, ms * MS }, NULL);
	other = 0;
}

KEPT static void spin(clockid_t clock, long ms)
{
	for (const long end_ns = now_ns(clock) + ms * MS; now_ns(clock) < end_ns;)
		continue;
}

static int is_in(pid_t pid, const char *state)
{
	char text[256];

	sprintf(text, "/proc/%d/stat", pid);

	const int fd = open(text, O_RDONLY);

	text[read(fd, text, sizeof(text) - 1)] = 0;
	close(fd);
	return strstr(text, state) != NULL;
}

static long count_sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* The parent of a vfork waits in the state D. */
KEPT static void block(long ms)
{
	if (vfork() == 0) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): it changes nothing of the parent's */
		while (!is_in(getppid(), ") D"))
			sched_yield();
		syscall(SYS_nanosleep, &(struct timespec){ 0, ms * MS }, NULL);
		_exit(0);
	}
	other = 0;
}

static void states(long count)
{
	const long start_ns = now_ns(CLOCK_MONOTONIC);

	prctl(PR_SET_NAME, "napper");
	/* On a busy machine, a timer may run out before its task has gone to sleep. */
	while (count) {
		const long before = count_sleeps();

		nap(20);
		count -= count_sleeps() > before;
	}
	block(100);
	printf("%d %ld\n", getpid(), now_ns(CLOCK_MONOTONIC) - start_ns);
}

static void burn(long ms)
{
	const int cpu = sched_getcpu();
	const long start_ns = now_ns(CLOCK_MONOTONIC);

	pin(cpu);
	prctl(PR_SET_NAME, "burner");
	nap(1);
	spin(CLOCK_THREAD_CPUTIME_ID, ms);
	printf("%d %d %ld\n", getpid(), cpu, now_ns(CLOCK_MONOTONIC) - start_ns);
}

/* A real-time task keeps its child from their CPU twice: having pre-empted it, and having woken it.
 */
static void starve(long ms)
{
	int ready[2], go[2];
	char byte = 0;

	pin(1);
	check(pipe(ready) == 0 && pipe(go) == 0, "pipe");

	const pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_NAME, "victim");
		while (!is_in(getppid(), ") S") || sched_getscheduler(getppid()) != SCHED_FIFO)
			nap(1);
		write(ready[1], &byte, 1);
		read(go[0], &byte, 1);
		_exit(0);
	}
	prctl(PR_SET_NAME, "hog");
	check(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 50 }) == 0, "fifo");
	read(ready[0], &byte, 1);
	spin(CLOCK_MONOTONIC, ms);
	while (!is_in(child, ") S"))
		nap(1);
	write(go[1], &byte, 1);
	spin(CLOCK_MONOTONIC, ms);
	wait(NULL);
	printf("%d %d\n", getpid(), child);
}

static void hop(long count)
{
	pin(0);
	prctl(PR_SET_NAME, "hopper");
	for (long i = 1; i <= count; i++)
		pin((int)(i % 2));
	prctl(PR_SET_NAME, "done");
}

KEPT static void touch(long count)
{
	char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	const int zero = open("/dev/zero", O_RDONLY);

	madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
	read(zero, pages, 1);
	for (long i = 1; i < count; i++)
		pages[i * PAGE] = 1;
	printf("%lu\n", (unsigned long)pages);
}

KEPT static void store(long count)
{
	for (long i = 1; i <= count; i++)
		watched = i * i;
	other = watched;
}

static void ask(long count)
{
	for (long i = 0; i < count; i++) {
		syscall(SYS_getppid);
		syscall(SYS_chdir, "/no/such");
	}
}

KEPT static void inner(void)
{
	nap(1);
	other = 0;
}

KEPT static void outer(long count)
{
	while (count--)
		inner();
	other = 0;
}

static void read_disk(long count, const char *path)
{
	const int fd = open(path, O_RDONLY | O_DIRECT);
	void *block = aligned_alloc(PAGE, PAGE);

	for (long i = 0; i < count; i++)
		check(pread(fd, block, PAGE, i * 16 * PAGE) == PAGE, path);
}

#ifdef __x86_64__
/* The guest, in real mode, writes to a port so many times and halts. The host is slow just once. */
static void run_guest(long count)
{
	const unsigned char code[] = { 0xb9, count, 0, 0xe6, 0x10, 0xe2, 0xfc, 0xf4 };
	const int kvm = open("/dev/kvm", O_RDWR), machine = ioctl(kvm, KVM_CREATE_VM, 0);
	void *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const struct kvm_userspace_memory_region region = { .memory_size = PAGE,
							    .userspace_addr = (long)memory };
	struct kvm_sregs segments;

	memcpy(memory, code, sizeof(code));
	check(ioctl(machine, KVM_SET_USER_MEMORY_REGION, &region) == 0, "kvm");

	const int cpu = ioctl(machine, KVM_CREATE_VCPU, 0);
	const struct kvm_run *run = mmap(NULL, ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0),
					 PROT_READ | PROT_WRITE, MAP_SHARED, cpu, 0);

	ioctl(cpu, KVM_GET_SREGS, &segments);
	segments.cs.base = segments.cs.selector = 0;
	ioctl(cpu, KVM_SET_SREGS, &segments);
	ioctl(cpu, KVM_SET_REGS, &(struct kvm_regs){ .rflags = 2 });
	for (long exits = 0; ioctl(cpu, KVM_RUN, 0) == 0 && run->exit_reason == KVM_EXIT_IO;)
		if (++exits == count / 2)
			nap(70);
	check(run->exit_reason == KVM_EXIT_HLT, "the guest did not halt");
}
#endif

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long amount);
	} modes[] = {
#ifdef __x86_64__
		{ "guest", run_guest },
#endif
		{ "states", states },	{ "burn", burn },   { "starve", starve }, { "hop", hop },
		{ "touch", touch },	{ "store", store }, { "ask", ask },	  { "nest", outer }
	};

	if (getenv("WAIT")) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	if (argc > 3)
		read_disk(strtol(argv[2], NULL, 10), argv[3]);
	for (size_t i = 0; argc > 2 && i < sizeof(modes) / sizeof(modes[0]); i++)
		if (strcmp(argv[1], modes[i].name) == 0)
			modes[i].run(strtol(argv[2], NULL, 10));
	return 0;
}
