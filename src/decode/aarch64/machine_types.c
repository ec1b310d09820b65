#include "decode/argument_rows.h"
#include "decode/struct_types.h"

/* clang-format off */
const struct argument_type machine_types[] = {
	STRUCT("epoll_event", 16, U("events", 0, 4, "epoll"), U("data", 8, 8, "hex")),
	ARRAY_OF("epoll_events", COPY_COUNTED, 16, 8, U("events", 0, 4, "epoll"), U("data", 8, 8, "hex")),
	STRUCT("stat", 56, U("st_mode", 16, 4, "file_mode"), S("st_size", 48, 8)),
	STRUCT("stat32", 24, U("st_mode", 8, 2, "file_mode"), U("st_size", 20, 4, "")),
	STRUCT("stat64", 56, U("st_mode", 16, 4, "file_mode"), S("st_size", 48, 8)),
	STRUCT("semid_ds", 72, PERMISSIONS, U("sem_nsems", 64, 8, "")),
	{ 0 },
};
/* clang-format on */
