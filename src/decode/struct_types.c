#include "decode/struct_types.h"

#include "decode/argument_rows.h"

/* clang-format off */
#define USAGE(name, w, needed) \
	POINTER(name, SHAPE_STRUCT, "bare", COPY_FIXED, 5 * (w), 5 * (w), \
		{ S("ru_utime.tv_sec", 0, w), S("ru_utime.tv_usec", w, w), \
		  S("ru_stime.tv_sec", 2 * (w), w), S("ru_stime.tv_usec", 3 * (w), w), \
		  S("ru_maxrss", 4 * (w), w) }, .need = (needed))
#define USAGES(end, w) \
	USAGE("usage" end, w, NEEDS_NOTHING), USAGE("wait4_usage" end, w, NEEDS_PID), \
	USAGE("waitid_usage" end, w, NEEDS_CHILD)
#define TIMES(end, w) \
	STRUCT("tms" end, 4 * (w), S("tms_utime", 0, w), S("tms_stime", w, w), \
	       S("tms_cutime", 2 * (w), w), S("tms_cstime", 3 * (w), w))
#define FILE_TIMES(end, w) STRUCT("utimbuf" end, 2 * (w), S("actime", 0, w), S("modtime", w, w))
#define SYSTEM(end, w) \
	STRUCT("sysinfo" end, 13 * (w) + 4, S("uptime", 0, w), U("totalram", 4 * (w), w, ""), \
	       U("freeram", 5 * (w), w, ""), U("sharedram", 6 * (w), w, ""), \
	       U("bufferram", 7 * (w), w, ""), U("totalswap", 8 * (w), w, ""), \
	       U("freeswap", 9 * (w), w, ""), U("procs", 10 * (w), 2, ""), U("mem_unit", 13 * (w), 4, ""))
#define SIGNAL_STACK(end, w) \
	STRUCT("signal_stack" end, 3 * (w), U("ss_sp", 0, w, "hex"), U("ss_flags", w, 4, "stack_flags"), \
	       U("ss_size", 2 * (w), w, ""))
#define SIGNAL_EVENT(end, w) \
	STRUCT("sigevent" end, (w) + 8, U("sigev_value", 0, w, "hex"), U("sigev_signo", w, 4, "signal"), \
	       U("sigev_notify", (w) + 4, 4, "notify"))
#define QUEUE(end, w) \
	STRUCT("mq_attr" end, 4 * (w), U("mq_flags", 0, w, "open_flags"), S("mq_maxmsg", w, w), \
	       S("mq_msgsize", 2 * (w), w))
#define MESSAGE_TYPE(end, w) STRUCT("msgbuf" end, w, S("mtype", 0, w))
#define FILTER(end, w) STRUCT("fprog" end, 2 * (w), U("len", 0, 2, ""), U("filter", w, w, "hex"))
#define INTERFACES(end, w) STRUCT("ifconf" end, 2 * (w), S("ifc_len", 0, 4), U("ifc_buf", w, w, "hex"))
#define CLOCK_STATE(end, w) \
	STRUCT("timex" end, 5 * (w) + 4, U("modes", 0, 4, "hex"), S("offset", w, w), S("freq", 2 * (w), w), \
	       S("maxerror", 3 * (w), w), S("esterror", 4 * (w), w), U("status", 5 * (w), 4, "hex"))
#define OWNERS U("uid", 4, 4, ""), U("gid", 8, 4, ""), U("mode", 20, 2, "octal")
#define INTERFACE_NAME T("ifr_name", 0, 16)

const struct argument_type struct_types[] = {
	STRUCT("sigset", 8, U("", 0, 8, "signal_set")),
	STRUCT("comm", 16, T("", 0, 16)),
	STRUCT("timespec", 16, S("tv_sec", 0, 8), S("tv_nsec", 8, 8)),
	STRUCT("timespec32", 8, S("tv_sec", 0, 4), S("tv_nsec", 4, 4)),
	STRUCT("timespec64", 16, S("tv_sec", 0, 8), S("tv_nsec", 8, 4)),
	STRUCT("timeval", 16, S("tv_sec", 0, 8), S("tv_usec", 8, 8)),
	STRUCT("timeval32", 8, S("tv_sec", 0, 4), S("tv_usec", 4, 4)),
	STRUCT("itimerspec", 32, S("it_interval.tv_sec", 0, 8), S("it_interval.tv_nsec", 8, 8),
	       S("it_value.tv_sec", 16, 8), S("it_value.tv_nsec", 24, 8)),
	STRUCT("itimerspec32", 16, S("it_interval.tv_sec", 0, 4), S("it_interval.tv_nsec", 4, 4),
	       S("it_value.tv_sec", 8, 4), S("it_value.tv_nsec", 12, 4)),
	STRUCT("itimerval", 32, S("it_interval.tv_sec", 0, 8), S("it_interval.tv_usec", 8, 8),
	       S("it_value.tv_sec", 16, 8), S("it_value.tv_usec", 24, 8)),
	STRUCT("itimerval32", 16, S("it_interval.tv_sec", 0, 4), S("it_interval.tv_usec", 4, 4),
	       S("it_value.tv_sec", 8, 4), S("it_value.tv_usec", 12, 4)),
	STRUCT("statx", 48, U("stx_mode", 28, 2, "file_mode"), U("stx_size", 40, 8, "")),
	STRUCT("statfs", 32, U("f_type", 0, 8, "hex"), U("f_bsize", 8, 8, ""), U("f_blocks", 16, 8, ""),
	       U("f_bfree", 24, 8, "")),
	STRUCT("statfs32", 16, U("f_type", 0, 4, "hex"), U("f_bsize", 4, 4, ""), U("f_blocks", 8, 4, ""),
	       U("f_bfree", 12, 4, "")),
	STRUCT("limits", 16, U("rlim_cur", 0, 8, "rlimit"), U("rlim_max", 8, 8, "rlimit")),
	STRUCT("rlimit", 16, U("rlim_cur", 0, 8, "rlimit"), U("rlim_max", 8, 8, "rlimit")),
	STRUCT("rlimit32", 8, U("rlim_cur", 0, 4, ""), U("rlim_max", 4, 4, "")),
	STRUCT("action", 32, U("sa_handler", 0, 8, "handler"), U("sa_mask", 24, 8, "signal_set"),
	       U("sa_flags", 8, 4, "sigaction")),
	STRUCT("action32", 20, U("sa_handler", 0, 4, "handler"), U("sa_mask", 12, 8, "signal_set"),
	       U("sa_flags", 4, 4, "sigaction")),
	STRUCT("lock", 24, U("l_type", 0, 2, "lock_type"), U("l_whence", 2, 2, "seek"),
	       S("l_start", 8, 8), S("l_len", 16, 8)),
	STRUCT("lock32", 4, U("l_type", 0, 2, "lock_type"), U("l_whence", 2, 2, "seek")),
	STRUCT("winsize", 4, U("ws_row", 0, 2, ""), U("ws_col", 2, 2, "")),
	STRUCT("utsname", 195, T("sysname", 0, 65), T("nodename", 65, 65), T("release", 130, 65)),
	STRUCT("clone_args", 56, U("flags", 0, 8, "clone"), U("exit_signal", 32, 8, "signal"),
	       U("stack", 40, 8, "hex"), U("stack_size", 48, 8, "hex")),
	STRUCT("open_how", 24, U("flags", 0, 8, "open"), U("mode", 8, 8, "octal"),
	       U("resolve", 16, 8, "hex")),

	FOR_BOTH_ABIS(USAGES),
	FOR_BOTH_ABIS(TIMES),
	FOR_BOTH_ABIS(FILE_TIMES),
	FOR_BOTH_ABIS(SYSTEM),
	FOR_BOTH_ABIS(SIGNAL_STACK),
	FOR_BOTH_ABIS(SIGNAL_EVENT),
	FOR_BOTH_ABIS(QUEUE),
	FOR_BOTH_ABIS(MESSAGE_TYPE),
	FOR_BOTH_ABIS(FILTER),
	FOR_BOTH_ABIS(INTERFACES),
	FOR_BOTH_ABIS(CLOCK_STATE),

	/* Files and terminals */
	STRUCT("statfs_long", 24, U("f_type", 0, 4, "hex"), U("f_bsize", 4, 4, ""),
	       U("f_blocks", 8, 8, ""), U("f_bfree", 16, 8, "")),
	STRUCT("owner", 8, U("type", 0, 4, "owner_type"), S("pid", 4, 4)),
	STRUCT("file_handle", 8, U("handle_bytes", 0, 4, ""), S("handle_type", 4, 4)),
	STRUCT("cache_range", 16, U("off", 0, 8, ""), U("len", 8, 8, "")),
	STRUCT("cache_state", 40, U("nr_cache", 0, 8, ""), U("nr_dirty", 8, 8, ""),
	       U("nr_writeback", 16, 8, ""), U("nr_evicted", 24, 8, ""),
	       U("nr_recently_evicted", 32, 8, "")),
	STRUCT("clone_range", 32, S("src_fd", 0, 8), U("src_offset", 8, 8, ""),
	       U("src_length", 16, 8, ""), U("dest_offset", 24, 8, "")),
	STRUCT("fiemap", 28, U("fm_start", 0, 8, ""), U("fm_length", 8, 8, ""), U("fm_flags", 16, 4, "hex"),
	       U("fm_mapped_extents", 20, 4, ""), U("fm_extent_count", 24, 4, "")),
	STRUCT("fsxattr", 16, U("fsx_xflags", 0, 4, "hex"), U("fsx_extsize", 4, 4, ""),
	       U("fsx_projid", 12, 4, "")),
	STRUCT("mount_attr", 32, U("attr_set", 0, 8, "hex"), U("attr_clr", 8, 8, "hex"),
	       U("propagation", 16, 8, "mount"), U("userns_fd", 24, 8, "")),
	STRUCT("mount_request", 24, U("size", 0, 4, ""), U("mnt_id", 8, 8, "hex"), U("param", 16, 8, "hex")),
	STRUCT("termios", 16, U("c_iflag", 0, 4, "terminal_input"), U("c_oflag", 4, 4, "terminal_output"),
	       U("c_cflag", 8, 4, "terminal_control"), U("c_lflag", 12, 4, "terminal_local")),
	STRUCT("ring_params", 24, U("sq_entries", 0, 4, ""), U("cq_entries", 4, 4, ""),
	       U("flags", 8, 4, "ring_setup"), U("sq_thread_cpu", 12, 4, ""),
	       U("sq_thread_idle", 16, 4, ""), U("features", 20, 4, "hex")),
	STRUCT("ring_wait", 24, U("sigmask", 0, 8, "hex"), U("sigmask_sz", 8, 4, ""), U("ts", 16, 8, "hex")),

	/* Sockets */
	STRUCT("linger", 8, S("l_onoff", 0, 4), S("l_linger", 4, 4)),
	STRUCT("ucred", 12, S("pid", 0, 4), S("uid", 4, 4), S("gid", 8, 4)),
	STRUCT("tcp_info", 104, U("tcpi_state", 0, 1, "tcp_state"), U("tcpi_snd_mss", 16, 4, ""),
	       U("tcpi_unacked", 24, 4, ""), U("tcpi_rtt", 68, 4, ""), U("tcpi_snd_cwnd", 80, 4, ""),
	       U("tcpi_total_retrans", 100, 4, "")),
	STRUCT("ifreq_int", 20, INTERFACE_NAME, S("ifr_ifru", 16, 4)),
	STRUCT("ifreq_flags", 18, INTERFACE_NAME, U("ifr_flags", 16, 2, "interface_flags")),
	POINTER("ifreq_address", SHAPE_INTERFACE, "bare", COPY_FIXED, 32, 32),

	/* Processes */
	STRUCT("timezone", 8, S("tz_minuteswest", 0, 4), S("tz_dsttime", 4, 4)),
	STRUCT("capability_header", 8, U("version", 0, 4, "hex"), S("pid", 4, 4)),
	STRUCT("sched_attr", 48, U("size", 0, 4, ""), U("sched_policy", 4, 4, "sched_policy"),
	       U("sched_flags", 8, 8, "hex"), S("sched_nice", 16, 4), U("sched_priority", 20, 4, ""),
	       U("sched_runtime", 24, 8, ""), U("sched_deadline", 32, 8, ""), U("sched_period", 40, 8, "")),
	STRUCT("rseq_area", 20, S("cpu_id", 4, 4), U("rseq_cs", 8, 8, "hex"), U("flags", 16, 4, "hex")),
	STRUCT("user_desc", 12, S("entry_number", 0, 4), U("base_addr", 4, 4, "hex"), U("limit", 8, 4, "hex")),
	STRUCT("ruleset", 8, U("handled_access_fs", 0, 8, "hex")),
	STRUCT("path_rule", 12, U("allowed_access", 0, 8, "hex"), S("parent_fd", 8, 4)),
	STRUCT("event_attr", 40, U("type", 0, 4, "perf_type"), U("size", 4, 4, ""), U("config", 8, 8, "hex"),
	       U("sample_period", 16, 8, ""), U("sample_type", 24, 8, "hex"), U("read_format", 32, 8, "hex")),
	STRUCT("bpf_map", 16, U("map_type", 0, 4, ""), U("key_size", 4, 4, ""), U("value_size", 8, 4, ""),
	       U("max_entries", 12, 4, "")),
	STRUCT("bpf_element", 16, U("map_fd", 0, 4, ""), U("key", 8, 8, "hex")),
	STRUCT("bpf_program", 16, U("prog_type", 0, 4, ""), U("insn_cnt", 4, 4, ""), U("insns", 8, 8, "hex")),

	/* System V IPC. IPC_SET reads only the owners and the mode. */
	STRUCT("ipc_owners", 22, OWNERS),
	STRUCT("shmid_ds", 96, PERMISSIONS, U("shm_segsz", 48, 8, ""), S("shm_cpid", 80, 4),
	       U("shm_nattch", 88, 8, "")),
	STRUCT("msqid_ds", 96, PERMISSIONS, U("msg_qnum", 80, 8, ""), U("msg_qbytes", 88, 8, "")),
	{ 0 },
};
/* clang-format on */
