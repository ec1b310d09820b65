/*
 * The running kernel's types. libbpf would copy all of them, and then search them once for each
 * name in a BPF object, which takes a third of weft's start-up.
 */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#define BPF_TYPES_PATH "/sys/kernel/btf/vmlinux"

struct bpf_types;

/* Returns -ESRCH if the kernel has none. */
int bpf_types_open(struct bpf_types **types);
/*
 * Writes those that an object names, as raw BTF. Pointers lead nowhere in it, since a relocation
 * follows none.
 */
int bpf_types_write(const struct bpf_types *types, const struct btf *object, int fd);
/* The id that a program for this tracepoint is loaded with; or 0. */
uint32_t bpf_types_find_tracepoint(const struct bpf_types *types, const char *name);
void bpf_types_close(struct bpf_types *types);
