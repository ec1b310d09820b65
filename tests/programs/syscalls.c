/* usage: syscalls COUNT. Makes syscalls whose traces are known. */
#include "case.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOSTILE "/no/\"such\"\n\033[31m<file>;\xff"

static int ends[2];

/* With no library call around it, the margin between the call and its syscall is a few cycles. */
TRACED long ask_parent(void)
{
	long result = SYS_getppid;

	__asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
	return result;
}

TRACED long ask_in_32_bits(void)
{
	long result = 20; /* getpid there, and writev here */

	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	return result;
}

TRACED void odd_paths(void)
{
	const int fd = memfd_create("path", 0);

	CHECK(write(fd, "/untouched/page", 16) == 16);
	CHECK(access(mmap(NULL, 16, PROT_READ, MAP_PRIVATE, fd, 0), F_OK) < 0);
	CHECK(syscall(SYS_access, 16, F_OK) < 0);
	CHECK(rename(HOSTILE, "/no/other") < 0);
}

TRACED void *waker(void *unused)
{
	prctl(PR_SET_NAME, "wa\"k\ner");
	usleep(20000);
	CHECK(write(ends[1], "", 1) == 1);
	return unused;
}

TRACED void on_alarm(int signal)
{
	CHECK(write(ends[1], &signal, 1) == 1);
}

TRACED void wait_for_byte(void)
{
	char byte;

	CHECK(read(ends[0], &byte, 1) == 1);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	CHECK(argc == 2 && pipe(ends) == 0);
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
		ask_parent();
	CHECK(ask_in_32_bits() == getpid());
	odd_paths();
	pthread_create(&thread, NULL, waker, NULL);
	wait_for_byte();
	pthread_join(thread, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART },
		  NULL);
	ualarm(200000, 0);
	wait_for_byte();
	return 0;
}
