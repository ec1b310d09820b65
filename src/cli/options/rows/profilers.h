/* The options of single profilers. They come first, so that blktrace's -d is its device. */
OPTION(PROFILER_SLEEPING, MAIN, "interruptible", 'S', FOR_TASK_STATE, NULL,
       "take only the state S, and D if -D is given too")
OPTION(PROFILER_NO_SLEEPING, MAIN, "no-interruptible", 0, FOR_TASK_STATE, NULL,
       "leave out the state S")
OPTION(PROFILER_UNINTERRUPTIBLE, MAIN, "uninterruptible", 'D', FOR_TASK_STATE, NULL,
       "take only the state D, and S if -S is given too")
OPTION(PROFILER_NAMES, MAIN, "filter", 0, FOR_TASK_STATE | FOR_RUNDELAY, "NAME,...",
       "take only the tasks with these names, such as 'java*'")
OPTION(PROFILER_SWITCH_FILTER, MAIN, "filter", 0, FOR_ONCPU, "EXPRESSION",
       "take a run only if the sched:sched_switch at each end passes")
OPTION(PROFILER_FILTER, MAIN, "filter", 0, FOR_SCHED_MIGRATE | FOR_KVM_EXIT | FOR_BREAKPOINT,
       "EXPRESSION", "take only the events that pass")
OPTION(PROFILER_PRIORITIES, MAIN, "prio", 0, FOR_ONCPU, "PRIORITY,...",
       "take only these of the kernel's priorities, such as 0-99")
OPTION(PROFILER_RUNS, MAIN, "detail", 0, FOR_ONCPU, NULL, "add the number of runs, and the longest")
OPTION(PROFILER_MIGRATIONS, MAIN, "detail", 0, FOR_SCHED_MIGRATE, NULL, "print each migration")
OPTION(PROFILER_DEVICE, MAIN, "device", 'd', FOR_BLKTRACE, "DEVICE",
       "a disk or a partition, such as /dev/sda")
OPTION(PROFILER_SLOW_STEPS, MAIN, "than", 0, FOR_BLKTRACE, "TIME",
       "count the steps that are slower than this")
OPTION(PROFILER_PRINT_STEPS, MAIN, "verbose", 'v', FOR_BLKTRACE, NULL, "print those steps too")
OPTION(PROFILER_REGISTERS, MAIN, "verbose", 'v', FOR_BREAKPOINT, NULL, "print the registers too")
OPTION(PROFILER_PERIOD, MAIN, "period", 0, TIMERS, "TIME",
       "between two samples of each CPU (default: 10ms)")
OPTION(PROFILER_FREQUENCY, MAIN, "freq", 'F', TIMERS, "HZ", "the same, as samples in a second")
OPTION(PROFILER_LATE, MAIN, "than", 0, FOR_IRQ_OFF, "TIME",
       "print a sample that comes this long after the last (default: two periods)")
OPTION(PROFILER_FLAME_GRAPH, STACKS, "flame-graph", 0,
       FOR_TASK_STATE | FOR_SCHED_MIGRATE | FOR_PAGE_FAULTS | FOR_BREAKPOINT, "FILE",
       "at the end, write folded stacks")
OPTION(PROFILER_SYSCALLS, MAIN, "syscalls", 0, FOR_PERCPU_STAT, NULL, "count syscalls too")
OPTION(PROFILER_JSON, MAIN, "json", 0, FOR_PERCPU_STAT, NULL, "print an object for each row")
