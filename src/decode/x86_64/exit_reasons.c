#include "decode/exit_reasons.h"

#include <asm/kvm.h>
#include <asm/svm.h>
#include <asm/vmx.h>
#include <stdbool.h>

enum {
	ISA_VMX = 1 /* Intel's; AMD's is 2 */
};

const char *exit_reason_name(uint64_t kind, uint64_t reason)
{
	static const struct row {
		int64_t number;
		const char *name;
	} vmx[] = { VMX_EXIT_REASONS, { 0 } }, svm[] = { SVM_EXIT_REASONS, { 0 } };
	const bool is_vmx = kind == ISA_VMX;
	const struct row *row = is_vmx ? vmx : svm;

	while (row->name &&
	       (uint32_t)row->number != (uint32_t)(reason & (is_vmx ? UINT16_MAX : UINT32_MAX)))
		row++;
	return row->name;
}
