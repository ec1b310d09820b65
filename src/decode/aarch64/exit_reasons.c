#include "decode/exit_reasons.h"

#include "base/memory.h"

/* The kind is that of the exception. A trap goes by its class, which is the reason. */
const char *exit_reason_name(uint64_t kind, uint64_t reason)
{
	static const char *const kinds[] = { "IRQ", "SERROR", NULL, "ILLEGAL" };
	static const char *const classes[] = {
		[0x00] = "UNKNOWN",	[0x01] = "WFx",		[0x03] = "CP15_32",
		[0x04] = "CP15_64",	[0x05] = "CP14_MR",	[0x06] = "CP14_LS",
		[0x07] = "FP_ASIMD",	[0x08] = "CP10_ID",	[0x09] = "PAC",
		[0x0c] = "CP14_64",	[0x12] = "HVC32",	[0x13] = "SMC32",
		[0x16] = "HVC64",	[0x17] = "SMC64",	[0x18] = "SYS64",
		[0x19] = "SVE",		[0x1a] = "ERET",	[0x1d] = "SME",
		[0x20] = "IABT_LOW",	[0x24] = "DABT_LOW",	[0x30] = "BREAKPT_LOW",
		[0x32] = "SOFTSTP_LOW", [0x34] = "WATCHPT_LOW", [0x38] = "BKPT32",
		[0x3c] = "BRK64",
	};

	if (kind >= COUNT_OF(kinds))
		return NULL;
	return kinds[kind] ? kinds[kind] : reason < COUNT_OF(classes) ? classes[reason] : NULL;
}
