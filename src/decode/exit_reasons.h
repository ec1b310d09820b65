/* Why a virtual machine has left its guest, as this processor's kvm:kvm_exit tells it. */
#pragma once

#include <stdint.h>

/* Takes the fields that MACHINE_KVM_EXIT_FIELDS names. NULL if the reason is unknown. */
const char *exit_reason_name(uint64_t kind, uint64_t reason);
