/*
 * The kernel's types that one BPF object names. libbpf searches all the types it is given, once for
 * each name, which with a whole kernel's takes a third of weft's start-up.
 */
#pragma once

#include <bpf/btf.h>

#define BPF_TYPES_PATH "/sys/kernel/btf/vmlinux"

/* Writes them as raw BTF. Pointers lead nowhere in it, since a relocation follows none. */
int bpf_types_write(const struct btf *object, int fd);
