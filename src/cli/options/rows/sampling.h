/* The options of `weft profile`, `weft stat` and `weft collect`. */
OPTION(PERF_EVENT, MAIN, "event", 'e', SAMPLERS, "EVENT,...",
       "such as cycles:pp, {cs,faults}:u, r1a8 or a tracepoint")
OPTION(PERF_FREQUENCY, MAIN, "freq", 'F', FOR_PROFILE, "HZ", "samples in a second (default: 999)")
OPTION(PERF_PERIOD, MAIN, "count", 'c', FOR_PROFILE, "PERIOD", "events between two samples")
OPTION(PERF_OFF_CPU, MAIN, "off-cpu", 0, FOR_PROFILE, NULL,
       "take the time that tasks are blocked, by stack")
OPTION(PERF_CALL_GRAPH, STACKS, "call-graph", 0, FOR_PROFILE, "dwarf[,BYTES]|fp|lbr|no",
       "how stacks are found (default: dwarf)")
OPTION(PERF_STACKS, STACKS, "stacks", 'g', FOR_PROFILE, NULL, "take stacks, which is the default")
OPTION(PERF_CLOCK, OUTPUT, "clockid", 'k', FOR_PROFILE, "CLOCK",
       "monotonic, monotonic_raw, realtime, boottime or tai")
OPTION(PERF_BRANCHES, CHOICE, "branch-any", 'b', FOR_PROFILE, NULL, "also take the last branches")
OPTION(PERF_BRANCH_FILTER, CHOICE, "branch-filter", 'j', FOR_PROFILE, "KIND,...",
       "take only these, such as any_call,u")
OPTION(PERF_EXCLUDE_USER, CHOICE, "exclude-user", 0, FOR_PROFILE | FOR_PAGE_FAULTS | FOR_BREAKPOINT,
       NULL, "take only what happens in the kernel")
OPTION(PERF_EXCLUDE_KERNEL, CHOICE, "exclude-kernel", 0,
       FOR_PROFILE | FOR_PAGE_FAULTS | FOR_BREAKPOINT, NULL,
       "take only what happens outside the kernel")
OPTION(PERF_EXCLUDE_GUEST, CHOICE, "exclude-guest", 0, FOR_PROFILE, NULL,
       "leave out virtual machines, which is the default")
OPTION(PERF_RING, RARE, "mmap-pages", 'm', FOR_PROFILE, "PAGES|SIZE",
       "the size of each CPU's ring (default: 32M)")
OPTION(PERF_VERBOSE, RARE, "verbose", 'v', FOR_PROFILE, NULL, "print what is asked of the kernel")
OPTION(PERF_FLAME_GRAPH, STACKS, "flame-graph", 0, FOR_PROFILE, "FILE",
       "at the end, also write folded stacks")
OPTION(STAT_INTERVAL, MAIN, "interval-print", 'I', FOR_STAT, "MS",
       "print the counts of each interval")
OPTION(STAT_SEPARATOR, OUTPUT, "field-separator", 'x', FOR_STAT, "TEXT",
       "print fields with this between them")
OPTION(STAT_JSON, OUTPUT, "json", 'j', FOR_STAT, NULL, "print an object for each count")
OPTION(STAT_OUTPUT, OUTPUT, "output", 'o', FOR_STAT, "FILE",
       "where to write (default: standard error)")
OPTION(COLLECT_DURATION, MAIN, "duration", 'd', FOR_COLLECT, "TIME",
       "stop after this long, such as 10s")
OPTION(COLLECT_DATA, MAIN, "data", 0, FOR_COLLECT, "FILE", "also keep a recording")
OPTION(COLLECT_OUTPUT, MAIN, "output", 'o', FOR_COLLECT, "FILE",
       "the trace for Perfetto (default: trace.perfetto)")
OPTION(COLLECT_PRINT, MAIN, "print-config", 0, FOR_COLLECT, NULL,
       "print a configuration with every default")
