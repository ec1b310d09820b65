/* The options of the commands that follow perf-prof. */
OPTION(ANALYSE_EVENT, MAIN, "event", 'e', ANALYSERS & ~(FOR_KMEMLEAK | SELF_SELECTING),
       "SELECTOR,...", "such as 'sched:sched_wakeup/prio<10/key=pid/'")
OPTION(ANALYSE_ALLOC, MAIN, "alloc", 0, FOR_KMEMLEAK, "SELECTOR,...",
       "the events that allocate (default: malloc and its family)")
OPTION(ANALYSE_FREE, MAIN, "free", 0, FOR_KMEMLEAK, "SELECTOR,...", "the events that free")
OPTION(ANALYSE_KEY, MAIN, "key", 'k', FOR_TOP | PAIRERS, "EXPRESSION",
       "the key of events that have no key=")
OPTION(ANALYSE_INTERVAL, MAIN, "interval", 'i', PERF_PROF_LIKE, "MS",
       "print each interval; 0 prints only at the end")
OPTION(ANALYSE_COUNT, MAIN, "exit-after", 'N', ANALYSERS, "COUNT", "stop after this many events")
OPTION(ANALYSE_ORDER, HABITS, "order", 0, ANALYSERS | FOR_TRACE, NULL,
       "put events in time order, as selectors always do")
OPTION(ANALYSE_PER_INSTANCE, MAIN, "perins", 0,
       PERF_PROF_LIKE & ~(FOR_ONCPU | TIMERS | FOR_PAGE_FAULTS | FOR_BREAKPOINT |
			  FOR_SCHED_MIGRATE | FOR_BLKTRACE),
       NULL, "give each CPU, or each thread, its own rows")
OPTION(ANALYSE_ONLY_COMM, MAIN, "only-comm", 0, FOR_TOP | FOR_ONCPU, NULL, "group by name")
OPTION(ANALYSE_PAIRING, MAIN, "impl", 0, FOR_MULTI_TRACE, "KIND",
       "delay, pair, kmemprof, syscalls, call or call-delay")
OPTION(ANALYSE_NESTING, MAIN, "impl", 0, FOR_NESTED_TRACE, "call|call-delay|delay",
       "a tree without times, or with them (the default)")
OPTION(ANALYSE_CYCLE, MAIN, "cycle", 0, FOR_MULTI_TRACE, NULL, "link the last stage to the first")
OPTION(ANALYSE_THAN, MAIN, "than", 0,
       FOR_KMEMLEAK | FOR_NUM_DIST | PAIRERS | FOR_TASK_STATE | FOR_KVM_EXIT, "AMOUNT",
       "print what is slower, greater or older than this")
OPTION(ANALYSE_ONLY_THAN, MAIN, "only-than", 0, PAIRERS | FOR_KVM_EXIT, "TIME",
       "the same, and hide the intervals that have none")
OPTION(ANALYSE_LOWER, MAIN, "lower", 0, PAIRERS, "TIME",
       "print the pairs that are faster than this")
OPTION(ANALYSE_DETAIL, MAIN, "detail", 0, PAIRERS, "[WORD,...]",
       "print the events between: samecpu, -1ms and so on")
OPTION(ANALYSE_HEATMAP, OUTPUT, "heatmap", 0, FOR_NUM_DIST | PAIRERS | FOR_KVM_EXIT, "FILE",
       "draw the values over time, as SVG")
OPTION(ANALYSE_FLAME_GRAPH, MAIN, "flame-graph", 0, FOR_KMEMLEAK, "FILE",
       "write the live bytes as folded stacks")
OPTION(ANALYSE_SVG, MAIN, "svg", 0, FOR_KMEMLEAK, "FILE", "draw the live bytes as a flame graph")
OPTION(ANALYSE_PPROF, MAIN, "pprof", 0, FOR_KMEMLEAK, "FILE", "write a heap profile for pprof")
OPTION(ANALYSE_OUTPUT, OUTPUT, "output", 'o', PERF_PROF_LIKE, "FILE",
       "where to write (default: standard output)")
OPTION(ANALYSE_USER_FRAMES, STACKS, "user-callchain", 0, ANALYSERS & ~FOR_ONCPU, NULL,
       "show a stack's frames outside the kernel, which is the default")
OPTION(ANALYSE_NO_USER_FRAMES, STACKS, "no-user-callchain", 0, ANALYSERS & ~FOR_ONCPU, NULL,
       "leave those out")
OPTION(ANALYSE_KERNEL_FRAMES, STACKS, "kernel-callchain", 0, ANALYSERS & ~FOR_ONCPU, NULL,
       "show its frames in the kernel, which is the default")
OPTION(ANALYSE_NO_KERNEL_FRAMES, STACKS, "no-kernel-callchain", 0, ANALYSERS & ~FOR_ONCPU, NULL,
       "leave those out")
OPTION(PERF_PROF_PIDS, HABITS, "pids", 0, PERF_PROF_LIKE, "PID,...", "the same as --pid")
OPTION(PERF_PROF_TIDS, HABITS, "tids", 0, PERF_PROF_LIKE, "TID,...", "the same as --tid")
OPTION(PERF_PROF_CPUS, HABITS, "cpus", 0, PERF_PROF_LIKE, "CPU,...", "the same as --cpu")
OPTION(PERF_PROF_CGROUPS, HABITS, "cgroups", 0, PERF_PROF_LIKE, "NAME", "the same as --cgroup")
OPTION(PERF_PROF_COUNT, HABITS, "exit-N", 0, ANALYSERS, "COUNT", "the same as --exit-after")
OPTION(PERF_PROF_INTERVAL, HABITS, "interval", 'i', FOR_STAT, "MS", "the same as --interval-print")
OPTION(PERF_PROF_PTRACE, HABITS, "ptrace", 0, PERF_PROF_LIKE, NULL,
       "has no effect: weft follows new threads anyway")
OPTION(PERF_PROF_MONOTONIC, HABITS, "monotonic", 0, PERF_PROF_LIKE, NULL,
       "has no effect: times are always CLOCK_MONOTONIC")
OPTION(PERF_PROF_WATERMARK, HABITS, "watermark", 0, PERF_PROF_LIKE, "PERCENT",
       "has no effect: the kernel never has to wake weft")
