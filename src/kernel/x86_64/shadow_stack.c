#include "base/file.h"
#include "kernel/proc.h"

/* glibc turns shadow stacks on at start-up, and only when a tunable asks for them. */
bool proc_will_use_shadow_stack(pid_t pid)
{
	SCOPED struct buffer text = { 0 };
	bool is_asked = false;

	file_load(&text, "/proc/%d/environ", pid);
	for (const char *at = buffer_string(&text); at < (const char *)text.data + text.size;
	     at += strlen(at) + 1)
		is_asked |= strncmp(at, "GLIBC_TUNABLES=", 15) == 0 && strstr(at, "SHSTK") &&
			    !strstr(at, "-SHSTK");
	return is_asked && file_load(&text, "/proc/cpuinfo") == 0 &&
	       strstr(buffer_string(&text), " user_shstk");
}
