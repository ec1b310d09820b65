/* Which processor a recording comes from, as uname(2) calls it. */
#pragma once

#include "event/catalog.h"

/* What a recording comes from if it does not say. */
#define UNSTATED_MACHINE "x86_64"
/* The format of a field that holds a syscall's number. The machine follows. */
#define SYSCALL_NUMBER_FORMAT "syscall@"

/* For a merged recording, it may be several, with commas between them. */
const char *recorded_machine(const struct catalog *catalog);
/* The machine whose syscall the field holds by number, or NULL. */
const char *recorded_machine_of(const struct field *field);
