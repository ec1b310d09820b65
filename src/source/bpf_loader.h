/*
 * Loads a BPF object, and has the kernel verify its tracepoints' programs on several threads.
 * libbpf would load one after another, and parse the kernel's types to find their tracepoints.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/memory.h"
#include "source/bpf_types.h"

/* The programs that libbpf has no descriptor for. All zeroes is empty. */
struct bpf_loader {
	ARRAY(struct taken_program) programs;
	const char *deferred; /* the name of one that is not loaded with the rest; or NULL */
};

/* Call it before an object is opened. */
void bpf_loader_register(void);
/* Free the loader even if this fails. */
int bpf_loader_load(struct bpf_loader *loader, struct bpf_object *object,
		    const struct bpf_types *types);
/* Loads the program if it was deferred. Returns a negative errno, or 0. */
int bpf_loader_load_deferred(struct bpf_loader *loader, const struct bpf_program *program);
/* Is negative for a program that libbpf has loaded itself, or that is not loaded. */
int bpf_loader_fd(const struct bpf_loader *loader, const struct bpf_program *program);
void bpf_loader_free(struct bpf_loader *loader);
