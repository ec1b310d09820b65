/* The options of the commands that follow uftrace. */
OPTION(OPTION_DATA, MAIN, "data", 'd', EVERY_FILE | PERF_LIKE | FOR_LIST, "FILE",
       "the recording (default: weft.data)")
OPTION(OPTION_TREE, TARGET, "tree", 0, RECORDERS | WATCHERS, NULL,
       "with -p, also trace the processes under those")
OPTION(OPTION_CGROUP, TARGET, "cgroup", 'G', (RECORDERS | WATCHERS | FOR_WHY) & ~FOR_TRACE, "NAME",
       "trace the processes of this cgroup")
OPTION(OPTION_DURATION, TARGET, "duration", 0, RECORDERS | SAMPLERS | PERF_PROF_LIKE | FOR_WHY,
       "TIME", "stop after this long, such as 5s")
OPTION(OPTION_PATCH, CHOICE, "patch", 'P', RECORDERS, "PATTERN[@MODULE]",
       "trace the functions that match")
OPTION(OPTION_UNPATCH, CHOICE, "unpatch", 'U', RECORDERS, "PATTERN[@MODULE]",
       "do not trace the functions that match")
OPTION(OPTION_SIZE_FILTER, CHOICE, "size-filter", 'Z', RECORDERS | TIMELINES, "BYTES",
       "leave out functions smaller than this")
OPTION(OPTION_MATCH, FILTERS, "match", 0, RECORDERS | TIMELINES | FOR_CONTROL, "regex|glob",
       "how patterns are read (default: regex)")
OPTION(OPTION_FORCE, CHOICE, "force", 0, RECORDERS, NULL,
       "in a program with no instrumentation, trace only library calls")
OPTION(OPTION_NO_LIBCALL, CHOICE, "no-libcall", 0, RECORDERS | TIMELINES, NULL,
       "leave out calls into shared libraries")
OPTION(OPTION_INTERPRETER_FRAMES, CHOICE, "interpreter-frames", 0,
       RECORDERS | FOR_PROFILE | FOR_TRACE | ANALYSERS, NULL,
       "show the interpreter's own functions too, beside Python's")
OPTION(OPTION_NO_EVENT, CHOICE, "no-event", 0, RECORDERS | TIMELINES, NULL,
       "leave out syscalls, scheduling and samples")
OPTION(OPTION_NO_CALLS, CHOICE, "no-calls", 0, RECORDERS | TIMELINES, NULL,
       "leave out function calls")
OPTION(OPTION_MAX_STACK, FILTERS, "max-stack", 0, RECORDERS | TIMELINES, "DEPTH",
       "leave out deeper calls (when recording: 1024)")
OPTION(OPTION_ON_FULL, RARE, "on-full", 0, RECORDERS, "wait|drop",
       "when a ring is full (default: wait, but drop with -p)")
OPTION(OPTION_NO_TSC, RARE, "no-tsc", 0, RECORDERS, NULL,
       "time calls with the kernel's clock, even if the TSC is reliable")
OPTION(OPTION_WITH_SYMS, OUTPUT, "with-syms", 0, EVERY_FILE, "DIR",
       "take the names of stripped functions from files in DIR")
OPTION(OPTION_TIME_RANGE, FILTERS, "time-range", 'r', TIMELINES | FOR_WHY | FOR_SQL, "FROM~TO",
       "show only this span, such as 10ms~20ms")
OPTION(OPTION_TIME_FILTER, FILTERS, "time-filter", 't', RECORDERS | TIMELINES | FOR_CONTROL, "TIME",
       "hide what took less than this, such as 1us")
OPTION(OPTION_DEPTH, FILTERS, "depth", 'D', RECORDERS | TIMELINES | FOR_CONTROL, "DEPTH",
       "show only this many levels of calls")
OPTION(OPTION_FILTER, FILTERS, "filter", 'F', RECORDERS | TIMELINES | FOR_CONTROL, "PATTERN",
       "show only these functions and what they call")
OPTION(OPTION_NOTRACE, FILTERS, "notrace", 'N', RECORDERS | TIMELINES | FOR_CONTROL, "PATTERN",
       "hide these functions and what they call")
OPTION(OPTION_HIDE, FILTERS, "hide", 'H', RECORDERS | TIMELINES | FOR_CONTROL, "PATTERN",
       "hide these functions, but not what they call")
OPTION(OPTION_CALLER_FILTER, FILTERS, "caller-filter", 'C', RECORDERS | TIMELINES | FOR_CONTROL,
       "PATTERN", "show only these functions and their callers")
OPTION(OPTION_TID, FILTERS, "tid", 0, TIMELINES | FOR_SQL, "TID,...", "show only these tasks")
OPTION(OPTION_NO_SCHED, CHOICE, "no-sched", 0, RECORDERS | TIMELINES, NULL, "leave out scheduling")
OPTION(OPTION_DEMANGLE, OUTPUT, "demangle", 0, EVERY_FILE, "simple|full|no",
       "how C++ and Rust names are shown")
OPTION(OPTION_OUTPUT_FIELDS, MAIN, "output-fields", 'f', REPLAYS | FOR_REPORT | FOR_GRAPH | FOR_TUI,
       "FIELD,...", "the columns to show; or all, none or +FIELD")
OPTION(OPTION_COLUMN_VIEW, OUTPUT, "column-view", 0, REPLAYS, NULL, "give each task a column")
OPTION(OPTION_COLUMN_OFFSET, OUTPUT, "column-offset", 0, REPLAYS, "DEPTH",
       "how far apart those columns are (default: 8)")
OPTION(OPTION_NO_MERGE, OUTPUT, "no-merge", 0, REPLAYS, NULL,
       "show the entry and return of a leaf on two lines")
OPTION(OPTION_NO_COMMENT, OUTPUT, "no-comment", 0, REPLAYS, NULL,
       "do not name a function where it returns")
OPTION(OPTION_NO_CALL_SITE, OUTPUT, "no-callsite", 0, REPLAYS, NULL,
       "hide what the callsite trigger recorded")
OPTION(OPTION_TASK_NEWLINE, OUTPUT, "task-newline", 0, REPLAYS, NULL,
       "leave a line where the task changes")
OPTION(OPTION_REPORT, OUTPUT, "report", 0, FOR_LIVE | FOR_TUI, NULL,
       "show the report before the replay, or start the tui at it")
OPTION(OPTION_SORT, MAIN, "sort", 's', FOR_REPORT | FOR_TUI | FOR_LIVE, "KEY,...",
       "sort by these fields, or by func (default: total)")
OPTION(OPTION_AVG_TOTAL, MAIN, "avg-total", 0, FOR_REPORT | FOR_LIVE, NULL,
       "show the average, least and most total time")
OPTION(OPTION_AVG_SELF, MAIN, "avg-self", 0, FOR_REPORT | FOR_LIVE, NULL,
       "show the average, least and most self time")
FORMATS(FORMAT_OPTION)
OPTION(OPTION_SAMPLE_TIME, OUTPUT, "sample-time", 0, FOR_DUMP, "TIME",
       "the time that one flame graph sample stands for")
OPTION(OPTION_SAMPLED, OUTPUT, "sampled", 0, FOR_REPORT | FOR_GRAPH | FOR_DUMP, "EVENT",
       "of a profile's events, the one whose samples to sum")
OPTION(OPTION_RAW_TIMES, OUTPUT, "raw-times", 0,
       FOR_LIVE | FOR_REPORT | FOR_GRAPH | FOR_DUMP | FOR_WHY | FOR_SQL | FOR_VIEW | FOR_TUI, NULL,
       "show the times as recorded, with weft's cost and without samples")
OPTION(OPTION_OUTPUT, MAIN, "output", 'o', FOR_DUMP, "FILE",
       "where to write (default: standard output)")
OPTION(OPTION_PATCHES, MAIN, "patches", 0, FOR_INFO, NULL,
       "list what was patched, and why the rest was skipped")
OPTION(OPTION_NO_RANDOMIZE_ADDR, RARE, "no-randomize-addr", 0, RECORDERS, NULL,
       "run the program with no address space randomisation")
OPTION(OPTION_RT_PRIO, RARE, "rt-prio", 0, RECORDERS, "PRIORITY",
       "run the recorder at this real-time priority")
OPTION(OPTION_LIBMCOUNT_PATH, HABITS, "libmcount-path", 0, RECORDERS, "PATH", "has no effect")
OPTION(OPTION_LIBMCOUNT_SINGLE, HABITS, "libmcount-single", 0, RECORDERS, NULL, "has no effect")
OPTION(OPTION_NO_PLTBIND, HABITS, "no-pltbind", 0, RECORDERS, NULL, "has no effect")
OPTION(OPTION_NUM_THREAD, HABITS, "num-thread", 0, RECORDERS, "COUNT", "has no effect")
OPTION(OPTION_TRIGGER, FILTERS, "trigger", 'T', RECORDERS | TIMELINES | FOR_CONTROL,
       "PATTERN@ACTION,...", "act on the functions that match")
OPTION(OPTION_LOC_FILTER, FILTERS, "loc-filter", 'L', RECORDERS | TIMELINES, "FILE[@hide]",
       "show only the functions of these source files")
OPTION(OPTION_TRACE, FILTERS, "trace", 0, RECORDERS | TIMELINES | FOR_CONTROL, "on|off",
       "switch tracing on or off; a trace_on trigger switches it on too")
OPTION(OPTION_DISABLE, HABITS, "disable", 0, RECORDERS | TIMELINES | FOR_CONTROL, NULL,
       "the same as --trace=off")
OPTION(OPTION_AGENT, FILTERS, "agent", 'g', RECORDERS, NULL,
       "keep every function patched, so that `weft control` can show any")
OPTION(CONTROL_PID, MAIN, "pid", 'p', FOR_CONTROL, "PID", "another way to give the process")
OPTION(OPTION_SIGNAL, FILTERS, "signal", 0, RECORDERS, "SIGNAL@ACTION",
       "trace_on, trace_off or finish at a signal")
OPTION(OPTION_ARGUMENT, VALUES, "argument", 'A', RECORDERS, "PATTERN[@SPEC,...]",
       "record arguments")
OPTION(OPTION_RETVAL, VALUES, "retval", 'R', RECORDERS, "PATTERN[@SPEC]", "record return values")
OPTION(OPTION_AUTO_ARGS, VALUES, "auto-args", 'a', RECORDERS, NULL,
       "record the values of all functions whose types are known")
OPTION(OPTION_NO_ARGS, VALUES, "no-args", 0, TIMELINES, NULL, "hide arguments and return values")
OPTION(OPTION_SRCLINE, OUTPUT, "srcline", 0, RECORDERS | TIMELINES, NULL,
       "record, or show, where each function is defined")
OPTION(OPTION_NEST_LIBCALL, CHOICE, "nest-libcall", 'l', RECORDERS, NULL,
       "also trace calls between libraries")
OPTION(OPTION_ESTIMATE_RETURN, RARE, "estimate-return", 'e', RECORDERS, NULL,
       "patch only entries, and estimate the returns")
OPTION(OPTION_EVENT, KERNEL, "event", 'E', RECORDERS, "EVENT[@kernel]",
       "record an SDT probe or a kernel event")
OPTION(OPTION_LIST_EVENT, KERNEL, "list-event", 0, RECORDERS, NULL,
       "list the events that -E can record")
OPTION(OPTION_EVENT_FULL, HABITS, "event-full", 0, TIMELINES, NULL,
       "show events outside functions too, as weft always does")
OPTION(OPTION_WATCH, VALUES, "watch", 'W', RECORDERS, "cpu|var:NAME",
       "tell when a task moves to another CPU, or a variable changes")
OPTION(OPTION_NO_SCHED_PREEMPT, CHOICE, "no-sched-preempt", 0, RECORDERS | TIMELINES, NULL,
       "leave out pre-emption")
OPTION(OPTION_KERNEL, KERNEL, "kernel", 'k', RECORDERS | TIMELINES, NULL,
       "also trace the kernel's functions")
OPTION(OPTION_KERNEL_DEPTH, KERNEL, "kernel-depth", 'K', RECORDERS, "DEPTH",
       "trace this many levels of them (default: 1)")
OPTION(OPTION_KERNEL_BUFFER, RARE, "kernel-buffer", 0, RECORDERS, "SIZE",
       "the size of the kernel's rings, such as 64M")
OPTION(OPTION_KERNEL_FULL, KERNEL, "kernel-full", 0, TIMELINES, NULL,
       "show them outside the program's functions too")
OPTION(OPTION_KERNEL_SKIP_OUT, KERNEL, "kernel-skip-out", 0, TIMELINES, NULL,
       "do not, which is the default")
OPTION(OPTION_KERNEL_ONLY, KERNEL, "kernel-only", 0, TIMELINES, NULL,
       "show only the kernel's functions and events")
OPTION(OPTION_CLOCK, OUTPUT, "clock", 0, RECORDERS, "mono|mono_raw|boot",
       "the clock in which timestamps are shown")
OPTION(OPTION_KEEP_PID, RARE, "keep-pid", 0, RECORDERS, NULL, "run the program with weft's own pid")
OPTION(OPTION_NOP, RARE, "nop", 0, RECORDERS, NULL, "enter the program, but trace no function")
OPTION(OPTION_TIME, OUTPUT, "time", 0, RECORDERS, NULL, "print how long the program ran")
OPTION(OPTION_RECORD, MAIN, "record", 0, FOR_LIVE | FOR_SCRIPT, NULL,
       "keep the recording; for a script, record first")
OPTION(OPTION_FLAT, OUTPUT, "flat", 0, REPLAYS, NULL,
       "give each step a numbered line, with no nesting")
OPTION(OPTION_LIBNAME, OUTPUT, "libname", 0, REPLAYS, NULL,
       "name the library that each call leads to")
OPTION(OPTION_COLOR, OUTPUT, "color", 0, EVERY_FILE | FOR_TRACE, "yes|no|auto",
       "use colour (default: on a terminal)")
OPTION(OPTION_FORMAT, MAIN, "format", 0, REPLAYS | FOR_REPORT | FOR_GRAPH | FOR_INFO | FOR_DUMP,
       "FORMAT", "normal or html; csv for a report; chrome and the rest for a dump")
OPTION(OPTION_TASK, MAIN, "task", 0, FOR_REPORT | FOR_GRAPH | FOR_INFO | FOR_LIVE, NULL,
       "show tasks, not functions")
OPTION(OPTION_THREADS, HABITS, "threads", 0, FOR_REPORT, NULL, "an older name for --task")
OPTION(OPTION_DIFF, MAIN, "diff", 0, FOR_REPORT | FOR_LIVE, "FILE",
       "show how another recording differs")
OPTION(OPTION_DIFF_POLICY, MAIN, "diff-policy", 0, FOR_REPORT | FOR_LIVE, "POLICY,...",
       "abs or no-abs, compact or full, percent or no-percent")
OPTION(OPTION_SORT_COLUMN, MAIN, "sort-column", 0, FOR_REPORT | FOR_LIVE, "0|1|2",
       "sort a diff by the base, the other or the change")
OPTION(OPTION_SYMBOLS, MAIN, "symbols", 0, FOR_INFO, NULL, "list the program's symbols")
OPTION(OPTION_SYSTEM, MAIN, "system", 0, FOR_INFO, NULL, "describe this machine, with no recording")
OPTION(OPTION_UFTRACE, MAIN, "uftrace", 0, FOR_DUMP, NULL,
       "write a uftrace.data, in the directory of -o")
OPTION(OPTION_SCRIPT, MAIN, "script", 'S', RECORDERS | FOR_SCRIPT, "FILE",
       "call the functions of this Python or Lua script")
OPTION(OPTION_BUFFER, HABITS, "buffer", 'b', RECORDERS, "SIZE", "has no effect")
OPTION(OPTION_VERBOSE, HABITS, "verbose", 'v', RECORDERS, NULL, "has no effect")
OPTION(OPTION_DEBUG, HABITS, "debug", 0, RECORDERS, NULL, "has no effect")
OPTION(OPTION_DEBUG_DOMAIN, HABITS, "debug-domain", 0, RECORDERS, "DOMAIN,...", "has no effect")
