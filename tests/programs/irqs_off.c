/*
 * Keeps a CPU's interrupts off for 150 ms, once. Built for BPF, it spins at a tracepoint that runs
 * with interrupts off. Built for the machine, it loads that object and sets the tracepoint off.
 */
#ifdef __bpf__
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static long spin(__u32 round, void *end_ns)
{
	return bpf_ktime_get_ns() >= *(__u64 *)end_ns;
}

/* The kernel holds the task's lock for signals here. */
SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
	__u64 end_ns = bpf_ktime_get_ns() + 150000000;

	if (context->args[0] == 50)
		bpf_loop(1 << 23, spin, &end_ns, 0);
	return 0;
}
#else
#include <bpf/libbpf.h>
#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct bpf_object *object = bpf_object__open_file(argv[1], NULL);

	if (!object || bpf_object__load(object) < 0 ||
	    !bpf_program__attach(bpf_object__next_program(object, NULL)))
		return 1;
	signal(50, SIG_IGN);
	return kill(getpid(), 50);
}
#endif
