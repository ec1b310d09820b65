/* The threads that run the CPUs of a QEMU guest. */
#pragma once

#include "base/error.h"
#include "kernel/proc.h"

struct vcpu {
	pid_t tid;
	int host_cpu; /* -1 unless it is pinned to one */
	char name[16];
};

struct vm {
	pid_t pid;
	ARRAY(struct vcpu) vcpus; /* by the guest's number */
	struct vcpu shared;	  /* of an emulator that runs them all in one thread */
};

/* By its UUID, its name or QEMU's pid. Free it even if this fails. */
int vm_find(struct vm *vm, const char *id, struct error *error);
/* Reads the threads again, since a CPU may have been added or pinned. */
void vm_refresh(struct vm *vm);
/* Or NULL. */
const struct vcpu *vm_vcpu(const struct vm *vm, int32_t guest_cpu);
void vm_free(struct vm *vm);
