#include "kernel/shadow_stack.h"

#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "kernel/proc.h"

/* Linux 6.13 has added these. */
#define HAS_CONTROL_STACK (UINT64_C(1) << 32) /* HWCAP_GCS */
enum {
	CONTROL_STACK_REGISTERS = 0x410, /* NT_ARM_GCS */
	CONTROL_STACK_ENABLED = 1	 /* PR_SHADOW_STACK_ENABLE */
};

bool shadow_stack_is_on(pid_t tid)
{
	uint64_t features = 0;
	struct iovec first = { &features, sizeof(features) };

	return ptrace(PTRACE_GETREGSET, tid, CONTROL_STACK_REGISTERS, &first) == 0 &&
	       (features & CONTROL_STACK_ENABLED);
}

bool shadow_stack_is_asked_for(pid_t pid)
{
	static const char key[] = "glibc.cpu.aarch64_gcs=";
	SCOPED struct buffer text = { 0 };
	const char *setting = strstr(proc_tunables(pid, &text), key);

	return setting && strtoul(setting + strlen(key), NULL, 0) &&
	       (getauxval(AT_HWCAP) & HAS_CONTROL_STACK);
}
