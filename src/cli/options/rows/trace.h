/* The options of `weft trace`, some of which choose the targets of other commands. */
OPTION(TRACE_EVENT, MAIN, "event", 'e', FOR_TRACE, "EVENT,...",
       "syscalls, %classes, signals, counters or selectors; ! leaves out")
OPTION(TRACE_EXPR, HABITS, "expr", 0, FOR_TRACE, "EVENT,...", "the same as --event")
OPTION(TRACE_FILTER, MAIN, "filter", 0, FOR_TRACE, "FILTER",
       "for the events of the -e before it, such as 'fd == 3'")
OPTION(TRACE_SYSCALLS, FILTERS, "syscalls", 0, FOR_TRACE, NULL, "show syscalls beside other events")
OPTION(TRACE_NO_SYSCALLS, FILTERS, "no-syscalls", 0, FOR_TRACE, NULL, "show no syscalls")
OPTION(TRACE_PAGE_FAULTS, MAIN, "pf", 'F', FOR_TRACE, "[maj|min|all]",
       "show page faults (default: maj)")
OPTION(TRACE_DURATION, MAIN, "duration", 0, FOR_TRACE, "MS",
       "show only syscalls that took this long")
OPTION(TRACE_FAILURE, MAIN, "failure", 0, FOR_TRACE, NULL, "show only syscalls that failed")
OPTION(TRACE_MAX_EVENTS, FILTERS, "max-events", 'N', FOR_TRACE, "COUNT", "stop after this many")
OPTION(TRACE_SWITCH_ON, FILTERS, "switch-on", 0, FOR_TRACE, "EVENT",
       "show events only after this one")
OPTION(TRACE_SWITCH_OFF, FILTERS, "switch-off", 0, FOR_TRACE, "EVENT",
       "show no events after this one")
OPTION(TRACE_SHOW_SWITCHES, FILTERS, "show-on-off-events", 0, FOR_TRACE, NULL,
       "show those two as well")
OPTION(TRACE_PID, TARGET, "pid", 'p', RECORDERS | WATCHERS | FOR_WHY, "PID,...",
       "trace these processes")
OPTION(TRACE_TID, TARGET, "tid", 't', PERF_LIKE, "TID,...", "trace these threads")
OPTION(TRACE_ALL, TARGET, "all-cpus", 'a', PERF_LIKE, NULL,
       "trace the whole machine (the default with no target)")
OPTION(TRACE_CPU, TARGET, "cpu", 'C', PERF_LIKE, "CPU,...",
       "take only what runs on these CPUs, such as 0,2-3")
OPTION(TRACE_UID, TARGET, "uid", 'u', FOR_TRACE, "USER", "trace the tasks of this user")
OPTION(TRACE_CGROUP, TARGET, "cgroup", 'G', FOR_TRACE, "NAME",
       "take the tracepoints before it, or else all events, only in this cgroup")
OPTION(TRACE_NO_INHERIT, TARGET, "no-inherit", 0, PERF_LIKE, NULL,
       "do not follow new threads and processes")
OPTION(TRACE_INHERIT, TARGET, "inherit", 0, FOR_TRACE, NULL, "follow them, which is the default")
OPTION(TRACE_FILTER_PIDS, TARGET, "filter-pids", 0, FOR_TRACE, "PID,...",
       "leave out these processes or threads")
OPTION(TRACE_DELAY, TARGET, "delay", 'D', FOR_TRACE, "MS",
       "leave out the start of the run; -1 starts with events off")
OPTION(TRACE_CALL_GRAPH, STACKS, "call-graph", 0, FOR_TRACE | ANALYSERS, "fp|dwarf[,BYTES]|lbr",
       "show the stack of each event")
OPTION(TRACE_FRAME_POINTERS, STACKS, "frame-pointers", 'g', FOR_TRACE | ANALYSERS, NULL,
       "the same as --call-graph fp")
OPTION(TRACE_MIN_STACK, STACKS, "min-stack", 0, FOR_TRACE, "DEPTH",
       "show only events with this many frames")
OPTION(TRACE_MAX_STACK, STACKS, "max-stack", 0, FOR_TRACE, "DEPTH",
       "show at most this many frames (default: 127)")
OPTION(TRACE_KERNEL_STACKS, STACKS, "kernel-syscall-graph", 0, FOR_TRACE, NULL,
       "show the kernel's frames for syscalls too")
OPTION(TRACE_SUMMARY, MAIN, "summary", 's', FOR_TRACE, NULL, "show only each thread's sums")
OPTION(TRACE_WITH_SUMMARY, MAIN, "with-summary", 'S', FOR_TRACE, NULL,
       "show the events, and then the sums")
OPTION(TRACE_ERRNO_SUMMARY, OUTPUT, "errno-summary", 0, FOR_TRACE, NULL,
       "count each errno in the summary")
OPTION(TRACE_SCHED, OUTPUT, "sched", 0, FOR_TRACE, NULL,
       "give each thread's time on the CPU in a summary")
OPTION(TRACE_INPUT, TARGET, "input", 'i', FOR_TRACE, "FILE", "read a recording or a perf.data")
OPTION(TRACE_OUTPUT, OUTPUT, "output", 'o', FOR_TRACE, "FILE",
       "where to write (default: standard error; for record, weft.data)")
OPTION(TRACE_JSON, OUTPUT, "json", 0, FOR_TRACE | ANALYSERS, NULL,
       "print an object for each event or row")
OPTION(TRACE_TIME, OUTPUT, "time", 'T', FOR_TRACE, NULL, "show whole timestamps")
OPTION(TRACE_COMM, OUTPUT, "comm", 0, FOR_TRACE, NULL,
       "show each task's name, which is the default")
OPTION(TRACE_NO_COMM, OUTPUT, "no-comm", 0, FOR_TRACE, NULL, "show only its id")
OPTION(TRACE_SORT, OUTPUT, "sort-events", 0, FOR_TRACE, NULL,
       "hold events back briefly, to put them in time order")
OPTION(TRACE_PRINT_SAMPLE, OUTPUT, "print-sample", 0, FOR_TRACE, NULL,
       "add a line for each syscall's entry and exit")
OPTION(TRACE_STATS, OUTPUT, "tool_stats", 0, FOR_TRACE, NULL,
       "count the descriptors that were named")
OPTION(TRACE_PRINT_FORMAT, OUTPUT, "libtraceevent_print", 0, FOR_TRACE, NULL,
       "show tracepoints in the kernel's own formats")
OPTION(TRACE_RING, RARE, "mmap-pages", 'm', FOR_TRACE | ANALYSERS, "PAGES|SIZE",
       "the size of the kernel's ring, such as 64M; pages are per CPU")
OPTION(TRACE_VERBOSE, OUTPUT, "verbose", 'v', FOR_TRACE, NULL,
       "add modules to faults, and offsets to frames")
OPTION(TRACE_FORCE, HABITS, "force", 'f', FOR_TRACE, NULL,
       "has no effect: weft reads anyone's files")
OPTION(TRACE_MAP_TIMEOUT, RARE, "proc-map-timeout", 0, FOR_TRACE, "MS",
       "how long to read a process's mappings (default: 500)")
OPTION(TRACE_MAP_DUMP, RARE, "map-dump", 0, FOR_TRACE, "NAME",
       "first print the map syscalls, followed or pids_filtered")
OPTION(TRACE_FLAME_GRAPH, STACKS, "flame-graph", 0, FOR_TRACE, "FILE",
       "also write the events' stacks, folded")

/* strace's. strace_options.c has their other names, and the letters that may be repeated. */
OPTION(STRACE_TRACE, STRACE, "trace", 0, FOR_TRACE, "SET", "the same as -e trace=SET")
OPTION(STRACE_SIGNAL, STRACE, "signal", 0, FOR_TRACE, "SET",
       "show only these signals, as -e signal=SET does")
OPTION(STRACE_STATUS, STRACE, "status", 0, FOR_TRACE, "SET",
       "show only successful, failed or unfinished syscalls")
OPTION(STRACE_SUCCESSFUL, STRACE, "successful-only", 'z', FOR_TRACE, NULL,
       "the same as --status successful")
OPTION(STRACE_FAILED, STRACE, "failed-only", 'Z', FOR_TRACE, NULL, "the same as --status failed")
OPTION(STRACE_PATH, STRACE, "trace-path", 'P', FOR_TRACE, "PATH",
       "show only syscalls on this path, or on its descriptors")
OPTION(STRACE_STACKS, STRACE, "stack-traces", 'k', FOR_TRACE, NULL,
       "the same as --call-graph dwarf")
OPTION(STRACE_COUNTS, STRACE, "summary-only", 'c', FOR_TRACE, NULL,
       "show only one table of sums, for all threads")
OPTION(STRACE_COUNTS_ORDER, STRACE, "summary-sort-by", 0, FOR_TRACE, "KEY",
       "sort that table by time, calls, errors or name")
OPTION(STRACE_WALL_CLOCK, HABITS, "summary-wall-clock", 'w', FOR_TRACE, NULL,
       "sum the time that passed, which weft always does")
OPTION(STRACE_CLOCK, STRACE, "absolute-timestamps", 0, FOR_TRACE, "[FORMAT,PRECISION]",
       "show the time of day (-tt), or seconds since 1970 (-ttt)")
OPTION(STRACE_RELATIVE, STRACE, "relative-timestamps", 'r', FOR_TRACE, "[PRECISION]",
       "show the seconds since the event before")
OPTION(STRACE_DURATIONS, HABITS, "syscall-times", 0, FOR_TRACE, NULL,
       "show how long each syscall took, which is the default")
OPTION(STRACE_DESCRIPTORS, STRACE, "decode-fds", 'y', FOR_TRACE, "[SET]",
       "also name returned descriptors; -yy adds sockets' peers")
OPTION(STRACE_SEPARATELY, STRACE, "output-separately", 0, FOR_TRACE, NULL,
       "with -o FILE, write each thread's lines to FILE.TID (-ff)")
OPTION(STRACE_QUIET, STRACE, "quiet", 'q', FOR_TRACE, "[SET]",
       "do not say that tracing has begun; -qq also hides exits")
OPTION(STRACE_SECCOMP, HABITS, "seccomp-bpf", 0, FOR_TRACE, NULL,
       "has no effect: through ptrace, weft filters where it can")
