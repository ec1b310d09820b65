/* Takes one order after another from the FIFO "orders", and answers each on the FIFO "answers". */
#include "case.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int answers;
static volatile long steps;

static TRACED void step(void)
{
	steps++;
}

static void on_signal(int number)
{
	CHECK(write(answers, "handled\n", 8) == 8);
}

/* More than any ring or pipe of weft's holds. */
static void work(void)
{
	for (int i = 0; i < 400000; i++)
		step();
	for (int i = 0; i < 10000; i++)
		getppid();
}

static void hand_over(void)
{
	if (fork() == 0) {
		signal(SIGTSTP, SIG_IGN);
		return;
	}
	wait(NULL);
	exit(7);
}

int main(void)
{
	const int orders = open("orders", O_RDONLY);
	char order, line[64];

	answers = open("answers", O_WRONLY);
	dprintf(answers, "%d\n", getpid());
	while (read(orders, &order, 1) == 1 && order != 'q') {
		const char *answer = "done\n";

		if (order == 'w')
			work();
		else if (order == 'r')
			answer = fgets(line, sizeof(line), stdin);
		else if (order == 'p')
			puts("printed");
		else if (order == 'i' || order == 'h')
			signal(SIGTSTP, order == 'i' ? SIG_IGN : on_signal);
		else if (order == 'u')
			signal(SIGUSR1, on_signal);
		else if (order == 'T' || order == 'S')
			raise(order == 'T' ? SIGTSTP : SIGSTOP);
		else if (order == 'G')
			kill(0, SIGTSTP);
		else if (order == 'g')
			setpgid(0, 0);
		else if (order == 's')
			setsid();
		else if (order == 'c')
			hand_over();
		else if (order >= '0' && order <= '9')
			close(order - '0');
		dprintf(answers, "%s", answer ? answer : "failed\n");
	}
	return 7;
}
