/* usage: empty_hooks PROGRAM... Runs it with a BPF program that does nothing on each syscall hook.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/wait.h>
#include <unistd.h>

static int hook(const char *name)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = BPF_TRACE_RAW_TP,
					      .attach_btf_id = (__u32)libbpf_find_vmlinux_btf_id(
						      name, BPF_TRACE_RAW_TP) };

	return bpf_raw_tracepoint_open(
		NULL, bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL", code, 2, &options));
}

int main(int argc, char **argv)
{
	int status = 1;

	if (argc < 2 || hook("sys_enter") < 0 || hook("sys_exit") < 0)
		return 1;
	if (fork() == 0)
		return execvp(argv[1], argv + 1);
	wait(&status);
	return status != 0;
}
