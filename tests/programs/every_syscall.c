/* Asks for every syscall of both tables, under a filter that lets none of them happen. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MARK 0x77
/* strace 6.1 knows no later ones. */
#define LAST 450

int main(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[4])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }, 0, 0))
		return 1;
	/* The two for uprobes pass any filter. */
	for (long number = 0; number <= LAST; number++)
		if (number != 335 && number != 336)
			syscall(number, 0, 0, 0, 0, MARK, 0);
	for (long number = 0, result; number <= LAST; number++)
		__asm__ volatile("int $0x80"
				 : "=a"(result)
				 : "a"(number), "b"(0), "c"(0), "d"(0), "S"(0), "D"(MARK)
				 : "memory", "r8", "r9", "r10", "r11");
	return 0;
}
