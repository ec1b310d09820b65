/* The options of `weft trace`, some of which choose the targets of other commands. */
OPTION(TRACE_EVENT, "event", 'e', FOR_TRACE, "EVENT,...",
       "syscalls, %classes, signals, counters or selectors; ! leaves out")
OPTION(TRACE_EXPR, "expr", 0, FOR_TRACE, "EVENT,...", "the same as --event")
OPTION(TRACE_FILTER, "filter", 0, FOR_TRACE, "FILTER",
       "for the events of the -e before it, such as 'fd == 3'")
OPTION(TRACE_SYSCALLS, "syscalls", 0, FOR_TRACE, NULL, "show syscalls beside other events")
OPTION(TRACE_NO_SYSCALLS, "no-syscalls", 0, FOR_TRACE, NULL, "show no syscalls")
OPTION(TRACE_PAGE_FAULTS, "pf", 'F', FOR_TRACE, "[maj|min|all]", "show page faults (default: maj)")
OPTION(TRACE_DURATION, "duration", 0, FOR_TRACE, "MS", "show only syscalls that took this long")
OPTION(TRACE_FAILURE, "failure", 0, FOR_TRACE, NULL, "show only syscalls that failed")
OPTION(TRACE_MAX_EVENTS, "max-events", 'N', FOR_TRACE, "COUNT", "stop after this many")
OPTION(TRACE_SWITCH_ON, "switch-on", 0, FOR_TRACE, "EVENT", "show events only after this one")
OPTION(TRACE_SWITCH_OFF, "switch-off", 0, FOR_TRACE, "EVENT", "show no events after this one")
OPTION(TRACE_SHOW_SWITCHES, "show-on-off-events", 0, FOR_TRACE, NULL, "show those two as well")
OPTION(TRACE_PID, "pid", 'p', RECORDERS | WATCHERS | FOR_WHY, "PID,...", "trace these processes")
OPTION(TRACE_TID, "tid", 't', PERF_LIKE, "TID,...", "trace these threads")
OPTION(TRACE_ALL, "all-cpus", 'a', PERF_LIKE, NULL,
       "trace the whole machine (the default with no target)")
OPTION(TRACE_CPU, "cpu", 'C', PERF_LIKE, "CPU,...",
       "take only what runs on these CPUs, such as 0,2-3")
OPTION(TRACE_UID, "uid", 'u', FOR_TRACE, "USER", "trace the tasks of this user")
OPTION(TRACE_CGROUP, "cgroup", 'G', FOR_TRACE, "NAME",
       "take the tracepoints before it, or else all events, only in this cgroup")
OPTION(TRACE_NO_INHERIT, "no-inherit", 0, PERF_LIKE, NULL,
       "do not follow new threads and processes")
OPTION(TRACE_INHERIT, "inherit", 0, FOR_TRACE, NULL, "follow them, which is the default")
OPTION(TRACE_FILTER_PIDS, "filter-pids", 0, FOR_TRACE, "PID,...",
       "leave out these processes or threads")
OPTION(TRACE_DELAY, "delay", 'D', FOR_TRACE, "MS",
       "leave out the start of the run; -1 starts with events off")
OPTION(TRACE_CALL_GRAPH, "call-graph", 0, FOR_TRACE | ANALYSERS, "fp|dwarf[,BYTES]|lbr",
       "show the stack of each event")
OPTION(TRACE_FRAME_POINTERS, "frame-pointers", 'g', FOR_TRACE | ANALYSERS, NULL,
       "the same as --call-graph fp")
OPTION(TRACE_MIN_STACK, "min-stack", 0, FOR_TRACE, "DEPTH",
       "show only events with this many frames")
OPTION(TRACE_MAX_STACK, "max-stack", 0, FOR_TRACE, "DEPTH",
       "show at most this many frames (default: 127)")
OPTION(TRACE_KERNEL_STACKS, "kernel-syscall-graph", 0, FOR_TRACE, NULL,
       "show the kernel's frames for syscalls too")
OPTION(TRACE_SUMMARY, "summary", 's', FOR_TRACE, NULL, "show only each thread's sums")
OPTION(TRACE_WITH_SUMMARY, "with-summary", 'S', FOR_TRACE, NULL,
       "show the events, and then the sums")
OPTION(TRACE_ERRNO_SUMMARY, "errno-summary", 0, FOR_TRACE, NULL, "count each errno in the summary")
OPTION(TRACE_SCHED, "sched", 0, FOR_TRACE, NULL, "give each thread's time on the CPU in a summary")
OPTION(TRACE_INPUT, "input", 'i', FOR_TRACE, "FILE", "read a recording or a perf.data")
OPTION(TRACE_OUTPUT, "output", 'o', FOR_TRACE, "FILE",
       "where to write (default: standard error; for record, weft.data)")
OPTION(TRACE_JSON, "json", 0, FOR_TRACE | ANALYSERS, NULL, "print an object for each event or row")
OPTION(TRACE_TIME, "time", 'T', FOR_TRACE, NULL, "show whole timestamps")
OPTION(TRACE_COMM, "comm", 0, FOR_TRACE, NULL, "show each task's name, which is the default")
OPTION(TRACE_NO_COMM, "no-comm", 0, FOR_TRACE, NULL, "show only its id")
OPTION(TRACE_SORT, "sort-events", 0, FOR_TRACE, NULL,
       "hold events back briefly, to put them in time order")
OPTION(TRACE_PRINT_SAMPLE, "print-sample", 0, FOR_TRACE, NULL,
       "add a line for each syscall's entry and exit")
OPTION(TRACE_STATS, "tool_stats", 0, FOR_TRACE, NULL, "count the descriptors that were named")
OPTION(TRACE_PRINT_FORMAT, "libtraceevent_print", 0, FOR_TRACE, NULL,
       "show tracepoints in the kernel's own formats")
OPTION(TRACE_RING, "mmap-pages", 'm', FOR_TRACE | ANALYSERS, "PAGES|SIZE",
       "the size of the kernel's ring, such as 64M; pages are per CPU")
OPTION(TRACE_VERBOSE, "verbose", 'v', FOR_TRACE, NULL,
       "add modules to faults, and offsets to frames")
OPTION(TRACE_FORCE, "force", 'f', FOR_TRACE, NULL, "has no effect: weft reads anyone's files")
OPTION(TRACE_MAP_TIMEOUT, "proc-map-timeout", 0, FOR_TRACE, "MS",
       "how long to read a process's mappings (default: 500)")
OPTION(TRACE_MAP_DUMP, "map-dump", 0, FOR_TRACE, "NAME",
       "first print the map syscalls, followed or pids_filtered")
OPTION(TRACE_FLAME_GRAPH, "flame-graph", 0, FOR_TRACE, "FILE",
       "also write the events' stacks, folded")

/* strace's. strace_options.c has their other names, and the letters that may be repeated. */
OPTION(STRACE_TRACE, "trace", 0, FOR_TRACE, "SET", "the same as -e trace=SET")
OPTION(STRACE_SIGNAL, "signal", 0, FOR_TRACE, "SET",
       "show only these signals, as -e signal=SET does")
OPTION(STRACE_STATUS, "status", 0, FOR_TRACE, "SET",
       "show only successful, failed or unfinished syscalls")
OPTION(STRACE_SUCCESSFUL, "successful-only", 'z', FOR_TRACE, NULL,
       "the same as --status successful")
OPTION(STRACE_FAILED, "failed-only", 'Z', FOR_TRACE, NULL, "the same as --status failed")
OPTION(STRACE_PATH, "trace-path", 'P', FOR_TRACE, "PATH",
       "show only syscalls on this path, or on its descriptors")
OPTION(STRACE_STACKS, "stack-traces", 'k', FOR_TRACE, NULL, "the same as --call-graph dwarf")
OPTION(STRACE_COUNTS, "summary-only", 'c', FOR_TRACE, NULL,
       "show only one table of sums, for all threads")
OPTION(STRACE_COUNTS_ORDER, "summary-sort-by", 0, FOR_TRACE, "KEY",
       "sort that table by time, calls, errors or name")
OPTION(STRACE_WALL_CLOCK, "summary-wall-clock", 'w', FOR_TRACE, NULL,
       "sum the time that passed, which weft always does")
OPTION(STRACE_CLOCK, "absolute-timestamps", 0, FOR_TRACE, "[FORMAT,PRECISION]",
       "show the time of day (-tt), or seconds since 1970 (-ttt)")
OPTION(STRACE_RELATIVE, "relative-timestamps", 'r', FOR_TRACE, "[PRECISION]",
       "show the seconds since the event before")
OPTION(STRACE_DURATIONS, "syscall-times", 0, FOR_TRACE, NULL,
       "show how long each syscall took, which is the default")
OPTION(STRACE_DESCRIPTORS, "decode-fds", 'y', FOR_TRACE, "[SET]",
       "also name returned descriptors; -yy adds sockets' peers")
OPTION(STRACE_SEPARATELY, "output-separately", 0, FOR_TRACE, NULL,
       "with -o FILE, write each thread's lines to FILE.TID (-ff)")
OPTION(STRACE_QUIET, "quiet", 'q', FOR_TRACE, "[SET]",
       "do not say that tracing has begun; -qq also hides exits")
OPTION(STRACE_SECCOMP, "seccomp-bpf", 0, FOR_TRACE, NULL,
       "has no effect: through ptrace, weft filters where it can")
