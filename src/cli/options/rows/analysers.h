/* The options of the commands that follow perf-prof. */
OPTION(ANALYSE_EVENT, "event", 'e', ANALYSERS & ~FOR_KMEMLEAK, "SELECTOR,...",
       "such as 'sched:sched_wakeup/prio<10/key=pid/'")
OPTION(ANALYSE_ALLOC, "alloc", 0, FOR_KMEMLEAK, "SELECTOR,...",
       "the events that allocate (default: malloc and its family)")
OPTION(ANALYSE_FREE, "free", 0, FOR_KMEMLEAK, "SELECTOR,...", "the events that free")
OPTION(ANALYSE_KEY, "key", 'k', FOR_TOP | FOR_MULTI_TRACE, "EXPRESSION",
       "the key of events that have no key=")
OPTION(ANALYSE_INTERVAL, "interval", 'i', ANALYSERS, "MS",
       "print each interval; 0 prints only at the end")
OPTION(ANALYSE_COUNT, "exit-after", 'N', ANALYSERS, "COUNT", "stop after this many events")
OPTION(ANALYSE_ORDER, "order", 0, ANALYSERS | FOR_TRACE, NULL,
       "put events in time order, as selectors always do")
OPTION(ANALYSE_PER_INSTANCE, "perins", 0, ANALYSERS, NULL,
       "give each CPU, or each thread, its own rows")
OPTION(ANALYSE_ONLY_COMM, "only-comm", 0, FOR_TOP, NULL, "group by name")
OPTION(ANALYSE_PAIRING, "impl", 0, FOR_MULTI_TRACE, "KIND",
       "delay, pair, kmemprof, syscalls, call or call-delay")
OPTION(ANALYSE_CYCLE, "cycle", 0, FOR_MULTI_TRACE, NULL, "link the last stage to the first")
OPTION(ANALYSE_THAN, "than", 0, ANALYSERS & ~FOR_TOP, "AMOUNT",
       "print what is slower, greater or older than this")
OPTION(ANALYSE_ONLY_THAN, "only-than", 0, FOR_MULTI_TRACE, "TIME",
       "the same, and hide the intervals that have none")
OPTION(ANALYSE_LOWER, "lower", 0, FOR_MULTI_TRACE, "TIME",
       "print the pairs that are faster than this")
OPTION(ANALYSE_DETAIL, "detail", 0, FOR_MULTI_TRACE, "[WORD,...]",
       "print the events between: samecpu, -1ms and so on")
OPTION(ANALYSE_HEATMAP, "heatmap", 0, FOR_NUM_DIST, "FILE", "draw the values over time, as SVG")
OPTION(ANALYSE_FLAME_GRAPH, "flame-graph", 0, FOR_KMEMLEAK, "FILE",
       "write the live bytes as folded stacks")
OPTION(ANALYSE_SVG, "svg", 0, FOR_KMEMLEAK, "FILE", "draw the live bytes as a flame graph")
OPTION(ANALYSE_PPROF, "pprof", 0, FOR_KMEMLEAK, "FILE", "write a heap profile for pprof")
OPTION(ANALYSE_OUTPUT, "output", 'o', ANALYSERS, "FILE",
       "where to write (default: standard output)")
