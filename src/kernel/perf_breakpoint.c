#include "kernel/perf_breakpoint.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>

#include "base/text.h"

/* Not every CPU can watch for reads alone. */
int perf_breakpoint_parse(const char *name, struct perf_event_attr *attributes, struct error *error)
{
	const char *address = name + strlen(PERF_BREAKPOINT_PREFIX);
	/* nm and /proc/kallsyms print hexadecimal, padded to 16 digits, with no 0x. */
	const bool is_hex = *address == '0' || strspn(address, "0123456789abcdefABCDEF") == 16;
	char *end;

	errno = 0;
	attributes->type = PERF_TYPE_BREAKPOINT;
	attributes->bp_addr = strtoull(address, &end, is_hex ? 16 : 10);

	const bool has_size = *end == '/';
	const uint64_t size = has_size ? strtoull(end + 1, &end, 10) : HW_BREAKPOINT_LEN_4;
	const char *kind = *end == ':' ? end + 1 : *end ? "" : "rw";
	const bool is_code = strcmp(kind, "x") == 0;

	attributes->bp_len = is_code ? sizeof(long) : size;
	attributes->bp_type = is_code		  ? HW_BREAKPOINT_X
			      : strchr(kind, 'r') ? HW_BREAKPOINT_RW
						  : HW_BREAKPOINT_W;
	if (errno || !(is_hex || isdigit((unsigned char)*address)) || !kind[0] ||
	    !text_is_word_of(kind, "r w rw wr x") || !size || size > HW_BREAKPOINT_LEN_8 ||
	    (size & (size - 1)))
		return error_set(error, EINVAL,
				 "cannot watch %s: write ADDRESS[/BYTES][:r|w|rw|x], with 1, 2, 4 "
				 "or 8 bytes",
				 address);
	return !is_code && attributes->bp_addr % size
		       ? error_set(error, EINVAL,
				   "cannot watch %s: the address must be a multiple of the size",
				   address)
		       : 0;
}
