/*
 * Names disks by their device numbers, in the kernel's form: the major number, then 20 bits of
 * minor.
 */
#pragma once

#include <stdint.h>

/* Takes a name, a path or "major:minor". A partition gives its disk. Returns 0 if there is none. */
uint64_t disk_find(const char *name);
/* Such as "vda (254:0) /, /home", with its mount points. The caller frees it. */
char *disk_describe(uint64_t device);
